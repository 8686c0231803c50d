//! With passthrough, a caller's `mmap` can go on writing to a file after the daemon has closed its own descriptor.

use std::os::fd::{AsFd, BorrowedFd};

use rustix::io::Result;

use super::UndoKeeper;
use crate::contain::door::{Keeper, Object};
use crate::sys::backing::Identity;

/// While this lives, the keeper counts the file as open for writing, so that it does not take such a write for an edit by
/// the host. Its own descriptor is `O_PATH`, so an `undo` that asks the kernel for writers finds only the mapping.
pub struct UnseenWriter {
    keeper: &'static UndoKeeper,
    file: Object,
    identity: Identity,
}

impl UnseenWriter {
    pub fn new(keeper: &'static UndoKeeper, open: impl AsFd) -> Result<Self> {
        let file = keeper.duplicate(open)?.pin_again()?;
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
