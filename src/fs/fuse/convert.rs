//! Between fuser's types and the mirror's.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use fuser::{FileAttr, FileHandle, FopenFlags, Generation, INodeNo, ReplyDirectory, ReplyDirectoryPlus, TimeOrNow};
use rustix::fs::{FileType, Timespec, Timestamps, UTIME_NOW, UTIME_OMIT};

use crate::contain::door::ListEntry;
use crate::contain::tree::{NodeId, Slot};
use crate::fs::cache::{Attrs, Entry};
use crate::fs::open::{BackingTicket, HandleId};
use crate::fs::ops::{DirSink, FileRef, Io, Opened};
use crate::refusals::Result;
use crate::sys::path::Name;

/// A node id is never reused before it is forgotten, so generations have no work to do.
pub const GENERATION: Generation = Generation(0);

pub fn slot(parent: INodeNo, name: &OsStr) -> Result<Slot<'_>> {
    Ok(Slot::new(NodeId(parent.0), Name::new(name.as_bytes())?))
}

pub fn file(node: INodeNo, handle: FileHandle) -> FileRef {
    FileRef {
        node: NodeId(node.0),
        handle: HandleId(handle.0),
    }
}

pub fn attr(attrs: &Attrs) -> FileAttr {
    let stat = &attrs.stat;
    let (major, minor) = stat.rdev;
    // The root's id is fixed, but it is never sent in an entry, so it can show its real number.
    let is_root = attrs.id == NodeId::ROOT;
    FileAttr {
        ino: INodeNo(if is_root { stat.identity.ino } else { attrs.id.0 }),
        size: stat.size,
        blocks: stat.blocks,
        atime: time(stat.atime),
        mtime: time(stat.mtime),
        ctime: time(stat.ctime),
        crtime: UNIX_EPOCH,
        kind: kind(stat.file_type),
        perm: stat.mode as u16,
        nlink: stat.nlink,
        uid: stat.uid,
        gid: stat.gid,
        // The kernel's 32-bit encoding of a device number, which splits the minor around the major.
        rdev: minor & 0xff | major << 8 | (minor & !0xff) << 12,
        blksize: stat.block_size,
        flags: 0,
    }
}

/// Attributes that carry nothing but an id and a type.
pub fn bare_attr(ino: u64, kind: fuser::FileType) -> FileAttr {
    FileAttr {
        ino: INodeNo(ino),
        kind,
        size: 0,
        blocks: 0,
        atime: UNIX_EPOCH,
        mtime: UNIX_EPOCH,
        ctime: UNIX_EPOCH,
        crtime: UNIX_EPOCH,
        perm: 0,
        nlink: 0,
        uid: 0,
        gid: 0,
        rdev: 0,
        blksize: 0,
        flags: 0,
    }
}

pub fn time(time: Timespec) -> SystemTime {
    let seconds = Duration::from_secs(time.tv_sec.unsigned_abs());
    let whole = if time.tv_sec < 0 {
        UNIX_EPOCH.checked_sub(seconds)
    } else {
        UNIX_EPOCH.checked_add(seconds)
    };
    whole
        .and_then(|whole| whole.checked_add(Duration::from_nanos(time.tv_nsec.unsigned_abs())))
        .unwrap_or(UNIX_EPOCH)
}

pub fn timestamps(access: Option<TimeOrNow>, modification: Option<TimeOrNow>) -> Option<Timestamps> {
    let special = |tv_nsec| Timespec { tv_sec: 0, tv_nsec };
    let timespec = |time| match time {
        None => special(UTIME_OMIT),
        Some(TimeOrNow::Now) => special(UTIME_NOW),
        Some(TimeOrNow::SpecificTime(time)) => {
            let nanos = match time.duration_since(UNIX_EPOCH) {
                Ok(after) => after.as_nanos() as i128,
                Err(before) => -(before.duration().as_nanos() as i128),
            };
            Timespec {
                tv_sec: nanos.div_euclid(1_000_000_000) as _,
                tv_nsec: nanos.rem_euclid(1_000_000_000) as _,
            }
        }
    };
    access.or(modification).map(|_| Timestamps {
        last_access: timespec(access),
        last_modification: timespec(modification),
    })
}

