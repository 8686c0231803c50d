//! Reading and changing attributes. Promise 3: no file becomes setuid or setgid or gets capabilities, and none that
//! has them, nor a device, becomes open to more users.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use rustix::fs::{Timestamps, XattrFlags};
use rustix::io::Errno;

use super::{Access, Action, Approval, Authorized, Effect, Found, Intent, Target, Writer};
use crate::refusals::{Error, Reason, Result};
use crate::sys::backing::{Kind, Stat};

#[derive(Clone, Copy)]
pub enum Inspect<'a> {
    Attrs,
    Xattr(&'a OsStr),
    XattrNames,
}

#[derive(Clone, Copy)]
pub enum Change<'a> {
    Attrs {
        mode: Option<u32>,
        owner: Option<(Option<u32>, Option<u32>)>,
        times: Option<&'a Timestamps>,
    },
    SetXattr(&'a OsStr, &'a [u8], XattrFlags),
    RemoveXattr(&'a OsStr),
}

pub fn is_acl(name: &[u8]) -> bool {
    name.starts_with(b"system.posix_acl_")
}

/// Any other attribute could give capabilities, or steer a security module or overlayfs.
pub fn is_settable_xattr(name: &[u8]) -> bool {
    is_acl(name) || (name.starts_with(b"user.") && !name.starts_with(b"user.overlay."))
}

impl Intent for Inspect<'_> {
    type Target = Target;
    type Found = Found;

    fn effect(&self) -> Effect {
        Effect::Reads
    }

    fn find(&self, access: &Access, target: Target) -> Result<Found> {
        access.find(target, false)
    }

    fn action<'a>(&'a self, found: &'a Found) -> Action<'a> {
        match self {
            Self::Attrs => Action::Inspect,
            // The kernel needs the ACL to decide access.
            Self::Xattr(name) if is_acl(name.as_bytes()) => Action::Inspect,
            Self::Xattr(_) | Self::XattrNames => Action::Read(found.id),
        }
    }
}

impl Authorized<'_, Inspect<'_>> {
    pub fn stat(&self) -> Stat {
        self.found.stat
    }

    pub fn test_access(&self, access: rustix::fs::Access) -> rustix::io::Result<()> {
        self.found.pinned.object.access(access)
    }

    pub fn statfs(&self) -> rustix::io::Result<rustix::fs::StatVfs> {
        rustix::fs::fstatvfs(&self.found.pinned.object)
    }

    /// Reads the value or the names that the intent asks for.
    pub fn read(&self, buffer: &mut [u8]) -> rustix::io::Result<usize> {
        match self.intent {
            Inspect::Attrs => Err(Errno::INVAL),
            Inspect::Xattr(name) => self.found.pinned.object.get_xattr(name, buffer),
            Inspect::XattrNames => self.found.pinned.object.list_xattrs(buffer),
        }
    }
}

impl Intent for Change<'_> {
    type Target = Target;
    type Found = Found;

    fn effect(&self) -> Effect {
        Effect::Changes
    }

    fn find(&self, access: &Access, target: Target) -> Result<Found> {
        access.find(target, false)
    }

    fn action<'a>(&'a self, found: &'a Found) -> Action<'a> {
        Action::Change(found, Some(self))
    }

    fn changes<'a>(&'a self, found: &'a mut Found) -> Option<(&'a mut Found, Option<Change<'a>>)> {
        Some((found, Some(*self)))
    }
}

impl Authorized<'_, Change<'_>> {
    /// Returns the new metadata.
    pub fn apply(&self) -> Result<Stat> {
        let (object, stat) = match &self.approval {
            Approval::NameOnly => return Ok(self.found.stat),
            Approval::StandIn(object) => (object, &object.stat()?),
            _ => (&*self.found.pinned.object, &self.found.stat),
        };
        match self.intent {
            Change::Attrs { mode, owner, times } => {
                if let Some(mode) = mode {
                    self.check_mode(mode)?;
                }
                if let Some((uid, gid)) = owner {
                    if stat.is_device() {
                        return Err(self.refuse(Reason::Privileged, None));
                    }
                    Writer::on(object).clear_privileges(stat)?;
                    Writer::on(object).chown(uid, gid)?;
                }
                // Setting the bits that a setuid file has already could put them back just after a write took them off.
                if let Some(mode) = mode.filter(|&mode| !Stat { mode, ..*stat }.is_setid()) {
                    Writer::on(object).chmod(mode)?;
                }
                if let Some(times) = times {
                    Writer::on(object).set_times(times)?;
                }
            }
            // The kernel itself removes capabilities before a chown or a truncation.
            Change::RemoveXattr(name) if name == "security.capability" => Writer::on(object).remove_xattr(name)?,
            Change::SetXattr(name, ..) | Change::RemoveXattr(name) if !is_settable_xattr(name.as_bytes()) => {
                return Err(self.refuse(Reason::Xattr, Some(name)));
            }
            Change::SetXattr(name, ..) | Change::RemoveXattr(name)
                if is_acl(name.as_bytes()) && object.is_privileged(stat) =>
            {
                return Err(self.refuse(Reason::Privileged, None));
            }
            Change::SetXattr(name, value, flags) => Writer::on(object).set_xattr(name, value, flags)?,
            Change::RemoveXattr(name) => Writer::on(object).remove_xattr(name)?,
        }
        Ok(object.stat()?)
    }

    fn check_mode(&self, mode: u32) -> Result<()> {
        let object = &self.found.pinned.object;
        let old = &self.found.stat;
        let new = Stat { mode, ..*old };
        if old.kind() == Kind::Link {
            Err(Errno::OPNOTSUPP.into())
        } else if new.is_setid() && mode != old.mode {
            Err(self.refuse(Reason::Setuid, None))
        } else if mode & !old.mode != 0 && object.is_privileged(&new) {
            Err(self.refuse(Reason::Privileged, None))
        } else {
            Ok(())
        }
    }

    fn refuse(&self, reason: Reason, xattr: Option<&OsStr>) -> Error {
        let mut refusal = reason.at(self.access.tree().shown_path(self.found.id));
        refusal.target = xattr.map(|name| name.as_bytes().into());
        refusal.into()
    }
}
