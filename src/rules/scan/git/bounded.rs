//! Runs a computation in a child process, with limits on its time and memory.
//!
//! A small index can expand to terabytes of names, and a short ignore pattern can take hours to match. The libraries
//! that read them cannot be interrupted, but a process can.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use rustix::process::{DumpableBehavior, Resource, Rlimit, getrlimit, setrlimit};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::sys::Channel;
use crate::sys::child::{CANNOT_START, Child};

const MAX_MEMORY: u64 = 1 << 30;

/// The result of `work`, or why there is none. The process must have one thread.
pub fn run_bounded<T: Serialize + DeserializeOwned>(time: Duration, work: impl FnOnce() -> T) -> Result<T, String> {
    let started = Child::start(CANNOT_START, |parent| answer(&parent, work).is_err().into());
    let (child, channel) = started.map_err(|failure| failure.message)?;
    let received = channel.set_timeout(time).and_then(|()| channel.receive());
    let _ = kill(child.pid(), Signal::SIGKILL);
    child.wait();
    received.map_err(|error| match error.kind() {
        ErrorKind::WouldBlock => format!("it took more than {} seconds", time.as_secs()),
        _ => "the repository is damaged, or too large".into(),
    })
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
