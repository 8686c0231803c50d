//! The changes to one object, which take no name.

use std::ffi::OsStr;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;

use rustix::fs::{self, AtFlags, FileType, Gid, Mode, OFlags, Timestamps, Uid, XattrFlags};
use rustix::io::Result;
use rustix::thread::{CapabilitySet, CapabilitySets, capabilities, set_capabilities};

use super::Writer;
use crate::contain::door::{Alteration, Object, Xattrs};
use crate::sys::backing::{Stat, proc};

impl Writer<'_, Object> {
    /// Opens the file with `flags`, which may allow writing. `stat` is its own.
    pub fn open(&self, stat: &Stat, flags: OFlags) -> Result<Object> {
        self.0.open_with(stat, flags)
    }

    fn changing_attributes(&self, change: impl Fn() -> Result<()>) -> Result<()> {
        self.0.before_copy_up()?;
        self.0.altering(Alteration::Attributes, change)
    }

    pub fn chmod(&self, mode: u32) -> Result<()> {
        let mode = Mode::from_raw_mode(mode);
        let chmod = || match self.0.opened {
            true => fs::fchmod(self.0, mode),
            false => proc::at(self.0.as_fd(), |dir, name| {
                fs::chmodat(dir, name, mode, AtFlags::empty())
            }),
        };
        // Without `CAP_FSETID`, the kernel silently drops the bit if the daemon is not in the object's group.
        self.changing_attributes(|| {
            if mode.contains(Mode::SGID) {
                keeping_setgid(chmod)
            } else {
                chmod()
            }
        })
    }

    pub fn chown(&self, uid: Option<u32>, gid: Option<u32>) -> Result<()> {
        let uid = uid.map(Uid::from_raw_unchecked);
        let gid = gid.map(Gid::from_raw_unchecked);
        self.changing_attributes(|| fs::chownat(self.0, c"", uid, gid, AtFlags::EMPTY_PATH))
    }

    pub fn set_times(&self, times: &Timestamps) -> Result<()> {
        self.changing_attributes(|| fs::utimensat(self.0, c"", times, AtFlags::EMPTY_PATH))
    }

    pub fn set_xattr(&self, name: &OsStr, value: &[u8], flags: XattrFlags) -> Result<()> {
        // Setting an ACL also sets the mode, and can drop the setgid bit as `chmod` does.
        self.changing_attributes(|| keeping_setgid(|| fs::setxattr(proc::path(self.0.as_fd()), name, value, flags)))
    }

    pub fn remove_xattr(&self, name: &OsStr) -> Result<()> {
        self.changing_attributes(|| keeping_setgid(|| fs::removexattr(proc::path(self.0.as_fd()), name)))
    }

    /// Takes the setuid and setgid bits and the capabilities off a regular file. Returns whether it had any.
    pub(in crate::contain::door) fn clear_privileges(&self, stat: &Stat) -> Result<bool> {
        if !stat.is_regular() || !self.0.is_privileged(stat) {
            return Ok(false);
        }
        if stat.is_setid() {
            self.chmod(stat.mode & 0o1777)?;
        }
        // A chown that changes nothing still drops capabilities, and needs no right to write them.
        self.chown(None, None).map(|()| true)
    }

    /// Makes `wanted` the only extended attributes of those that users may set.
    pub fn set_xattrs(&self, wanted: &Xattrs) -> Result<()> {
        let present = self.0.xattrs()?;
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

/// The daemon works without `CAP_FSETID`, so that the kernel takes the setuid bit off whatever is written with its rights,
/// also through passthrough. This takes the capability up, if the thread may, to keep the setgid bit of a directory.
fn keeping_setgid(change: impl FnOnce() -> Result<()>) -> Result<()> {
    let usual = capabilities(None)?;
    let effective = usual.effective | (usual.permitted & CapabilitySet::FSETID);
    set_capabilities(None, CapabilitySets { effective, ..usual })?;
    change().and(set_capabilities(None, usual))
}
