//! Starts a daemon in the background, and reports how that went.

use std::fs::File;

use nix::unistd::ForkResult;

use super::{DefaultLog, Frontend, MountRequest, PremountedDevice, serve};
use crate::daemon::control::registry::Record;
use crate::sys::failure::{Context, Failure, Outcome};
use crate::sys::{self, Channel};

/// Returns once the mount serves, or with the daemon's own error. The process must have one thread.
pub fn spawn(request: MountRequest) -> Outcome<Record> {
    spawn_on(None, request)
}

/// Like [`spawn`], but it serves the `premounted` device if there is one.
pub fn spawn_on(premounted: Option<PremountedDevice>, request: MountRequest) -> Outcome<Record> {
    // The daemon sends its record or its failure over this channel, so that the user sees why a mount failed.
    let (ours, theirs) = Channel::pair()?;
    // A sandbox's daemon is started from a session that has no terminal, by a process that soon ends.
    let leaves_session = !matches!(request.frontend, Frontend::Sandbox { .. });
    let ForkResult::Parent { child } = sys::fork().or_failed("cannot start the daemon")? else {
        drop(ours);
        run_daemon(premounted, request, leaves_session, &theirs);
    };
    // While this process holds the daemon's end of the channel, it would never notice that the daemon has died.
    drop((premounted, request, theirs));
    if leaves_session {
        // The child forks again and ends at once.
        let _ = nix::sys::wait::waitpid(child, None);
    }
    ours.receive().unwrap_or_else(|_| {
        Err(Failure::failed("the daemon ended before the mount served").remedy("run it with --foreground to see why"))
    })
}

fn run_daemon(
    premounted: Option<PremountedDevice>,
    request: MountRequest,
    leaves_session: bool,
    starter: &Channel,
) -> ! {
    // The starter reads one report and goes, so a later one fails harmlessly.
    let report = |outcome: Outcome<&Record>| drop(starter.send(&outcome));
    let ready = |record: &Record| report(Ok(record));
    match detach(leaves_session).and_then(|()| serve(premounted, request, DefaultLog::RuntimeDir, ready)) {
        Ok(()) => std::process::exit(0),
        Err(failure) => {
            let code = failure.exit as i32;
            report(Err(failure));
            std::process::exit(code)
        }
    }
}

/// Lets go of everything that the caller might wait on.
fn detach(leaves_session: bool) -> Outcome {
    if leaves_session {
        rustix::process::setsid().or_failed("cannot start a session")?;
        // After a second fork the daemon leads no session, so it cannot acquire a controlling terminal.
        if sys::fork().or_failed("cannot start the daemon")?.is_parent() {
            std::process::exit(0);
        }
    }
    let null = File::options()
        .read(true)
        .write(true)
        .open("/dev/null")
        .or_failed("cannot open /dev/null")?;
    let redirected = rustix::stdio::dup2_stdin(&null).and(rustix::stdio::dup2_stdout(&null));
    redirected
        .and(rustix::stdio::dup2_stderr(&null))
        .or_failed("cannot close the standard streams")?;
    sys::close_inherited().or_failed("cannot close inherited descriptors")
}
