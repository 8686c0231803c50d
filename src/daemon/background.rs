//! Starts a daemon in the background, and reports how that went.

use std::fs::File;
use std::io::{Read, Write};

use nix::unistd::ForkResult;

use super::registry::Record;
use super::{DefaultLog, HandedDevice, Request, serve};
use crate::failure::{Context, Failure, Outcome};
use crate::sys;

/// Returns once the mount serves, or with the daemon's own error. The process must have one thread.
pub fn spawn(request: Request) -> Outcome<Record> {
    spawn_on(None, request)
}

/// Like [`spawn`]. A `handed` device is mounted already.
pub fn spawn_on(handed: Option<HandedDevice>, request: Request) -> Outcome<Record> {
    let (mut reader, writer) = std::io::pipe().or_failed("cannot make a pipe")?;
    let ForkResult::Parent { child } = sys::fork().or_failed("cannot start the daemon")? else {
        drop(reader);
        run_daemon(handed, request, writer);
    };
    drop((handed, request, writer));
    let _ = nix::sys::wait::waitpid(child, None);
    let mut line = Vec::new();
    // The supervisor holds the pipe too, so the report ends at its newline and not at the end of the pipe.
    let mut byte = [0];
    while reader.read_exact(&mut byte).is_ok() && byte != *b"\n" {
        line.push(byte[0]);
    }
    serde_json::from_slice(&line).unwrap_or_else(|_| {
        Err(Failure::failed("the daemon ended before the mount served").remedy("run it with --foreground to see why"))
    })
}

fn run_daemon(handed: Option<HandedDevice>, request: Request, mut pipe: std::io::PipeWriter) -> ! {
    let mut report = |outcome: Outcome<&Record>| {
        let _ = serde_json::to_string(&outcome).map(|line| writeln!(pipe, "{line}"));
    };
    let outcome = detach().and_then(|()| serve(handed, request, DefaultLog::RuntimeDir, |record| report(Ok(record))));
    let code = outcome.as_ref().map_or_else(|failure| failure.exit as i32, |()| 0);
    if let Err(failure) = outcome {
        report(Err(failure));
    }
    std::process::exit(code)
}

/// Leaves the caller's session, and lets go of everything that the caller might wait on.
fn detach() -> Outcome {
    rustix::process::setsid().or_failed("cannot start a session")?;
    if sys::fork().or_failed("cannot start the daemon")?.is_parent() {
        std::process::exit(0);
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
