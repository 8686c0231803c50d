//! The lock that orders renames and the making of links, across every daemon on the same or a nested root.
//!
//! A daemon raises a flag, and only then looks for another's. If two do that at once, at least one sees the other, and
//! steps back.

use std::os::fd::OwnedFd;

use parking_lot::{Mutex, MutexGuard};
use rustix::fs::{self, Mode, OFlags};
use rustix::io::Result;

use super::Dir;
use crate::sys::backing::{Flag, SharedFlags};

/// A daemon does not see its own flags, so the mutex orders its threads.
pub struct Serial(Mutex<SharedFlags>);

pub struct SerialGuard<'a>(MutexGuard<'a, SharedFlags>);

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
        Ok(Self(Mutex::new(SharedFlags::new(root.open_with_ancestors()?))))
    }

    /// `EBUSY` if another process keeps the lock for too long.
    pub fn lock(&self) -> Result<SerialGuard<'_>> {
        let flags = self.0.lock();
        flags.wait_for(Flag::Serial, || {
            flags.raise(Flag::Serial);
            if flags.is_raised_by_other(Flag::Serial) {
                flags.lower(Flag::Serial);
                return None;
            }
            Some(())
        })?;
        Ok(SerialGuard(flags))
    }
}

impl Drop for SerialGuard<'_> {
    fn drop(&mut self) {
        self.0.lower(Flag::Serial);
    }
}
