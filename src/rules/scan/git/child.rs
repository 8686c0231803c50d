//! Runs a computation in a child process, with limits on its time and memory.
//!
//! A small index can expand to terabytes of names, and a short ignore pattern can take hours to match. The libraries
//! that read them cannot be interrupted, but a process can.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::net::UnixStream;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::sys::wait::waitpid;
use nix::unistd::ForkResult;
use rustix::process::{DumpableBehavior, Resource, Rlimit, getrlimit, setrlimit};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::sys::{self, Channel};

const MAX_MEMORY: u64 = 1 << 30;

/// The result of `work`, or why there is none. The process must have one thread.
pub fn run_bounded<T: Serialize + DeserializeOwned>(time: Duration, work: impl FnOnce() -> T) -> Result<T, String> {
    let cannot_start = |error: io::Error| format!("cannot start a process: {error}");
    let (ours, theirs) = UnixStream::pair().map_err(cannot_start)?;
    ours.set_read_timeout(Some(time)).map_err(cannot_start)?;
    let ForkResult::Parent { child } = sys::fork().map_err(cannot_start)? else {
        // A panic must not unwind into the copy of the caller. The parent notices that the answer is missing.
        let _ = catch_unwind(AssertUnwindSafe(|| answer(&theirs.into(), work)));
        std::process::exit(0);
    };
    drop(theirs);

    let received = Channel::from(ours).receive();
    let _ = kill(child, Signal::SIGKILL);
    let _ = waitpid(child, None);
    match received {
        Ok(result) => Ok(result),
        Err(error) if error.kind() == ErrorKind::WouldBlock => {
            Err(format!("it took more than {} seconds", time.as_secs()))
        }
        Err(_) => Err("the repository is damaged, or too large".into()),
    }
}

fn answer<T: Serialize>(parent: &Channel, work: impl FnOnce() -> T) -> io::Result<()> {
    rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL))?;
    // Secrets pass through this memory, so a crash may leave no core file. Its message could hold unescaped names.
    rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    rustix::stdio::dup2_stderr(File::options().write(true).open("/dev/null")?)?;
    let limit = getrlimit(Resource::Data);
    let current = Some(limit.current.unwrap_or(u64::MAX).min(MAX_MEMORY));
    setrlimit(Resource::Data, Rlimit { current, ..limit })?;
    parent.send(&work())
}
