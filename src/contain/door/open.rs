//! Opening a file. With passthrough the daemon sees nothing after the open, so everything is decided here.

use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;

use rustix::fs::OFlags;
use rustix::io::Errno;

use super::{
    Access, Action, Approval, Authorized, Change, Dir, Edit, Effect, Found, Intent, Object, Pinned, Target, Writer,
};
use crate::refusals::Result;
use crate::sys::backing::Stat;

#[derive(Clone, Copy)]
pub enum Open {
    /// `fast` lets a reader open its file in one call, which takes a kernel with `OPENAT2_REGULAR`.
    New { flags: OFlags, fast: bool },
    /// For a read or a write on a file that the kernel has opened without asking.
    Late { flags: OFlags, fast: bool },
    /// The same, when the file's mode has changed since and stands in the way. Its owner could change it back.
    AsOwner(OFlags),
}

/// A regular file that was opened through the door, with the access that was authorized.
#[derive(Clone)]
pub struct OpenFile(pub(super) Pinned);

pub fn writes(flags: OFlags) -> bool {
    flags.intersects(OFlags::RWMODE | OFlags::TRUNC)
}

/// The caller's flags that mean something on the backing store.
pub(super) fn backing_flags(flags: OFlags) -> OFlags {
    flags & (OFlags::RWMODE | OFlags::SYNC | OFlags::TRUNC)
}

/// `--undo` copies a file before it is emptied. Under the request's locks, a long copy would stop every rename and removal
/// in the mount, and all that queues behind those.
fn is_emptied_late(file: &Object, flags: OFlags, stat: &Stat) -> bool {
    let is_long = stat.size > 1 << 20 && file.keeper().is_some();
    is_long && flags.contains(OFlags::TRUNC) && flags.intersects(OFlags::RWMODE)
}

impl Open {
    fn flags(self) -> OFlags {
        let (Self::New { flags, .. } | Self::Late { flags, .. } | Self::AsOwner(flags)) = self;
        flags
    }
}

impl Intent for Open {
    type Target = Target;
    /// The file, and whether the fast way has opened it already.
    type Found = (Found, bool);

    fn effect(&self) -> Effect {
        match *self {
            // It changes the mode for a moment, which no other request may see.
            Self::AsOwner(_) => Effect::Exclusive,
            _ if writes(self.flags()) => Effect::Changes,
            _ => Effect::Reads,
        }
    }

    fn find(&self, access: &Access, target: Target) -> Result<Self::Found> {
        if let (Self::New { fast: true, .. } | Self::Late { fast: true, .. }, &Target::Node(id)) = (self, &target)
            && !writes(self.flags())
            && let Some(opened) = access.find_at_once(id, Dir::open_regular)
        {
            return Ok((opened, true));
        }
        // Such a kernel does not say whether the file was open before it lost its name, so that must be assumed.
        let is_open_already = !matches!(self, Self::New { .. }) && access.limits.kernel_opens_files;
        Ok((access.find(target, !is_open_already)?, false))
    }

    fn action<'a>(&self, (file, _): &'a Self::Found) -> Action<'a> {
        if writes(self.flags()) {
            Action::Change(file, None)
        } else {
            Action::Read(file.id)
        }
    }

    fn changes<'a>(&'a self, (file, _): &'a mut Self::Found) -> Option<(&'a mut Found, Option<Change<'a>>)> {
        writes(self.flags()).then_some((file, None))
    }
}

