//! A second mount of a directory, on which the kernel follows no symlink and which has no mounts inside. A `statx`
//! by a whole path stays beneath the directory there, so one system call does the work of three.

use std::os::fd::{AsFd, OwnedFd};

use rustix::fs::{self, AtFlags};
use rustix::io::Errno;
use rustix::mount::{MountAttrFlags, OpenTreeFlags, open_tree};

use super::{Result, Root, Stat, stat};
use crate::name::RelPath;
use crate::sys;

/// `ST_NOSYMFOLLOW`.
const FOLLOWS_NO_LINK: u64 = 0x2000;

pub struct View(OwnedFd);

impl View {
    /// Mounts a view of `root`, attached nowhere. That takes Linux 5.14 and the right to mount.
    pub fn mount(root: &Root) -> Result<OwnedFd> {
        if !root.dir().0.terrain.local {
            return Err(Errno::REMOTE);
        }
        let flags = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC | OpenTreeFlags::AT_EMPTY_PATH;
        let mount = open_tree(&**root.dir().object(), c"", flags)?;
        sys::restrict_mount(mount.as_fd(), MountAttrFlags::MOUNT_ATTR_NOSYMFOLLOW | MountAttrFlags::MOUNT_ATTR_RDONLY)?;
        Ok(mount)
    }

    /// Takes what [`Self::mount`] gave, perhaps in another process.
    pub fn new(mount: OwnedFd) -> Option<Self> {
        fs::fstatvfs(&mount).is_ok_and(|info| info.f_flag.bits() & FOLLOWS_NO_LINK != 0).then_some(Self(mount))
    }

    pub(super) fn stat(&self, path: &RelPath) -> Result<Stat> {
        let flags = AtFlags::SYMLINK_NOFOLLOW | AtFlags::NO_AUTOMOUNT;
        Ok(Stat::new(&fs::statx(&self.0, path.bytes(), flags, stat::FIELDS)?, true))
    }
}
