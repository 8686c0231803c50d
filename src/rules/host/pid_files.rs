//! Finds out whether a `*.pid` file is that of a server which runs outside the caller's sandbox.
//!
//! A stale pid file from a sandbox often has the number of some process on the host, by chance. So the process must also
//! belong to the file's owner, be older than the file's content, and work in the root. In doubt the file is stale.
//!
//! Landlock keeps the daemon from seeing where another process works, so it asks its supervisor.

use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use parking_lot::Mutex;
use procfs::process::{FDTarget, Process};
use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};

use crate::contain::door::{Access, Root};
use crate::contain::tree::NodeId;
use crate::sys::Channel;
use crate::sys::backing::{Caller, nanoseconds};
use crate::sys::path::RelPath;

const SUFFIX: &[u8] = b".pid";
const ANSWER_TIME: Duration = Duration::from_secs(5);
/// A file's time and a process's start come from two coarse clocks. In milliseconds, like the next.
const CLOCK_ERROR: i64 = 1000;
/// Sandboxes all count their processes from 1, so the same numbers turn up in each. A process in another one counts only
/// if the file was written this soon after it started.
const START_UP: i64 = 60_000;

/// The daemon's end. `None` once the supervisor has failed to answer.
pub struct ProcessProbe(Mutex<Option<Channel>>);

/// What the daemon asks about.
#[derive(Serialize, Deserialize)]
struct PidFile {
    number: i64,
    owner: i64,
    /// How long ago it was written, in milliseconds.
    age: i64,
    /// The thread that wants to change it.
    caller: i64,
}

pub fn has_such_a_name(access: &Access, node: NodeId) -> bool {
    let tree = access.tree();
    let place = tree.node(node).ok().and_then(|node| node.places().first());
    place.is_some_and(|place| place.name.as_name().bytes().ends_with(SUFFIX))
}

impl ProcessProbe {
    /// With the other end, for [`answer_probes`].
    pub fn new() -> std::io::Result<(Self, UnixStream)> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(ANSWER_TIME))?;
        Ok((Self(Mutex::new(Some(ours.into()))), theirs))
    }

    /// The server's pid on the host, if the file at `path` is its pid file.
    pub(super) fn server_of(&self, root: &Root, path: &RelPath, caller: Caller) -> Option<u32> {
        if !path.bytes().ends_with(SUFFIX) {
            return None;
        }
        let (dir, name) = root.dir().descend_to_parent(path).ok()?;
        let (file, stat) = dir.inspect(&name.into()).ok()?;
        let start = file.open(&stat).ok()?.read_start(32).ok()?;
        let age = (nanoseconds(clock_gettime(ClockId::Realtime)) - nanoseconds(stat.mtime)) / 1_000_000;
        let question = PidFile {
            number: first_number(&start)?.into(),
            owner: stat.uid.into(),
            age: age as i64,
            caller: caller.pid.into(),
        };

        let mut supervisor = self.0.lock();
        let channel = supervisor.as_ref()?;
        let answer = channel.send(&question).and_then(|()| channel.receive());
        answer.unwrap_or_else(|error| {
            tracing::warn!("the supervisor does not answer, so the host's pid files are not guarded any more: {error}");
            // A late answer would be taken for that to the next question.
            *supervisor = None;
            None
        })
    }
}

/// Answers for a daemon that serves `root`, until it ends.
pub fn answer_probes(socket: UnixStream, root: &Path) {
    let daemon = Channel::from(socket);
    while let Ok(file) = daemon.receive::<PidFile>() {
        let _ = daemon.send(&file.find_server(root));
    }
}

impl PidFile {
    fn find_server(&self, root: &Path) -> Option<i32> {
        let namespace_of = |pid: i64| std::fs::read_link(format!("/proc/{pid}/ns/pid")).ok();
        let is_server = |process: &Process| {
            let status = process.status().ok()?;
            let numbers = status.nspid.unwrap_or_else(|| vec![process.pid]);
            if i64::from(*numbers.last()?) != self.number || i64::from(status.euid) != self.owner {
                return None;
            }
            let older_by = age_of(process)?.saturating_sub(self.age);
            let is_in_a_sandbox = numbers.len() > 1;
            // A caller sees the processes of its own sandbox, and can tell by itself.
            let is_unrelated = is_in_a_sandbox
                && (older_by > START_UP || namespace_of(process.pid.into()) == namespace_of(self.caller));
            Some(older_by > -CLOCK_ERROR && !is_unrelated && works_in(process, root))
        };
        let mut processes = procfs::process::all_processes().ok()?.flatten();
        Some(processes.find(|process| is_server(process) == Some(true))?.pid)
    }
}

/// In milliseconds.
fn age_of(process: &Process) -> Option<i64> {
    let started = process.stat().ok()?.starttime * 1000 / procfs::ticks_per_second();
    Some((nanoseconds(clock_gettime(ClockId::Boottime)) / 1_000_000) as i64 - started as i64)
}

/// Many servers change to `/`, and still have their log or their data open.
fn works_in(process: &Process, root: &Path) -> bool {
    let mut open = process.fd().into_iter().flatten().flatten();
    process.cwd().is_ok_and(|dir| dir.starts_with(root))
        || open.any(|fd| matches!(fd.target, FDTarget::Path(path) if path.starts_with(root)))
}

/// Postgres has further lines, and writes its number with a minus sign in single-user mode.
fn first_number(content: &[u8]) -> Option<u32> {
    let word = content.split(u8::is_ascii_whitespace).find(|word| !word.is_empty())?;
    str::from_utf8(word).ok()?.trim_start_matches('-').parse().ok()
}

#[cfg(test)]
mod tests {
    use super::first_number;

    #[test]
    fn the_number_is_the_first_word() {
        for content in [
            "412",
            "412\n",
            "  412\r\n",
            "412\n/srv/db\n1700000000",
            "-412\n",
            "412 host",
        ] {
            assert_eq!(first_number(content.as_bytes()), Some(412), "{content:?}");
        }
        for content in ["", "\n", "pid=412", "99999999999"] {
            assert_eq!(first_number(content.as_bytes()), None, "{content:?}");
        }
    }
}