pub fn open_flags(opened: &Opened) -> FopenFlags {
    let mut flags = match opened.io {
        Io::Cached { keep: true } => FopenFlags::FOPEN_KEEP_CACHE,
        Io::Direct | Io::DirectBesidePassthrough(_) => FopenFlags::FOPEN_DIRECT_IO,
        Io::Unused => FopenFlags::FOPEN_DIRECT_IO | FopenFlags::FOPEN_KEEP_CACHE,
        Io::Cached { keep: false } | Io::Passthrough(_) => FopenFlags::empty(),
    };
    flags.set(FopenFlags::FOPEN_NOFLUSH, !opened.flush);
    flags
}

pub fn ticket(id: std::io::Result<fuser::BackingId>) -> Option<BackingTicket> {
    Some(std::sync::Arc::new(id.ok()?))
}

pub fn backing_id(opened: &Opened) -> Option<&fuser::BackingId> {
    match &opened.io {
        Io::Passthrough(ticket) | Io::DirectBesidePassthrough(ticket) => ticket.downcast_ref(),
        Io::Cached { .. } | Io::Direct | Io::Unused => None,
    }
}

fn kind(file_type: FileType) -> fuser::FileType {
    match file_type {
        FileType::Directory => fuser::FileType::Directory,
        FileType::Symlink => fuser::FileType::Symlink,
        FileType::Fifo => fuser::FileType::NamedPipe,
        FileType::Socket => fuser::FileType::Socket,
        FileType::CharacterDevice => fuser::FileType::CharDevice,
        FileType::BlockDevice => fuser::FileType::BlockDevice,
        FileType::RegularFile | FileType::Unknown => fuser::FileType::RegularFile,
    }
}

/// The size of a directory entry on the wire, whose header has `header` bytes.
fn wire_size(header: usize, name: &[u8]) -> usize {
    (header + name.len()).next_multiple_of(8)
}

impl DirSink for ReplyDirectory {
    const WITH_ENTRIES: bool = false;

    fn raw_bytes_wanted(&self) -> usize {
        self.remaining_capacity()
    }

    fn fits(&self, name: &[u8]) -> bool {
        // The header is a `fuse_dirent`.
        wire_size(24, name) <= self.remaining_capacity()
    }

    fn add(&mut self, listed: ListEntry<'_>, _: Option<Entry>) {
        let name = OsStr::from_bytes(listed.name);
        let _ = Self::add(self, INodeNo(listed.ino), listed.next, kind(listed.file_type), name);
    }
}

impl DirSink for ReplyDirectoryPlus {
    const WITH_ENTRIES: bool = true;

    fn raw_bytes_wanted(&self) -> usize {
        // An entry with attributes takes up about four times as much as a raw one.
        self.remaining_capacity() / 4
    }

    fn fits(&self, name: &[u8]) -> bool {
        // The header is a `fuse_entry_out` of 128 bytes and a `fuse_dirent`.
        wire_size(152, name) <= self.remaining_capacity()
    }

    fn add(&mut self, listed: ListEntry<'_>, entry: Option<Entry>) {
        let (attr_ttl, entry_ttl, attr) = match entry {
            Some(entry) => (entry.attrs.ttl, entry.ttl, attr(&entry.attrs)),
            // A name without a node should have node id 0. But fuser sends one number as both inode and node id, and
            // libc skips inode 0. So the root's id is sent: the kernel makes no entry for that, nor for `.` and `..`,
            // and lists the name all the same.
            None => {
                let is_dots = Name::new(listed.name).is_err();
                let ino = if is_dots { listed.ino } else { NodeId::ROOT.0 };
                (Duration::ZERO, Duration::ZERO, bare_attr(ino, kind(listed.file_type)))
            }
        };
        let name = OsStr::from_bytes(listed.name);
        self.add_with_ttls(attr.ino, listed.next, name, &attr_ttl, &entry_ttl, &attr, GENERATION);
    }
}
