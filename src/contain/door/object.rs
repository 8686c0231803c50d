//! What promises 1 and 3 demand of an object that is pinned already.

use std::ffi::OsStr;

use rustix::fs::OFlags;
use rustix::io::{Errno, Result};

use super::writes;
use crate::sys::backing::{Object, Stat};

impl Object {
    /// Opens this very object for I/O. `stat` is its own. A FIFO, a socket or a device would lead out of the root.
    pub fn open(&self, stat: &Stat, flags: OFlags) -> Result<Self> {
        if !stat.is_regular() {
            return Err(Errno::NXIO);
        }
        if writes(flags) {
            self.before_change()?;
        }
        // A lease that the host holds must not stall the daemon: fail instead of waiting for it to break.
        self.reopen(flags | OFlags::NONBLOCK)
    }

    /// Whether running or opening this object gives rights that its user may lack. Errs towards yes.
    pub fn is_privileged(&self, stat: &Stat) -> bool {
        let capabilities = || self.get_xattr(OsStr::new("security.capability"), &mut []);
        let has_capabilities = || !matches!(capabilities(), Err(Errno::NODATA | Errno::OPNOTSUPP));
        stat.is_device() || stat.is_setid() || (stat.is_regular() && has_capabilities())
    }

    /// Takes the setuid and setgid bits and the capabilities off a regular file. Returns whether it had any.
    pub(super) fn clear_privileges(&self, stat: &Stat) -> Result<bool> {
        if !stat.is_regular() || !self.is_privileged(stat) {
            return Ok(false);
        }
        if stat.is_setid() {
            self.chmod(stat.mode & 0o1777)?;
        }
        // A chown that changes nothing still drops capabilities, and needs no right to write them.
        self.chown(None, None).map(|()| true)
    }
}
