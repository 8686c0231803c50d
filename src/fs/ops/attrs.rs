//! Reading and changing attributes.

use rustix::fs::{Access, StatVfs, Timestamps};

use super::target::Via;
use crate::contain::door::{Authorized, Change, Inspect};
use crate::contain::tree::NodeId;
use crate::fs::{Attrs, HandleId, Mirror};
use crate::refusals::Result;
use crate::sys::backing::Caller;

/// What one `SETATTR` asks for. `None` leaves an attribute as it is.
pub struct Changes {
    pub mode: Option<u32>,
    pub uid: Option<u32>,
    pub gid: Option<u32>,
    pub size: Option<u64>,
    pub times: Option<Timestamps>,
    pub handle: Option<HandleId>,
}

impl Mirror {
    pub fn get_attrs(&self, caller: Caller, id: NodeId) -> Result<Attrs> {
        if self.is_mount_point(id) {
            return Ok(self.mount_point_attrs(id));
        }
        let watched = self.cache.watches_attrs(id);
        let place = self.place_for_events(id);
        let object = match self.inspect(caller, id, Inspect::Attrs) {
            Err(error) if error.is_stale() => return self.attrs_of_vanished(caller, id, place).ok_or(error),
            object => object?,
        };
        let attrs = self.cache.attrs(id, object.stat(), watched);
        self.spare_readers(caller, id);
        Ok(attrs)
    }

    pub fn set_attrs(&self, caller: Caller, id: NodeId, changes: Changes) -> Result<Attrs> {
        if let Some(events) = self.replayed_by(caller) {
            return self.pretend_touch(events, caller, id);
        }
        let (mode, times) = (changes.mode.map(|mode| mode & 0o7777), changes.times.as_ref());
        // A request that changes nothing is a chown to no one, or the kernel taking setuid bits off before a write.
        let is_empty = mode.is_none() && changes.size.is_none() && times.is_none();
        let owner = match (changes.uid, changes.gid) {
            (None, None) => is_empty.then_some((None, None)),
            owner => (!self.settings.ignore_chown).then_some(owner),
        };
        if let Some(size) = changes.size {
            self.write_to(caller, id, changes.handle, |file| {
                file.clear_setid()?;
                rustix::fs::ftruncate(file, size)
            })?;
            self.served_pages.forget(id, size..u64::MAX);
        }
        let watched = self.cache.watches_attrs(id);
        let answer = |stat| {
            self.note_own_file(&stat);
            // This answer supersedes all others in the kernel.
            self.cache.forget_attrs(id);
            self.cache.attrs(id, stat, watched)
        };
        // The times that come with a size are "now", which the truncation has set.
        if mode.is_none() && owner.is_none() && (times.is_none() || changes.size.is_some()) {
            let object = self.inspect(caller, id, Inspect::Attrs)?;
            return Ok(answer(object.stat()));
        }
        let object = self.change(caller, id, Change::Attrs { mode, owner, times })?;
        Ok(answer(object.apply()?))
    }

    /// Asked only where the kernel does not check permissions itself.
    pub fn access(&self, caller: Caller, id: NodeId, access: Access) -> Result<()> {
        Ok(self.inspect(caller, id, Inspect::Attrs)?.test_access(access)?)
    }

    pub fn statfs(&self, caller: Caller) -> Result<StatVfs> {
        Ok(self.inspect(caller, NodeId::ROOT, Inspect::Attrs)?.statfs()?)
    }

    pub(in crate::fs) fn inspect<'a>(
        &self,
        caller: Caller,
        id: NodeId,
        what: Inspect<'a>,
    ) -> Result<Authorized<'_, Inspect<'a>>> {
        self.on_node(caller, id, Via::Descriptor, |target| {
            self.access.authorize(caller, target, what)
        })
    }

    pub(super) fn change<'a>(
        &self,
        caller: Caller,
        id: NodeId,
        what: Change<'a>,
    ) -> Result<Authorized<'_, Change<'a>>> {
        self.on_node(caller, id, Via::Descriptor, |target| {
            self.access.authorize(caller, target, what)
        })
    }
}
