//! The hook by which `--undo` sees each change to a root before it happens.
//!
//! Every [`Object`] that is found beneath a root has the root's keeper, and every system call that changes something is
//! made on an `Object`. So no code that writes to the root can forget to tell the keeper.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::fs::{OFlags, RenameFlags, fcntl_getfl};
use rustix::io::{Errno, Result};

use super::Object;
use crate::sys::backing::Identity;
use crate::sys::path::Name;

/// The system call that makes a change.
pub type Act<'a> = &'a mut dyn FnMut() -> Result<()>;

#[derive(Clone, Copy)]
pub enum Alteration<'a> {
    Attributes,
    /// The file is being opened for writing.
    Content,
    /// These four are about a name in the directory.
    Add(Name<'a>),
    /// A copy takes the place of the file.
    Replace(Name<'a>),
    Remove(Name<'a>),
    Rename(Name<'a>, &'a Object, Name<'a>, RenameFlags),
}

pub trait Keeper: std::fmt::Debug + Sync {
    /// Keeps what is about to be lost, and then calls `act`. If it cannot be kept, `act` is not called.
    fn alter(&self, object: &Object, alteration: Alteration<'_>, act: Act<'_>) -> Result<()>;
    /// A descriptor that can write to this file has been opened.
    fn opened(&self, file: Identity);
    /// It is about to be closed.
    fn closing(&self, file: Identity, fd: BorrowedFd<'_>);
}

/// A descriptor. If it can write, the keeper hears of its opening and its closing.
#[derive(Debug)]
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

    pub fn report_to(&mut self, keeper: &'static dyn Keeper, file: Identity) {
        keeper.opened(file);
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

impl Object {
    /// Runs `act`, which makes `alteration` to this object, past the keeper if there is one.
    pub fn altering<T>(&self, alteration: Alteration<'_>, act: impl Fn() -> Result<T>) -> Result<T> {
        let Some(keeper) = self.filesystem().keeper else {
            return act();
        };
        let mut made = None;
        keeper.alter(self, alteration, &mut || act().map(|result| made = Some(result)))?;
        made.ok_or(Errno::IO)
    }
}
