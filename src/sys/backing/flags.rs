//! Flags by which daemons on the same root, or on nested ones, tell each other what they are doing.
//!
//! A flag is a read lock on one byte of the root, and on the next byte of every directory above it. So a daemon sees
//! the flags of those above and below it, and not of those beside it. The kernel lowers the flags of a daemon that dies.
//! It also keeps locks on a FUSE directory to itself, so no lock that is taken through a mount gets in the way.
//!
//! A flag is not a `flock`, because programs on the host do take those on directories, and would hold up the mount.

use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rustix::io::{Errno, Result};

use super::{Lock, LockMode};

/// How long a daemon that is stopped or stuck is waited for.
const PATIENCE: Duration = Duration::from_secs(20);
/// The same once a wait has failed, and until one succeeds. Requests that queue up must not each wait in full.
const SHORT_PATIENCE: Duration = Duration::from_millis(20);

/// The number is the flag's byte in the root.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flag {
    Adding = 0,
    Renaming = 2,
    Serial = 4,
    Unlinking = 6,
}

const FLAG_BYTES: u64 = 8;

pub struct SharedFlags {
    /// The directories above the root, and last the root.
    dirs: Vec<OwnedFd>,
    /// For each flag, whether the last wait for it failed.
    has_timed_out: [AtomicBool; 4],
}

impl SharedFlags {
    pub fn new(dirs: Vec<OwnedFd>) -> Self {
        Self {
            dirs,
            has_timed_out: Default::default(),
        }
    }

    /// Where directories cannot be locked, other daemons do not see it.
    pub fn raise(&self, flag: Flag) {
        self.set(flag, LockMode::Read);
    }

    pub fn lower(&self, flag: Flag) {
        self.set(flag, LockMode::Unlock);
    }

    pub fn is_raised_by_other(&self, flag: Flag) -> bool {
        self.each_dir().any(|(dir, is_above)| {
            let probe = Lock {
                mode: LockMode::Write,
                range: flag as u64..flag as u64 + if is_above { 1 } else { 2 },
                pid: 0,
            };
            // A lock on the whole directory is some other program's. The kernel reports only one lock, so that could be
            // covering a flag. The serial lock keeps links inside the root, and takes no such chance.
            matches!(probe.test_on(dir), Ok(Some(lock)) if lock.range.end <= FLAG_BYTES || flag == Flag::Serial)
        })
    }

    /// Repeats `attempt`, which fails while `flag` is in its way. `EBUSY` if that takes too long.
    pub fn wait_for<T>(&self, flag: Flag, attempt: impl FnMut() -> Option<T>) -> Result<T> {
        let has_timed_out = &self.has_timed_out[flag as usize / 2];
        let patience = match has_timed_out.load(Ordering::Relaxed) {
            true => SHORT_PATIENCE,
            false => PATIENCE,
        };
        let outcome = poll_for(patience, attempt);
        has_timed_out.store(outcome.is_none(), Ordering::Relaxed);
        outcome.ok_or(Errno::BUSY)
    }

    /// Whether `flag` is down, or goes down within `time`.
    pub fn goes_down(&self, flag: Flag, time: Duration) -> bool {
        poll_for(time, || (!self.is_raised_by_other(flag)).then_some(())).is_some()
    }

    fn set(&self, flag: Flag, mode: LockMode) {
        for (dir, is_above) in self.each_dir() {
            let byte = flag as u64 + u64::from(is_above);
            let range = byte..byte + 1;
            let _ = Lock { mode, range, pid: 0 }.set_on(dir);
        }
    }

    /// Each directory, and whether it is above the root.
    fn each_dir(&self) -> impl Iterator<Item = (&OwnedFd, bool)> {
        let dirs = self.dirs.iter().enumerate();
        dirs.map(|(index, dir)| (dir, index + 1 < self.dirs.len()))
    }
}

fn poll_for<T>(time: Duration, mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    let mut pause = Duration::from_micros(20);
    let deadline = Instant::now() + time;
    loop {
        let outcome = attempt();
        if outcome.is_some() || Instant::now() > deadline {
            return outcome;
        }
        std::thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(1));
    }
}

#[cfg(test)]
mod tests {
    use std::fs::File;

    use super::*;

    #[test]
    fn a_flag_shows_above_and_below_its_root_and_not_beside_it() {
        let dirs = [(); 3].map(|()| tempfile::tempdir().unwrap());
        let on = |path: &[usize]| {
            SharedFlags::new(Vec::from_iter(
                path.iter().map(|&at| File::open(&dirs[at]).unwrap().into()),
            ))
        };
        let outer = on(&[0]);
        let inner = on(&[0, 1]);
        let twin = on(&[0, 1]);
        let beside = on(&[0, 2]);
        let seen = || [&outer, &inner, &twin, &beside].map(|flags| flags.is_raised_by_other(Flag::Serial));
        inner.raise(Flag::Serial);
        assert_eq!(seen(), [true, false, true, false]);
        assert!(!twin.is_raised_by_other(Flag::Renaming));
        inner.lower(Flag::Serial);
        outer.raise(Flag::Serial);
        assert_eq!(seen(), [false, true, true, true]);
    }
}
