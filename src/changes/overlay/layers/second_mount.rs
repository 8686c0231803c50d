//! A second mount of a directory, on which the kernel follows no symlink and which has no mounts inside. A `statx`
//! by a whole path stays beneath the directory there, so one system call does the work of three.

use std::fs::File;
use std::io::{Read, Seek};
use std::os::fd::{AsFd, OwnedFd};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{self, AtFlags};
use rustix::io::{Errno, Result};
use rustix::mount::{MountAttrFlags, OpenTreeFlags, open_tree};

use crate::contain::door::Root;
use crate::sys::backing::Stat;
use crate::sys::path::RelPath;
use crate::sys::{self, mount_table};

/// How long a look at the mount table is trusted.
const LATELY: Duration = Duration::from_micros(500);
/// `ST_NOSYMFOLLOW`.
const FOLLOWS_NO_LINK: u64 = 0x2000;

pub struct SecondMount {
    mount: OwnedFd,
    nested: Mutex<NestedMounts>,
}

/// Knows whether anything is mounted inside the directory itself.
struct NestedMounts {
    mountinfo: File,
    dir: PathBuf,
    any: bool,
    checked: Instant,
}

impl SecondMount {
    /// Mounts a second mount of `root`, attached nowhere. That takes Linux 5.14 and the right to mount.
    pub fn mount(root: &Root) -> Result<OwnedFd> {
        if !root.dir().object().filesystem().local {
            return Err(Errno::REMOTE);
        }
        let flags = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC | OpenTreeFlags::AT_EMPTY_PATH;
        let mount = open_tree(&**root.dir().object(), c"", flags)?;
        sys::restrict_mount(
            mount.as_fd(),
            MountAttrFlags::MOUNT_ATTR_NOSYMFOLLOW | MountAttrFlags::MOUNT_ATTR_RDONLY,
        )?;
        Ok(mount)
    }

    /// Takes what [`Self::mount`] gave for `root`, perhaps in another process.
    pub fn new(mount: OwnedFd, root: &Root) -> Option<Self> {
        // `stat` passes whole paths, which is safe only if the kernel follows no link on this mount.
        if fs::fstatvfs(&mount).ok()?.f_flag.bits() & FOLLOWS_NO_LINK == 0 {
            return None;
        }
        let mut nested = NestedMounts {
            mountinfo: File::open(mount_table::FILE).ok()?,
            dir: root.path().to_owned(),
            any: true,
            checked: Instant::now(),
        };
        nested.read();
        let nested = Mutex::new(nested);
        Some(Self { mount, nested })
    }

    /// False while something is mounted inside the root. The second mount would show what that covers.
    pub(super) fn shows_the_root(&self) -> bool {
        let mut nested = self.nested.lock();
        let now = Instant::now();
        if now - nested.checked > LATELY {
            nested.checked = now;
            // The mount table reports `POLLPRI` when it has changed.
            let mut table = [PollFd::new(&nested.mountinfo, PollFlags::PRI)];
            if poll(&mut table, Some(&Timespec::default())) != Ok(0) {
                nested.read();
            }
        }
        !nested.any
    }

    pub(super) fn stat(&self, path: &RelPath) -> Option<Stat> {
        if !self.shows_the_root() {
            return None;
        }
        let flags = AtFlags::SYMLINK_NOFOLLOW | AtFlags::NO_AUTOMOUNT;
        let raw = fs::statx(&self.mount, path.bytes(), flags, Stat::FIELDS).ok()?;
        Some(Stat::new(&raw, true))
    }
}

impl NestedMounts {
    /// Reads the mount table again. If that fails, it assumes that something is mounted inside.
    fn read(&mut self) {
        let mut text = Vec::new();
        let read = self
            .mountinfo
            .rewind()
            .and_then(|()| self.mountinfo.read_to_end(&mut text));
        self.any = read.is_err() || mount_table::listed_in(&text).any(|mount| mount.is_inside(&self.dir));
    }
}
