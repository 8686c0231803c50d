//! Stands for a mapping that may still write to a file, although the daemon has closed its own descriptor.

use std::os::fd::{AsFd, BorrowedFd};

use rustix::fs::OFlags;
use rustix::io::Result;

use super::UndoKeeper;
use crate::contain::door::{Keeper, Object};
use crate::sys::backing::Identity;

/// While this lives, the record counts the file as open for writing. It cannot write itself, so an `undo` that asks the
/// kernel learns whether there really is such a mapping.
pub struct UnseenWriter {
    keeper: &'static UndoKeeper,
    file: Object,
    identity: Identity,
}

impl UnseenWriter {
    pub fn new(keeper: &'static UndoKeeper, open: impl AsFd) -> Result<Self> {
        let filesystem = keeper.root.dir().object().filesystem();
        let open = Object::new(rustix::io::fcntl_dupfd_cloexec(open, 0)?, filesystem, false);
        let file = open.reopen(OFlags::PATH)?;
        let identity = file.stat()?.identity;
        keeper.opened(identity);
        Ok(Self { keeper, file, identity })
    }
}

impl AsFd for UnseenWriter {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }
}

impl Drop for UnseenWriter {
    fn drop(&mut self) {
        self.keeper.closing(self.identity, self.file.as_fd());
    }
}
