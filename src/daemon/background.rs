//! Starts a daemon in the background, and reports how that went.

use super::{DefaultLog, Frontend, MountRequest, PremountedDevice, serve};
use crate::daemon::control::registry::Record;
use crate::sys::child::{self, Child};
use crate::sys::failure::{Context, Failure, Outcome};
use crate::sys::{self, Channel};

const CANNOT_START: &str = "cannot start the daemon";

/// Returns once the mount serves, or with the daemon's own error. The process must have one thread.
pub fn spawn(request: MountRequest) -> Outcome<Record> {
    spawn_on(None, request)
}

/// Like [`spawn`], but it serves the `premounted` device if there is one.
pub fn spawn_on(premounted: Option<PremountedDevice>, request: MountRequest) -> Outcome<Record> {
    // A sandbox's daemon is started from a session that has no terminal, by a process that soon ends.
    let leaves_session = !matches!(request.frontend, Frontend::Sandbox { .. });
    // The daemon sends its record or its failure over the channel, so that the user sees why a mount failed.
    let (child, daemon) = Child::start(CANNOT_START, |starter| {
        let run = || exit_code(&starter, run_daemon(premounted, request, &starter));
        if leaves_session {
            exit_code(&starter, start_in_new_session(run))
        } else {
            run()
        }
    })?;
    if leaves_session {
        child.wait();
    }
    daemon.receive().unwrap_or_else(|_| {
        Err(Failure::failed("the daemon ended before the mount served").remedy("run it with --foreground to see why"))
    })
}

/// Forks once more after `setsid`. The daemon then leads no session, so it cannot acquire a controlling terminal.
fn start_in_new_session(run: impl FnOnce() -> u8) -> Outcome {
    rustix::process::setsid().or_failed("cannot start a session")?;
    Child::start(CANNOT_START, |unused| {
        drop(unused);
        run()
    })?;
    Ok(())
}

fn run_daemon(premounted: Option<PremountedDevice>, request: MountRequest, starter: &Channel) -> Outcome {
    // The caller may be waiting for any descriptor that it has passed on to be closed.
    child::silence_streams().or_failed("cannot close the standard streams")?;
    sys::close_inherited().or_failed("cannot close inherited descriptors")?;
    let ready = |record: &Record| drop(starter.send(&Outcome::Ok(record)));
    serve(premounted, request, DefaultLog::RuntimeDir, ready)
}

/// Also tells the starter of a failure. That reads one report and goes, so a later one is lost, and does no harm.
fn exit_code(starter: &Channel, outcome: Outcome) -> u8 {
    let Err(failure) = &outcome else { return 0 };
    let _ = starter.send(&outcome);
    failure.exit as u8
}
