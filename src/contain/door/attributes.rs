//! Gives a copy the attributes of its original.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use rustix::fs::{FileType, Timestamps, XattrFlags};
use rustix::io::Result;

use super::{Object, Xattrs};
use crate::sys::backing::Stat;

impl Object {
    /// Makes `wanted` the only extended attributes of those that users may set.
    pub fn set_xattrs(&self, wanted: &Xattrs) -> Result<()> {
        let present = self.xattrs()?;
        for (name, _) in &present {
            if wanted.iter().all(|(kept, _)| kept != name) {
                self.remove_xattr(OsStr::from_bytes(name))?;
            }
        }
        let mut missing = wanted.iter().filter(|xattr| !present.contains(xattr));
        missing.try_for_each(|(name, value)| self.set_xattr(OsStr::from_bytes(name), value, XattrFlags::empty()))
    }

    pub fn take_owner_and_mode(&self, like: &Stat) -> Result<()> {
        // An ordinary user cannot give a file away, nor to a group that they are not in. It then stays theirs, as a new one does.
        let _ = self.chown(Some(like.uid), Some(like.gid));
        match like.file_type {
            FileType::Symlink => Ok(()),
            FileType::Directory => self.chmod(like.mode),
            // Promise 3: no setuid or setgid file is made.
            _ => self.chmod(like.mode & 0o1777),
        }
    }

    pub fn copy_times(&self, from: &Stat) -> Result<()> {
        self.set_times(&Timestamps {
            last_access: from.atime,
            last_modification: from.mtime,
        })
    }
}
