//! Waiting, for a descriptor or for a condition.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, retry_on_intr};
use rustix::process::{Pid, PidfdFlags, pidfd_open};

/// Waits until one of `sources` can be read or has been closed, and says which. All are false if `limit` passes first.
pub fn for_any(sources: &[BorrowedFd<'_>], limit: Option<Duration>) -> io::Result<Vec<bool>> {
    let mut sources = Vec::from_iter(sources.iter().map(|fd| PollFd::new(fd, PollFlags::IN)));
    let limit = limit.and_then(|limit| limit.try_into().ok());
    retry_on_intr(|| poll(&mut sources, limit.as_ref()))?;
    Ok(sources.iter().map(|source| !source.revents().is_empty()).collect())
}

/// Whether `source` can be read, or is closed, within `limit`.
pub fn for_input(source: impl AsFd, limit: Duration) -> bool {
    for_any(&[source.as_fd()], Some(limit)).is_ok_and(|ready| ready[0])
}

/// A descriptor that can be read once the process `pid` has ended.
pub fn end_of_process(pid: u32) -> rustix::io::Result<OwnedFd> {
    let pid = pid.try_into().ok().and_then(Pid::from_raw).ok_or(Errno::SRCH)?;
    pidfd_open(pid, PidfdFlags::empty())
}

/// For what no descriptor reports: asks `is_done` after each `pause`, until it says yes or `limit` has passed.
pub fn until(limit: Duration, pause: Duration, mut is_done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_done() && start.elapsed() < limit {
        std::thread::sleep(pause);
    }
}
