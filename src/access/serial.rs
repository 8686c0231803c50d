//! The lock that orders renames and the making of links, across every daemon on the same or a nested root.
//!
//! It is an exclusive `flock` on the root directory and a shared one on each directory above it, so an outer
//! daemon excludes the inner ones. The kernel keeps locks on a FUSE directory to itself, so no lock that is taken
//! through a mount gets in its way.

use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};
use rustix::fs::{self, FlockOperation, Mode, OFlags};
use rustix::io::{Errno, Result};

use super::Dir;

const PATIENCE: Duration = Duration::from_secs(20);

/// The directories to lock, outermost first. The last one is the root.
pub struct Serial(Mutex<Vec<OwnedFd>>);

pub struct SerialGuard<'a> {
    dirs: MutexGuard<'a, Vec<OwnedFd>>,
    held: usize,
}

impl Dir {
    /// Opens every readable directory above this one, outermost first, and then this one. They serve only as locks.
    pub fn open_with_ancestors(&self) -> Result<Vec<OwnedFd>> {
        let mut dirs = vec![self.object.open_dir()?];
        let identity = |fd: &OwnedFd| fs::fstat(fd).map(|stat| (stat.st_dev, stat.st_ino));
        let mut at = rustix::io::fcntl_dupfd_cloexec(&self.object, 0)?;
        while let Ok(above) = fs::openat(&at, c"..", OFlags::PATH | OFlags::CLOEXEC, Mode::empty()) {
            if identity(&above)? == identity(&at)? {
                break;
            }
            let readable = fs::openat(&above, c".", OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty());
            dirs.extend(readable.ok());
            at = above;
        }
        dirs.reverse();
        Ok(dirs)
    }
}

impl Serial {
    pub fn new(root: &Dir) -> Result<Self> {
        Ok(Self(Mutex::new(root.open_with_ancestors()?)))
    }

    /// `EBUSY` if another process keeps the lock for too long.
    pub fn lock(&self) -> Result<SerialGuard<'_>> {
        let (mut pause, deadline) = (Duration::from_micros(20), Instant::now() + PATIENCE);
        let mut guard = SerialGuard {
            dirs: self.0.lock(),
            held: 0,
        };
        while let Some(dir) = guard.dirs.get(guard.held) {
            let operation = match guard.held + 1 == guard.dirs.len() {
                true => FlockOperation::NonBlockingLockExclusive,
                false => FlockOperation::NonBlockingLockShared,
            };
            match fs::flock(dir, operation) {
                // Where directories cannot be locked, as on NFS, only this daemon's requests are ordered.
                Ok(()) | Err(Errno::BADF | Errno::NOLCK | Errno::OPNOTSUPP) => guard.held += 1,
                Err(Errno::WOULDBLOCK | Errno::INTR) => {
                    if Instant::now() > deadline {
                        return Err(Errno::BUSY);
                    }
                    std::thread::sleep(pause);
                    pause = (pause * 2).min(Duration::from_millis(1));
                }
                Err(errno) => return Err(errno),
            }
        }
        Ok(guard)
    }
}

impl Drop for SerialGuard<'_> {
    fn drop(&mut self) {
        for dir in self.dirs[..self.held].iter().rev() {
            let _ = fs::flock(dir, FlockOperation::Unlock);
        }
    }
}
