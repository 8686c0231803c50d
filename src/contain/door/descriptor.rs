//! Tells the [`Keeper`] when a descriptor that could write to a file is closed.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::fs::{OFlags, fcntl_getfl};

use super::Keeper;
use crate::sys::backing::Identity;

/// A descriptor. If it can write, the keeper hears of its closing.
pub(super) struct Descriptor {
    fd: OwnedFd,
    writer: Option<(&'static dyn Keeper, Identity)>,
}

impl Descriptor {
    pub fn new(fd: OwnedFd) -> Self {
        Self { fd, writer: None }
    }

    pub fn can_write(&self) -> bool {
        fcntl_getfl(&self.fd).is_ok_and(|flags| flags.intersects(OFlags::RWMODE))
    }

    /// Its file, if the keeper hears of it.
    pub fn reported_file(&self) -> Option<Identity> {
        self.writer.map(|(_, file)| file)
    }

    pub fn report_to(&mut self, keeper: &'static dyn Keeper, file: Identity) {
        self.writer = Some((keeper, file));
    }
}

impl AsFd for Descriptor {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.fd.as_fd()
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        if let Some((keeper, file)) = self.writer {
            keeper.closing(file, self.fd.as_fd());
        }
    }
}
