//! The metadata of one object on the backing store, and what tells it from another.

use std::hash::BuildHasher;
use std::os::fd::AsFd;
use std::time::Duration;

use foldhash::quality::FixedState;
use rustix::fs::{AtFlags, FileType, Statx, StatxFlags, StatxTimestamp, Timespec, Timestamps, UTIME_NOW, statx};
use rustix::time::{ClockId, clock_gettime};

use super::Filesystem;
use crate::sys::path::Name;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub enum Kind {
    Dir,
    Link,
    /// A regular file, FIFO, socket or device.
    File,
}

/// Tells one object on the backing store from every other, also from an earlier one with its inode number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Identity {
    pub ino: u64,
    pub dev: u32,
    /// A digest of the birth time and the file type.
    pub birth: u32,
    pub kind: Kind,
}

impl Kind {
    pub fn of(file_type: FileType) -> Self {
        match file_type {
            FileType::Directory => Self::Dir,
            FileType::Symlink => Self::Link,
            _ => Self::File,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Stat {
    pub identity: Identity,
    pub file_type: FileType,
    /// The permission bits, with setuid, setgid and sticky.
    pub mode: u32,
    pub nlink: u32,
    pub uid: u32,
    pub gid: u32,
    pub rdev: (u32, u32),
    pub size: u64,
    pub blocks: u64,
    pub block_size: u32,
    pub atime: Timespec,
    pub mtime: Timespec,
    pub ctime: Timespec,
    pub btime: Option<Timespec>,
    pub mount_id: u64,
}

/// Sets both times to the present. Anyone who may write to a file can do that, while only its owner can set other times.
pub const NOW: Timestamps = {
    let now = Timespec {
        tv_sec: 0,
        tv_nsec: UTIME_NOW,
    };
    Timestamps {
        last_access: now,
        last_modification: now,
    }
};

impl Stat {
    /// What to ask `statx` for.
    pub const FIELDS: StatxFlags = StatxFlags::BASIC_STATS
        .union(StatxFlags::BTIME)
        .union(StatxFlags::MNT_ID);

    pub fn of(fd: impl AsFd, filesystem: Filesystem) -> rustix::io::Result<Self> {
        let raw = statx(fd, c"", AtFlags::EMPTY_PATH, Self::FIELDS)?;
        Ok(Self::new(&raw, filesystem.stable_birth))
    }

    /// Of whatever has `name` in `dir`, which may be a link or another mount. Nothing is opened.
    pub fn at(dir: impl AsFd, name: Name<'_>, filesystem: Filesystem) -> rustix::io::Result<Self> {
        let flags = AtFlags::SYMLINK_NOFOLLOW | AtFlags::NO_AUTOMOUNT;
        let raw = statx(dir, name.bytes(), flags, Self::FIELDS)?;
        Ok(Self::new(&raw, filesystem.stable_birth))
    }

    /// `stable_birth` is false on filesystems where a file's birth time can change.
    pub fn new(raw: &Statx, stable_birth: bool) -> Self {
        let time = |t: StatxTimestamp| Timespec {
            tv_sec: t.tv_sec,
            tv_nsec: t.tv_nsec.into(),
        };
        let file_type = FileType::from_raw_mode(raw.stx_mode.into());
        let btime = (raw.stx_mask & StatxFlags::BTIME.bits() != 0).then(|| time(raw.stx_btime));
        let birth = match btime {
            Some(born) if stable_birth => Some((born.tv_sec, born.tv_nsec)),
            _ => None,
        };
        Self {
            identity: Identity {
                ino: raw.stx_ino,
                dev: raw.stx_dev_major << 20 | raw.stx_dev_minor,
                // Inode numbers are reused. The birth time and type tell a new object from its predecessor.
                birth: FixedState::default().hash_one((birth, file_type.as_raw_mode())) as u32,
                kind: Kind::of(file_type),
            },
            file_type,
            mode: u32::from(raw.stx_mode) & 0o7777,
            nlink: raw.stx_nlink,
            uid: raw.stx_uid,
            gid: raw.stx_gid,
            rdev: (raw.stx_rdev_major, raw.stx_rdev_minor),
            size: raw.stx_size,
            blocks: raw.stx_blocks,
            block_size: raw.stx_blksize,
            atime: time(raw.stx_atime),
            mtime: time(raw.stx_mtime),
            ctime: time(raw.stx_ctime),
            btime,
            mount_id: raw.stx_mnt_id,
        }
    }

    pub fn kind(&self) -> Kind {
        self.identity.kind
    }

    pub fn is_regular(&self) -> bool {
        self.file_type == FileType::RegularFile
    }

    pub fn is_device(&self) -> bool {
        matches!(self.file_type, FileType::BlockDevice | FileType::CharacterDevice)
    }

    /// Whether this is a setuid or setgid regular file.
    pub fn is_setid(&self) -> bool {
        self.is_regular() && self.mode & 0o6000 != 0
    }

    /// A digest of everything that a change to the object alters. Never 0 or 1, which `Stamps` reserves.
    pub fn stamp(&self) -> u64 {
        let times = [self.mtime, self.ctime].map(|t| (t.tv_sec, t.tv_nsec));
        FixedState::default().hash_one((times, self.size, self.mode, self.nlink, self.uid, self.gid)) | 2
    }

    /// Whether the last change is old enough that another one would get a different timestamp.
    pub fn is_settled(&self) -> bool {
        // A time without nanoseconds suggests a filesystem with coarse timestamps, which on FAT are two seconds apart.
        let tick = if self.ctime.tv_nsec == 0 {
            Duration::from_secs(2)
        } else {
            Duration::from_millis(20)
        };
        let age = clock_gettime(ClockId::Realtime).checked_sub(self.ctime);
        age.and_then(|age| Duration::try_from(age).ok())
            .is_some_and(|age| age > tick)
    }
}
