//! Extended attributes and ACLs.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use rustix::fs::XattrFlags;
use rustix::io::Errno;

use super::guard::Edit;
use super::locate::{Reach, Target};
use super::{Caller, Mirror};
use crate::error::Result;
use crate::refusal::Reason;
use crate::tree::NodeId;

const CAPABILITY: &[u8] = b"security.capability";
/// The kernel's limit on a value, and on a list of names.
const MAX_SIZE: usize = 64 * 1024;

impl Mirror {
    /// With an empty buffer, returns the size of the value.
    pub fn get_xattr(&self, caller: Caller, id: NodeId, name: &OsStr, value: &mut [u8]) -> Result<usize> {
        // The kernel asks for capabilities before a write. Opening for writing has removed them.
        if !is_readable(name.as_bytes()) || (name.as_bytes() == CAPABILITY && self.handles.is_written(id)) {
            return Err(Errno::NODATA.into());
        }
        let namespace = self.namespace.read();
        if !is_acl(name.as_bytes()) {
            self.may_read(&namespace, id)?;
        }
        match self
            .reach(&namespace, caller, id, Reach::Held)?
            .object
            .get_xattr(name, value)
        {
            // The kernel needs an answer to decide access, also where the backing store has no ACLs.
            Err(Errno::OPNOTSUPP) if is_acl(name.as_bytes()) => Err(Errno::NODATA.into()),
            size => Ok(size?),
        }
    }

    pub fn list_xattrs(&self, caller: Caller, id: NodeId) -> Result<Vec<u8>> {
        let namespace = self.namespace.read();
        self.may_read(&namespace, id)?;
        let object = self.reach(&namespace, caller, id, Reach::Held)?.object;
        let mut list = vec![0; 1024];
        let size = object.list_xattrs(&mut list).or_else(|_| {
            list.resize(MAX_SIZE, 0);
            object.list_xattrs(&mut list)
        })?;
        Ok(list[..size]
            .split_inclusive(|&byte| byte == 0)
            .filter(|name| is_readable(name))
            .flatten()
            .copied()
            .collect())
    }

    pub fn set_xattr(&self, caller: Caller, id: NodeId, name: &OsStr, value: &[u8], flags: XattrFlags) -> Result<()> {
        self.edit_xattr(caller, id, name, is_writable(name.as_bytes()), |target| {
            target.object.set_xattr(name, value, flags)
        })
    }

    pub fn remove_xattr(&self, caller: Caller, id: NodeId, name: &OsStr) -> Result<()> {
        // The kernel itself removes capabilities before a chown or a truncation.
        let allowed = is_writable(name.as_bytes()) || name.as_bytes() == CAPABILITY;
        self.edit_xattr(caller, id, name, allowed, |target| target.object.remove_xattr(name))
    }

    fn edit_xattr(
        &self,
        caller: Caller,
        id: NodeId,
        name: &OsStr,
        allowed: bool,
        edit: impl FnOnce(&Target) -> rustix::io::Result<()>,
    ) -> Result<()> {
        self.writable()?;
        if !allowed {
            return Err(Reason::Xattr.at(self.path_of(id)).to(name.as_bytes()).into());
        }
        let namespace = self.namespace.read();
        let target = self.reach(&namespace, caller, id, Reach::Held)?;
        self.may_change(&namespace, id, &target.stat, Edit::Any)?;
        if is_acl(name.as_bytes()) && target.object.is_privileged(&target.stat) {
            return Err(Reason::Privileged.at(self.path_of(id)).into());
        }
        Ok(edit(&target)?)
    }
}

fn is_acl(name: &[u8]) -> bool {
    name.starts_with(b"system.posix_acl_")
}

fn is_writable(name: &[u8]) -> bool {
    is_acl(name) || (name.starts_with(b"user.") && !name.starts_with(b"user.overlay."))
}

fn is_readable(name: &[u8]) -> bool {
    is_writable(name) || name.starts_with(b"security.")
}