impl Authorized<'_, Open> {
    /// Returns the file, its metadata, and whether it has lost privileges. For `O_TRUNC`, call
    /// [`OpenFile::finish_opening`] next.
    pub fn open(&self) -> Result<(OpenFile, Stat, bool)> {
        let flags = self.intent.flags();
        let (file, is_open) = &self.found;
        let mut object = &file.pinned.object;
        let mut stat = file.stat;
        let followed;
        match (&self.approval, self.intent) {
            // A write does not make the kernel look a name up, so the node must stand for the stand-in from now on.
            (Approval::StandIn(stand_in), Open::Late { .. }) if self.access.limits.kernel_opens_files => {
                stat = stand_in.stat()?;
                followed = self.access.follow_copy(file.id, stand_in.pin_again()?, stat);
                object = &followed.pinned.object;
            }
            // The kernel looks the name up again, and opens the stand-in.
            (Approval::StandIn(_), _) => return Err(Errno::STALE.into()),
            _ => {}
        }
        if *is_open {
            return Ok((OpenFile::new(Arc::clone(object), flags), stat, false));
        }
        // Promise 3: a store through a mapping would leave these on the file.
        let cleared = writes(flags) && Writer::on(object).clear_privileges(&stat)?;
        if cleared {
            stat = object.stat()?;
        }
        let opened = match self.intent {
            Open::AsOwner(_) => self.open_as_owner(backing_flags(flags))?,
            _ if is_emptied_late(object, flags, &stat) => {
                Writer::on(object).open(&stat, backing_flags(flags) - OFlags::TRUNC)?
            }
            _ => Writer::on(object).open(&stat, backing_flags(flags))?,
        };
        Ok((OpenFile::new(opened, flags), stat, cleared))
    }

    fn open_as_owner(&self, flags: OFlags) -> Result<Object> {
        let object = &self.found.0.pinned.object;
        let stat = object.stat()?;
        // Promise 3: such a file gets no wider mode, and setting the mode back could restore a setuid bit.
        if !self.access.limits.kernel_opens_files || !stat.is_regular() || object.is_privileged(&stat) {
            return Err(Errno::ACCESS.into());
        }
        Writer::on(object).chmod(stat.mode | 0o600).map_err(|_| Errno::ACCESS)?;
        let file = Writer::on(object).open(&stat, flags);
        Writer::on(object).chmod(stat.mode)?;
        Ok(file?)
    }
}

impl OpenFile {
    pub(in crate::contain) fn new(object: impl Into<Arc<Object>>, flags: OFlags) -> Self {
        Self(Pinned::new(object, flags.intersects(OFlags::RWMODE)))
    }

    pub fn pinned(&self) -> Pinned {
        self.0.clone()
    }

    pub fn stat(&self) -> rustix::io::Result<Stat> {
        self.0.object.stat()
    }

    /// Empties the file if its open has left that undone. `flags` and `stat` are the open's, whose authorization must have
    /// been dropped.
    pub fn finish_opening(&self, flags: OFlags, stat: &Stat) -> rustix::io::Result<()> {
        match is_emptied_late(&self.0.object, flags, stat) {
            true => self.resize(0),
            false => Ok(()),
        }
    }

    pub fn resize(&self, size: u64) -> rustix::io::Result<()> {
        self.0.object.resize(size)
    }

    /// Runs `act`, which makes `edit`. `--undo` would take any other write for the host's.
    pub fn editing(&self, edit: Edit<'_>, act: impl FnMut() -> rustix::io::Result<usize>) -> rustix::io::Result<usize> {
        self.0.object.editing(edit, act)
    }

    /// Writes all of `data`, which a caller has stored through a mapping.
    pub fn write_back(&self, data: &[u8], offset: u64) -> rustix::io::Result<()> {
        self.0.object.write_as(Edit::WriteBack, data, offset)
    }

    #[cfg(test)]
    pub fn write_at(&self, data: &[u8], offset: u64) -> rustix::io::Result<()> {
        self.0.object.write_at(data, offset)
    }

    /// The host may have made the file setuid since it was opened. Call this before a change to its content.
    pub fn clear_setid(&self) -> rustix::io::Result<()> {
        let stat = self.stat()?;
        if stat.is_setid() {
            Writer::on(&self.0.object).clear_privileges(&stat)?;
        }
        Ok(())
    }

    /// Another open file description of the same file, only to hold locks. It allows write locks if this one does.
    pub fn duplicate(&self) -> rustix::io::Result<Self> {
        let object = &self.0.object;
        let flags = if self.0.is_writable() {
            OFlags::RDWR
        } else {
            OFlags::RDONLY
        };
        Ok(Self::new(Writer::on(object).open(&object.stat()?, flags)?, flags))
    }
}

impl AsFd for OpenFile {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.object.as_fd()
    }
}
