//! One method per FUSE request.

use std::cell::RefCell;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::SystemTime;

use fuser::*;
use rustix::fs::{self, OFlags, SeekFrom};

use super::adapter::Adapter;
use super::convert::{self, file, slot, ticket};
use super::replies as send;
use crate::contain::door::{Change, Remove};
use crate::contain::tree::NodeId;
use crate::fs::hooks::After;
use crate::fs::locks::LockRequest;
use crate::fs::open::HandleId;
use crate::fs::ops::{Changes, Passthrough, WriteMode};
use crate::fs::{Cache, Mirror};
use crate::sys::backing::{Caller, Lock, NewMode};

thread_local! {
    static READ_BUFFER: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

fn oflags(flags: i32) -> OFlags {
    OFlags::from_bits_retain(flags as u32)
}

/// `waiting` is the kernel's request, if the caller wants to wait for the lock.
fn lock_request(
    caller: Caller,
    fh: FileHandle,
    owner: Option<LockOwner>,
    lock: Lock,
    waiting: Option<&Request>,
) -> LockRequest {
    LockRequest {
        caller,
        handle: HandleId(fh.0),
        owner: owner.map(|owner| owner.0),
        lock,
        wait: waiting.map(|request| request.request_id().0),
        opens_lmdb: false,
    }
}

impl Filesystem for Adapter {
    fn init(&mut self, _: &Request, config: &mut KernelConfig) -> std::io::Result<()> {
        self.agreed
            .get_or_init(|| super::init::negotiate(config, &self.offer, &self.mirror));
        Ok(())
    }

    fn interrupt(&self, _: &Request, id: RequestId) -> Result<(), Errno> {
        self.mirror.locks.table.interrupt(id.0);
        Ok(())
    }

    fn lookup(&self, req: &Request, parent: INodeNo, name: &OsStr, reply: ReplyEntry) {
        self.answer("lookup", req, reply, send::lookup, |mirror, caller| {
            mirror.lookup(caller, slot(parent, name)?)
        });
    }

    fn forget(&self, req: &Request, ino: INodeNo, lookups: u64) {
        self.serve("forget", req, |mirror, _| {
            mirror.forget(std::iter::once((NodeId(ino.0), lookups)))
        });
    }

    fn batch_forget(&self, req: &Request, nodes: &[Forget]) {
        self.serve("forget", req, |mirror, _| {
            // Each call holds the tree's lock, so a long list is split to let other requests in.
            for nodes in nodes.chunks(256) {
                mirror.forget(nodes.iter().map(|node| (NodeId(node.ino().0), node.nlookup())));
            }
        });
    }

    fn getattr(&self, req: &Request, ino: INodeNo, _: Option<FileHandle>, reply: ReplyAttr) {
        self.answer("getattr", req, reply, send::attrs, |mirror, caller| {
            mirror.get_attrs(caller, NodeId(ino.0))
        });
    }

    fn statx(&self, req: &Request, ino: INodeNo, _: Option<FileHandle>, _: u32, _: StatxMask, reply: ReplyStatx) {
        self.answer("statx", req, reply, send::statx, |mirror, caller| {
            mirror.get_attrs(caller, NodeId(ino.0))
        });
    }

    fn setattr(
        &self,
        req: &Request,
        ino: INodeNo,
        mode: Option<u32>,
        uid: Option<u32>,
        gid: Option<u32>,
        size: Option<u64>,
        atime: Option<TimeOrNow>,
        mtime: Option<TimeOrNow>,
        _: Option<SystemTime>,
        fh: Option<FileHandle>,
        _: Option<SystemTime>,
        _: Option<SystemTime>,
        _: Option<SystemTime>,
        _: Option<BsdFileFlags>,
        _: bool,
        reply: ReplyAttr,
    ) {
        let changes = Changes {
            mode,
            uid,
            gid,
            size,
            times: convert::timestamps(atime, mtime),
            handle: fh.map(|fh| HandleId(fh.0)),
        };
        self.answer("setattr", req, reply, send::attrs, |mirror, caller| {
            mirror.set_attrs(caller, NodeId(ino.0), changes)
        });
    }

    fn readlink(&self, req: &Request, ino: INodeNo, reply: ReplyData) {
        self.answer("readlink", req, reply, send::data, |mirror, caller| {
            mirror.read_link(caller, NodeId(ino.0))
        });
    }

    fn mknod(
        &self,
        req: &Request,
        parent: INodeNo,
        name: &OsStr,
        mode: u32,
        umask: u32,
        _: u32,
        _: Owner,
        reply: ReplyEntry,
    ) {
        let file_type = fs::FileType::from_raw_mode(mode);
        self.answer("mknod", req, reply, send::entry, |mirror, caller| {
            mirror.make(caller, slot(parent, name)?, file_type, NewMode::new(mode, umask))
        });
    }

    fn mkdir(&self, req: &Request, parent: INodeNo, name: &OsStr, mode: u32, umask: u32, _: Owner, reply: ReplyEntry) {
        let mode = NewMode::new(mode, umask);
        self.answer("mkdir", req, reply, send::entry, |mirror, caller| {
            mirror.make(caller, slot(parent, name)?, fs::FileType::Directory, mode)
        });
    }

    fn unlink(&self, req: &Request, parent: INodeNo, name: &OsStr, reply: ReplyEmpty) {
        self.answer("unlink", req, reply, send::ok, |mirror, caller| {
            mirror.remove(caller, Remove::File(slot(parent, name)?))
        });
    }

    fn rmdir(&self, req: &Request, parent: INodeNo, name: &OsStr, reply: ReplyEmpty) {
        self.answer("rmdir", req, reply, send::ok, |mirror, caller| {
            mirror.remove(caller, Remove::Dir(slot(parent, name)?))
        });
    }

    fn symlink(&self, req: &Request, parent: INodeNo, name: &OsStr, text: &Path, _: Owner, reply: ReplyEntry) {
        self.answer("symlink", req, reply, send::entry, |mirror, caller| {
            mirror.make_symlink(caller, slot(parent, name)?, text.as_os_str().as_bytes())
        });
    }

    fn rename(
        &self,
        req: &Request,
        parent: INodeNo,
        name: &OsStr,
        new_parent: INodeNo,
        new_name: &OsStr,
        flags: RenameFlags,
        _: Option<Owner>,
        reply: ReplyEmpty,
    ) {
        let flags = fs::RenameFlags::from_bits_retain(flags.bits());
        self.answer("rename", req, reply, send::ok, |mirror, caller| {
            mirror.rename(caller, slot(parent, name)?, slot(new_parent, new_name)?, flags)
        });
    }

    fn link(&self, req: &Request, ino: INodeNo, parent: INodeNo, name: &OsStr, reply: ReplyEntry) {
        self.answer("link", req, reply, send::entry, |mirror, caller| {
            mirror.link(caller, NodeId(ino.0), slot(parent, name)?)
        });
    }

    fn open(&self, req: &Request, ino: INodeNo, flags: OpenFlags, _: bool, reply: ReplyOpen) {
        self.serve("open", req, |mirror, call| {
            if mirror.mount.features().no_open {
                // The kernel takes this for success, and sends no `OPEN` again.
                return reply.error(Errno::ENOSYS);
            }
            let register: Passthrough<'_> = &|fd| ticket(reply.open_backing(fd));
            let opened = mirror.open(call.caller, NodeId(ino.0), oflags(flags.0), register);
            call.reply(mirror, reply, send::opened, opened);
        });
    }

    fn create(
        &self,
        req: &Request,
        parent: INodeNo,
        name: &OsStr,
        mode: u32,
        umask: u32,
        flags: i32,
        _: bool,
        _: Owner,
        reply: ReplyCreate,
    ) {
        let mode = NewMode::new(mode, umask);
        self.serve("create", req, |mirror, call| {
            let register: Passthrough<'_> = &|fd| ticket(reply.open_backing(fd));
            let create = |slot| mirror.create(call.caller, slot, mode, oflags(flags), register);
            let created = slot(parent, name).and_then(create);
            call.reply(mirror, reply, send::created, created);
        });
    }

    fn tmpfile(
        &self,
        req: &Request,
        parent: INodeNo,
        mode: u32,
        umask: u32,
        flags: i32,
        _: bool,
        _: Owner,
        reply: ReplyCreate,
    ) {
        let mode = NewMode::new(mode, umask);
        self.serve("tmpfile", req, |mirror, call| {
            let register: Passthrough<'_> = &|fd| ticket(reply.open_backing(fd));
            let created = mirror.create_unnamed(call.caller, NodeId(parent.0), mode, oflags(flags), register);
            call.reply(mirror, reply, send::created, created);
        });
    }

    fn read(
        &self,
        req: &Request,
        ino: INodeNo,
        fh: FileHandle,
        offset: u64,
        size: u32,
        _: OpenFlags,
        owner: Option<LockOwner>,
        reply: ReplyData,
    ) {
        // Only a read that goes around the page cache names its process.
        let fills_pages = owner.is_none();
        let size = size as usize;
        self.serve("read", req, |mirror, call| {
            if fills_pages && mirror.pages.wal_header_at(NodeId(ino.0), offset, size).is_some() {
                return mirror.pages.read_wal_header(NodeId(ino.0), size, |read| match read {
                    Ok(data) => reply.data(data),
                    Err(errno) => reply.error(Errno::from_i32(errno.raw_os_error())),
                });
            }
            READ_BUFFER.with_borrow_mut(|buffer| {
                buffer.resize(buffer.len().max(size), 0);
                let read = if fills_pages { Mirror::read_pages } else { Mirror::read };
                let count = read(mirror, call.caller, file(ino, fh), offset, &mut buffer[..size]);
                call.reply(mirror, reply, send::data, count.map(|count| &buffer[..count]));
            });
        });
    }

    fn write(
        &self,
        req: &Request,
        ino: INodeNo,
        fh: FileHandle,
        offset: u64,
        data: &[u8],
        how: WriteFlags,
        flags: OpenFlags,
        _: Option<LockOwner>,
        reply: ReplyWrite,
    ) {
        // A page that is written back from the cache belongs at its own offset, whatever the handle's flags are.
        let is_write_back = how.contains(WriteFlags::FUSE_WRITE_CACHE);
        let mode = WriteMode {
            append: flags.0 & libc::O_APPEND != 0 && !is_write_back,
            is_write_back,
            clear_setid: how.contains(WriteFlags::FUSE_WRITE_KILL_SUIDGID),
        };
        self.serve("write", req, |mirror, call| {
            match mirror.write(call.caller, file(ino, fh), offset, data, mode) {
                // Dropping a page waits for its own write-back, so the answer to that cannot wait for the drop.
                Ok(count) if !is_write_back => {
                    mirror.once_visible(file(ino, fh), offset, move || send::written(reply, count))
                }
                written => call.reply(mirror, reply, send::written, written),
            }
        });
    }

    fn flush(&self, req: &Request, ino: INodeNo, _: FileHandle, owner: LockOwner, reply: ReplyEmpty) {
        self.serve("flush", req, |mirror, call| {
            if mirror.mount.features().no_open {
                return reply.error(Errno::ENOSYS);
            }
            let answer = self.answer_later(call, reply);
            // This is the last request that `close` waits for, so the host must have the file before it is answered.
            if let Err(error) = mirror.land_copy(NodeId(ino.0), After::Change) {
                return mirror.locks.flush(NodeId(ino.0), owner.0, |_| answer(Err(error)));
            }
            mirror.locks.flush(NodeId(ino.0), owner.0, answer);
        });
    }

    fn release(
        &self,
        req: &Request,
        _: INodeNo,
        fh: FileHandle,
        _: OpenFlags,
        _: Option<LockOwner>,
        _: bool,
        reply: ReplyEmpty,
    ) {
        let released = self.run("release", req, |call| self.mirror.release(call.caller, HandleId(fh.0)));
        // No caller waits for this, so the file may be closed after the next request has been answered.
        self.workers.leave_with(Box::new(move || {
            drop(released);
            reply.ok();
        }));
    }

    fn fsync(&self, req: &Request, ino: INodeNo, fh: FileHandle, only_data: bool, reply: ReplyEmpty) {
        self.answer("fsync", req, reply, send::ok, |mirror, caller| {
            self.expect_to_wait();
            mirror.sync(caller, file(ino, fh), only_data)
        });
    }

    fn opendir(&self, req: &Request, _: INodeNo, _: OpenFlags, reply: ReplyOpen) {
        // A directory needs no handle, since each listing request names its node. After `ENOSYS` the kernel stops asking.
        let cached = FopenFlags::FOPEN_CACHE_DIR | FopenFlags::FOPEN_KEEP_CACHE;
        self.serve("opendir", req, |mirror, _| match mirror.settings().cache {
            _ if mirror.mount.features().no_opendir => reply.error(Errno::ENOSYS),
            Cache::None => reply.opened(FileHandle(0), FopenFlags::empty()),
            _ => reply.opened(FileHandle(0), cached),
        });
    }

    fn readdir(&self, req: &Request, ino: INodeNo, _: FileHandle, offset: u64, mut reply: ReplyDirectory) {
        self.serve("readdir", req, |mirror, call| {
            let listed = mirror.read_dir(call.caller, NodeId(ino.0), offset, &mut reply);
            call.reply(mirror, reply, |reply, ()| reply.ok(), listed);
        });
    }

    fn readdirplus(&self, req: &Request, ino: INodeNo, _: FileHandle, offset: u64, mut reply: ReplyDirectoryPlus) {
        self.serve("readdir", req, |mirror, call| {
            let listed = mirror.read_dir(call.caller, NodeId(ino.0), offset, &mut reply);
            call.reply(mirror, reply, |reply, ()| reply.ok(), listed);
        });
    }

    fn releasedir(&self, req: &Request, _: INodeNo, _: FileHandle, _: OpenFlags, reply: ReplyEmpty) {
        self.serve("releasedir", req, |_, _| reply.ok());
    }

    fn fsyncdir(&self, req: &Request, ino: INodeNo, _: FileHandle, _: bool, reply: ReplyEmpty) {
        self.answer("fsyncdir", req, reply, send::ok, |mirror, caller| {
            self.expect_to_wait();
            mirror.sync_dir(caller, NodeId(ino.0))
        });
    }

    fn statfs(&self, req: &Request, _: INodeNo, reply: ReplyStatfs) {
        self.answer("statfs", req, reply, send::statfs, Mirror::statfs);
    }

    fn setxattr(&self, req: &Request, ino: INodeNo, name: &OsStr, value: &[u8], flags: i32, _: u32, reply: ReplyEmpty) {
        let flags = fs::XattrFlags::from_bits_truncate(flags as u32);
        self.answer("setxattr", req, reply, send::ok, |mirror, caller| {
            mirror.change_xattr(caller, NodeId(ino.0), Change::SetXattr(name, value, flags))
        });
    }

    fn getxattr(&self, req: &Request, ino: INodeNo, name: &OsStr, size: u32, reply: ReplyXattr) {
        self.serve("getxattr", req, |mirror, call| {
            let mut value = vec![0; size as usize];
            let length = mirror.get_xattr(call.caller, NodeId(ino.0), name, &mut value);
            let send = |reply: ReplyXattr, length| match size {
                0 => reply.size(length as u32),
                _ => reply.data(&value[..length]),
            };
            call.reply(mirror, reply, send, length);
        });
    }

    fn listxattr(&self, req: &Request, ino: INodeNo, size: u32, reply: ReplyXattr) {
        let send = |reply: ReplyXattr, list: Vec<u8>| match size {
            0 => reply.size(list.len() as u32),
            _ if list.len() > size as usize => reply.error(Errno::ERANGE),
            _ => reply.data(&list),
        };
        self.answer("listxattr", req, reply, send, |mirror, caller| {
            mirror.list_xattrs(caller, NodeId(ino.0))
        });
    }

    fn removexattr(&self, req: &Request, ino: INodeNo, name: &OsStr, reply: ReplyEmpty) {
        self.answer("removexattr", req, reply, send::ok, |mirror, caller| {
            mirror.change_xattr(caller, NodeId(ino.0), Change::RemoveXattr(name))
        });
    }

    fn access(&self, req: &Request, ino: INodeNo, mask: AccessFlags, reply: ReplyEmpty) {
        let access = fs::Access::from_bits_truncate(mask.bits() as _);
        self.answer("access", req, reply, send::ok, |mirror, caller| {
            mirror.access(caller, NodeId(ino.0), access)
        });
    }

    fn getlk(
        &self,
        req: &Request,
        _: INodeNo,
        fh: FileHandle,
        owner: LockOwner,
        start: u64,
        end: u64,
        mode: i32,
        pid: u32,
        reply: ReplyLock,
    ) {
        self.answer("getlk", req, reply, send::lock, |mirror, caller| {
            let request = lock_request(caller, fh, Some(owner), Lock::new(mode, start, end, pid)?, None);
            mirror.locks.table.test(&request)
        });
    }

    fn setlk(
        &self,
        req: &Request,
        _: INodeNo,
        fh: FileHandle,
        owner: LockOwner,
        start: u64,
        end: u64,
        mode: i32,
        pid: u32,
        sleep: bool,
        reply: ReplyEmpty,
    ) {
        self.serve_lock("setlk", req, reply, |caller| {
            let lock = Lock::new(mode, start, end, pid)?;
            Ok(lock_request(caller, fh, Some(owner), lock, sleep.then_some(req)))
        });
    }

    fn flock(
        &self,
        req: &Request,
        _: INodeNo,
        fh: FileHandle,
        _: LockOwner,
        mode: i32,
        pid: u32,
        sleep: bool,
        reply: ReplyEmpty,
    ) {
        self.serve_lock("flock", req, reply, |caller| {
            let lock = Lock::new(mode, 0, 0, pid)?;
            Ok(lock_request(caller, fh, None, lock, sleep.then_some(req)))
        });
    }

    fn ioctl(
        &self,
        req: &Request,
        _: INodeNo,
        _: FileHandle,
        _: IoctlFlags,
        _: u32,
        _: &[u8],
        _: u32,
        reply: ReplyIoctl,
    ) {
        self.serve("ioctl", req, |_, _| reply.error(Errno::ENOTTY));
    }

    fn poll(
        &self,
        req: &Request,
        _: INodeNo,
        _: FileHandle,
        _: PollNotifier,
        _: PollEvents,
        _: PollFlags,
        reply: ReplyPoll,
    ) {
        // The kernel then treats every file as always ready, as a local disk does.
        self.serve("poll", req, |_, _| reply.error(Errno::ENOSYS));
    }

    fn fallocate(
        &self,
        req: &Request,
        ino: INodeNo,
        fh: FileHandle,
        offset: u64,
        length: u64,
        mode: i32,
        reply: ReplyEmpty,
    ) {
        let mode = fs::FallocateFlags::from_bits_retain(mode as u32);
        self.answer("fallocate", req, reply, send::ok, |mirror, caller| {
            mirror.allocate(caller, file(ino, fh), mode, offset, length)
        });
    }

    fn lseek(&self, req: &Request, ino: INodeNo, fh: FileHandle, offset: i64, whence: i32, reply: ReplyLseek) {
        let from = match whence {
            libc::SEEK_DATA => SeekFrom::Data(offset as u64),
            _ => SeekFrom::Hole(offset as u64),
        };
        self.answer("lseek", req, reply, send::offset, |mirror, caller| {
            mirror.seek(caller, file(ino, fh), from)
        });
    }

    fn copy_file_range(
        &self,
        req: &Request,
        from: INodeNo,
        from_fh: FileHandle,
        from_offset: u64,
        to: INodeNo,
        to_fh: FileHandle,
        to_offset: u64,
        length: u64,
        _: CopyFileRangeFlags,
        reply: ReplyWrite,
    ) {
        let from = (file(from, from_fh), from_offset);
        let to = (file(to, to_fh), to_offset);
        self.answer("copy_file_range", req, reply, send::written, |mirror, caller| {
            mirror.copy_range(caller, from, to, length)
        });
    }
}
