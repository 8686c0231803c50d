//! Reading and changing attributes, the extended ones and ACLs too.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use rustix::fs::{Access, StatVfs, Timestamps};
use rustix::io::Errno;

use super::target::Via;
use crate::contain::door::{Authorized, Change, Inspect, is_acl, is_settable_xattr};
use crate::contain::tree::NodeId;
use crate::fs::cache::Attrs;
use crate::fs::hooks::After;
use crate::fs::open::{Handle, HandleId};
use crate::fs::{Mirror, mount_points};
use crate::refusals::Result;
use crate::sys::backing::Caller;

/// The kernel's limit on an extended attribute's value, and on a list of names.
const MAX_XATTR_SIZE: usize = 64 * 1024;

/// What one `SETATTR` asks for. `None` leaves an attribute as it is.
#[derive(Default)]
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
        if mount_points::is_made_up(&self.mount, id) {
            return Ok(mount_points::attrs(&self.mount, id));
        }
        let watched = self.cache.watches_attrs(id);
        // Taken first, since a request that finds the file gone takes the name from its node.
        let place = self.events.place_for_vanished(id);
        let object = match self.inspect(caller, id, Inspect::Attrs) {
            Err(error) if error.is_stale() => return self.events.attrs_of_vanished(caller, id, place).ok_or(error),
            object => object?,
        };
        let attrs = self.cache.attrs(id, object.stat(), watched);
        self.events.keep_size_for_readers(caller, id);
        Ok(attrs)
    }

    pub fn set_attrs(&self, caller: Caller, id: NodeId, changes: Changes) -> Result<Attrs> {
        if caller.is_replayer {
            // Not `get_attrs`: the attributes of a file that has vanished may have an old size.
            let stat = || Ok(self.inspect(caller, id, Inspect::Attrs)?.stat());
            return self.events.pretend_touch(id, stat);
        }
        let mode = changes.mode.map(|mode| mode & 0o7777);
        let times = changes.times.as_ref();
        // The kernel sends an empty request for `chown(-1, -1)`, and to take setuid bits off before a write. The same
        // `chown` on the backing file does both.
        let is_empty = mode.is_none() && changes.size.is_none() && times.is_none();
        let owner = match (changes.uid, changes.gid) {
            (None, None) => is_empty.then_some((None, None)),
            owner => (!self.mount.settings.ignore_chown).then_some(owner),
        };
        if let Some(size) = changes.size {
            self.write_to(caller, id, changes.handle, |file| {
                file.clear_setid()?;
                file.resize(size)
            })?;
            self.pages.served.forget(id, size..u64::MAX);
        }
        let watched = self.cache.watches_attrs(id);
        let answer = |stat| {
            self.events.note_own_file(&stat);
            // The kernel always takes the answer to a `SETATTR`, whichever others are on their way.
            self.cache.forget_attrs(id);
            self.cache.attrs(id, stat, watched)
        };
        // The times that come with a size are "now", which the truncation has set.
        if mode.is_none() && owner.is_none() && (times.is_none() || changes.size.is_some()) {
            let object = self.inspect(caller, id, Inspect::Attrs)?;
            return Ok(answer(object.stat()));
        }
        let object = self.change(caller, id, Change::Attrs { mode, owner, times })?;
        let now = object.apply()?;
        self.land_copy(id, After::Change)?;
        Ok(answer(now))
    }

    /// Asked only where the kernel does not check permissions itself.
    pub fn access(&self, caller: Caller, id: NodeId, access: Access) -> Result<()> {
        Ok(self.inspect(caller, id, Inspect::Attrs)?.test_access(access)?)
    }

    pub fn statfs(&self, caller: Caller) -> Result<StatVfs> {
        Ok(self.inspect(caller, NodeId::ROOT, Inspect::Attrs)?.statfs()?)
    }

    /// With an empty buffer, returns the size of the value.
    pub fn get_xattr(&self, caller: Caller, id: NodeId, name: &OsStr, value: &mut [u8]) -> Result<usize> {
        // The kernel asks for capabilities before a write. Opening for writing has removed them.
        if !is_shown(name.as_bytes())
            || (name == "security.capability" && self.files.handles.has(id, Handle::is_writable))
        {
            return Err(Errno::NODATA.into());
        }
        if mount_points::is_made_up(&self.mount, id) {
            return Err(Errno::NODATA.into());
        }
        match self.inspect(caller, id, Inspect::Xattr(name))?.read(value) {
            // The kernel needs an answer to decide access, also where the backing store has no ACLs.
            Err(Errno::OPNOTSUPP) if is_acl(name.as_bytes()) => Err(Errno::NODATA.into()),
            size => Ok(size?),
        }
    }

    pub fn list_xattrs(&self, caller: Caller, id: NodeId) -> Result<Vec<u8>> {
        let object = self.inspect(caller, id, Inspect::XattrNames)?;
        // Most lists are short, so try a small buffer before one of the largest size.
        let mut list = vec![0; 1024];
        let size = object.read(&mut list).or_else(|_| {
            list.resize(MAX_XATTR_SIZE, 0);
            object.read(&mut list)
        })?;
        let names = list[..size].split_inclusive(|&byte| byte == 0);
        Ok(names.filter(|name| is_shown(name)).flatten().copied().collect())
    }

    pub fn change_xattr(&self, caller: Caller, id: NodeId, change: Change<'_>) -> Result<()> {
        let changing = self.change(caller, id, change)?;
        let now = changing.apply()?;
        self.events.note_own_file(&now);
        // An ACL changes the mode, for which the kernel then sends a `GETATTR`. If the invalidator's notification came
        // meanwhile, the kernel would ignore the answer, and judge the next open by the old mode. So the notification is sent
        // here, and the new stamp leaves the invalidator nothing to send.
        self.mount.kernel().drop_attrs(id);
        if let Some(stamps) = self.mount.tree().stamps(id) {
            stamps.attrs.set(now.stamp());
        }
        self.land_copy(id, After::Change)
    }

    fn inspect<'a>(&self, caller: Caller, id: NodeId, what: Inspect<'a>) -> Result<Authorized<'_, Inspect<'a>>> {
        let authorize = |target| self.mount.access.authorize(caller, target, what);
        self.on_node(caller, id, Via::Descriptor, authorize)
    }

    fn change<'a>(&self, caller: Caller, id: NodeId, what: Change<'a>) -> Result<Authorized<'_, Change<'a>>> {
        let authorize = |target| self.mount.access.authorize(caller, target, what);
        self.on_node(caller, id, Via::Descriptor, authorize)
    }
}

/// Callers see the extended attributes that they may set, and can also read `security.*`.
fn is_shown(name: &[u8]) -> bool {
    is_settable_xattr(name) || name.starts_with(b"security.")
}
