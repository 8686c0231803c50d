//! The forms of reply: one function for each kind of result.

use fuser::*;
use rustix::fs::StatVfs;

use super::convert::{self, GENERATION};
use crate::fs::cache::{Attrs, Entry, Lookup};
use crate::fs::ops::Opened;
use crate::sys::backing::{Lock, LockMode};

/// Each of fuser's replies can carry an error, but they share no trait for that.
pub trait Reply {
    fn fail(self, errno: Errno);
}

macro_rules! can_fail {
    ($($reply:ty),*) => {
        $(impl Reply for $reply {
            fn fail(self, errno: Errno) {
                self.error(errno);
            }
        })*
    };
}

can_fail!(ReplyEmpty, ReplyData, ReplyEntry, ReplyAttr, ReplyStatx, ReplyStatfs);
can_fail!(ReplyOpen, ReplyCreate, ReplyWrite, ReplyLseek, ReplyLock, ReplyXattr);
can_fail!(ReplyDirectory, ReplyDirectoryPlus);

pub fn ok(reply: ReplyEmpty, (): ()) {
    reply.ok();
}

pub fn data(reply: ReplyData, data: impl AsRef<[u8]>) {
    reply.data(data.as_ref());
}

pub fn written(reply: ReplyWrite, count: usize) {
    reply.written(count as u32);
}

pub fn offset(reply: ReplyLseek, offset: u64) {
    reply.offset(offset as i64);
}

pub fn entry(reply: ReplyEntry, Entry { attrs, ttl }: Entry) {
    reply.entry_with_ttls(&attrs.ttl, &ttl, &convert::attr(&attrs), GENERATION);
}

pub fn lookup(reply: ReplyEntry, lookup: Lookup) {
    match lookup {
        Lookup::Found(found) => entry(reply, found),
        // Node id 0 means "no such name". Unlike `ENOENT`, it lets the kernel cache that.
        Lookup::Missing(ttl) => reply.entry(&ttl, &convert::bare_attr(0, FileType::RegularFile), GENERATION),
    }
}

pub fn attrs(reply: ReplyAttr, attrs: Attrs) {
    reply.attr(&attrs.ttl, &convert::attr(&attrs));
}

pub fn statx(reply: ReplyStatx, attrs: Attrs) {
    let mut statx = StatxAttr::from(convert::attr(&attrs));
    statx.btime = attrs.stat.btime.map(convert::time);
    reply.statx(&attrs.ttl, &statx);
}

pub fn statfs(reply: ReplyStatfs, fs: StatVfs) {
    reply.statfs(
        fs.f_blocks,
        fs.f_bfree,
        fs.f_bavail,
        fs.f_files,
        fs.f_ffree,
        fs.f_bsize as u32,
        fs.f_namemax as u32,
        fs.f_frsize as u32,
    );
}

pub fn opened(reply: ReplyOpen, opened: Opened) {
    let handle = FileHandle(opened.handle.0);
    let flags = convert::open_flags(&opened);
    match convert::backing_id(&opened) {
        Some(id) => reply.opened_passthrough(handle, flags, id),
        None => reply.opened(handle, flags),
    }
}

pub fn created(reply: ReplyCreate, (entry, opened): (Entry, Opened)) {
    let attr = convert::attr(&entry.attrs);
    let handle = FileHandle(opened.handle.0);
    let flags = convert::open_flags(&opened);
    match convert::backing_id(&opened) {
        Some(id) => reply.created_passthrough(&entry.ttl, &attr, GENERATION, handle, flags, id),
        None => reply.created(&entry.ttl, &attr, GENERATION, handle, flags),
    }
}

/// `conflict` is the lock that stands in the way, if any.
pub fn lock(reply: ReplyLock, conflict: Option<Lock>) {
    match conflict {
        Some(lock) => reply.locked(lock.range.start, lock.range.end - 1, lock.mode as i32, lock.pid),
        None => reply.locked(0, 0, LockMode::Unlock as i32, 0),
    }
}
