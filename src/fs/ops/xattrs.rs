//! Extended attributes and ACLs.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use rustix::fs::XattrFlags;
use rustix::io::Errno;

use crate::contain::door::{Change, Inspect, is_acl, is_settable_xattr};
use crate::contain::tree::NodeId;
use crate::fs::open::Handle;
use crate::fs::{Mirror, mount_points};
use crate::refusals::Result;
use crate::sys::backing::Caller;

/// The kernel's limit on a value, and on a list of names.
const MAX_SIZE: usize = 64 * 1024;

impl Mirror {
    /// With an empty buffer, returns the size of the value.
    pub fn get_xattr(&self, caller: Caller, id: NodeId, name: &OsStr, value: &mut [u8]) -> Result<usize> {
        // The kernel asks for capabilities before a write. Opening for writing has removed them.
        if !is_shown(name.as_bytes())
            || (name == "security.capability" && self.files.handles.has(id, Handle::is_writable))
        {
            return Err(Errno::NODATA.into());
        }
        if mount_points::is_one(&self.mount, id) {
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
            list.resize(MAX_SIZE, 0);
            object.read(&mut list)
        })?;
        let names = list[..size].split_inclusive(|&byte| byte == 0);
        Ok(names.filter(|name| is_shown(name)).flatten().copied().collect())
    }

    pub fn set_xattr(&self, caller: Caller, id: NodeId, name: &OsStr, value: &[u8], flags: XattrFlags) -> Result<()> {
        self.change_xattr(caller, id, Change::SetXattr(name, value, flags))
    }

    pub fn remove_xattr(&self, caller: Caller, id: NodeId, name: &OsStr) -> Result<()> {
        self.change_xattr(caller, id, Change::RemoveXattr(name))
    }

    fn change_xattr(&self, caller: Caller, id: NodeId, change: Change<'_>) -> Result<()> {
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
        Ok(())
    }
}

/// Callers see the attributes that they may set, and can also read `security.*`.
fn is_shown(name: &[u8]) -> bool {
    is_settable_xattr(name) || name.starts_with(b"security.")
}
