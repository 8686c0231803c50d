//! Waiting, for a descriptor or for a condition.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::{Duration, Instant};

use nix::sys::signal::SigSet;
use nix::sys::signalfd::{SfdFlags, SignalFd};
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

/// A descriptor from which the pending signals of `set` are read, without waiting. They must be blocked.
pub fn signals(set: SigSet) -> nix::Result<SignalFd> {
    SignalFd::with_flags(&set, SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC)
}

/// For what no descriptor reports: asks `is_done` after each `pause`, until it says yes or `limit` has passed.
pub fn until(limit: Duration, pause: Duration, mut is_done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_done() && start.elapsed() < limit {
        std::thread::sleep(pause);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::io::Write;

    #[test]
    fn a_source_is_ready_when_it_has_input_or_is_closed() {
        let (reader, mut writer) = io::pipe().unwrap();
        let (other, _open) = io::pipe().unwrap();
        assert!(!for_input(&reader, Duration::from_millis(1)));
        writer.write_all(b".").unwrap();
        assert_eq!(for_any(&[other.as_fd(), reader.as_fd()], None).unwrap(), [false, true]);
        let (closed, _) = io::pipe().unwrap();
        assert_eq!(for_any(&[closed.as_fd()], None).unwrap(), [true]);
    }

    #[test]
    fn asking_ends_at_the_first_yes_or_at_the_limit() {
        let mut asked = 0;
        until(Duration::MAX, Duration::ZERO, || {
            asked += 1;
            asked == 3
        });
        assert_eq!(asked, 3);
        let start = Instant::now();
        until(Duration::from_millis(5), Duration::from_millis(1), || false);
        assert!(start.elapsed() >= Duration::from_millis(5));
    }
}
