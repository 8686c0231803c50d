//! One method per FUSE request.

use std::cell::RefCell;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use fuser::*;
use rustix::fs::{self, OFlags, SeekFrom};

use super::convert::{self, GENERATION, file, slot};
use super::replies::{Adapter, Call};
use crate::contain::tree::NodeId;
use crate::fs::{BackingTicket, Cache, Changes, HandleId, LockRequest, Lookup, WriteMode};
use crate::refusals::Result;
use crate::sys::backing::{Lock, LockMode, NewMode};

thread_local! {
    static READ_BUFFER: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

fn ticket(id: std::io::Result<BackingId>) -> Option<BackingTicket> {
    id.ok().map(|id| Arc::new(id) as BackingTicket)
}

fn oflags(flags: i32) -> OFlags {
    OFlags::from_bits_retain(flags as u32)
}

impl Adapter {
    /// Makes of `reply` something that another thread can call, once the request itself has returned.
    fn answer_later<F>(&self, call: Call<'_>, reply: F) -> impl FnOnce(Result<()>) + Send + use<F>
    where
        F: FnOnce(Call<'_>, Result<()>) + Send,
    {
        let mirror = Arc::clone(&self.mirror);
        let Call { caller, operation, .. } = call;
        move |outcome| {
            let mirror = &mirror;
            reply(
                Call {
                    mirror,
                    caller,
                    operation,
                },
                outcome,
            );
        }
    }

    /// Replies to a lock request.
    fn lock(&self, call: Call<'_>, request: Result<LockRequest>, wait: Option<RequestId>, reply: ReplyEmpty) {
        let answer = self.answer_later(call, |call, outcome| call.empty(reply, outcome));
        match request {
            Ok(request) => call.mirror.set_lock(request, wait.map(|id| id.0), answer),
            Err(error) => answer(Err(error)),
        }
    }
}

fn lock_request(
    call: Call<'_>,
    fh: FileHandle,
    owner: Option<LockOwner>,
    lock: rustix::io::Result<Lock>,
) -> Result<LockRequest> {
    Ok(LockRequest {
        caller: call.caller,
        handle: HandleId(fh.0),
        owner: owner.map(|owner| owner.0),
        lock: lock?,
        is_for_one_side: false,
    })
}

impl Filesystem for Adapter {
    fn init(&mut self, _: &Request, config: &mut KernelConfig) -> std::io::Result<()> {
        self.agreed
            .get_or_init(|| super::init::negotiate(config, &self.offer, &self.mirror));
        Ok(())
    }

    fn interrupt(&self, _: &Request, id: RequestId) -> std::result::Result<(), Errno> {
        self.mirror.locks().interrupt(id.0);
        Ok(())
    }

    fn lookup(&self, req: &Request, parent: INodeNo, name: &OsStr, reply: ReplyEntry) {
        self.serve("lookup", req, |call| {
            match slot(parent, name).and_then(|slot| call.mirror.lookup(call.caller, slot)) {
                Ok(Lookup::Found(entry)) => call.entry(reply, Ok(entry)),
                Ok(Lookup::Missing(ttl)) => {
                    // Node id 0 means "no such name". Unlike `ENOENT`, it lets the kernel cache that.
                    reply.entry(&ttl, &convert::bare_attr(0, FileType::RegularFile), GENERATION)
                }
                Err(error) => reply.error(call.errno(error)),
            }
        });
    }

    fn forget(&self, req: &Request, ino: INodeNo, lookups: u64) {
        self.serve("forget", req, |call| {
            call.mirror.forget(std::iter::once((NodeId(ino.0), lookups)))
        });
    }

    fn batch_forget(&self, req: &Request, nodes: &[Forget]) {
        self.serve("forget", req, |call| {
            // Each call holds the tree's lock, so a long list is split to let other requests in.
            for nodes in nodes.chunks(256) {
                call.mirror
                    .forget(nodes.iter().map(|node| (NodeId(node.ino().0), node.nlookup())));
            }
        });
    }

    fn getattr(&self, req: &Request, ino: INodeNo, _: Option<FileHandle>, reply: ReplyAttr) {
        self.serve("getattr", req, |call| {
            call.attrs(reply, call.mirror.get_attrs(call.caller, NodeId(ino.0)))
        });
    }

    fn statx(&self, req: &Request, ino: INodeNo, _: Option<FileHandle>, _: u32, _: StatxMask, reply: ReplyStatx) {
        self.serve("statx", req, |call| {
            match call.mirror.get_attrs(call.caller, NodeId(ino.0)) {
                Ok(attrs) => reply.statx(
                    &attrs.ttl,
                    &StatxAttr {
                        btime: attrs.stat.btime.map(convert::time),
                        ..convert::attr(&attrs).into()
                    },
                ),
                Err(error) => reply.error(call.errno(error)),
            }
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
        let (times, handle) = (convert::timestamps(atime, mtime), fh.map(|fh| HandleId(fh.0)));
        let changes = Changes {
            mode,
            uid,
            gid,
            size,
            times,
            handle,
        };
        self.serve("setattr", req, |call| {
            call.attrs(reply, call.mirror.set_attrs(call.caller, NodeId(ino.0), changes))
        });
    }

    fn readlink(&self, req: &Request, ino: INodeNo, reply: ReplyData) {
        self.serve("readlink", req, |call| {
            match call.mirror.read_link(call.caller, NodeId(ino.0)) {
                Ok(text) => reply.data(&text),
                Err(error) => reply.error(call.errno(error)),
            }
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
        self.serve("mknod", req, |call| {
            let make = |slot| {
                call.mirror.make_node(
                    call.caller,
                    slot,
                    fs::FileType::from_raw_mode(mode),
                    NewMode::new(mode, umask),
                )
            };
            call.entry(reply, slot(parent, name).and_then(make));
        });
    }

    fn mkdir(&self, req: &Request, parent: INodeNo, name: &OsStr, mode: u32, umask: u32, _: Owner, reply: ReplyEntry) {
        self.serve("mkdir", req, |call| {
            let make = |slot| call.mirror.make_dir(call.caller, slot, NewMode::new(mode, umask));
            call.entry(reply, slot(parent, name).and_then(make));
        });
    }

    fn unlink(&self, req: &Request, parent: INodeNo, name: &OsStr, reply: ReplyEmpty) {
        self.serve("unlink", req, |call| {
            call.empty(
                reply,
                slot(parent, name).and_then(|slot| call.mirror.unlink(call.caller, slot)),
            )
        });
    }

    fn rmdir(&self, req: &Request, parent: INodeNo, name: &OsStr, reply: ReplyEmpty) {
        self.serve("rmdir", req, |call| {
            call.empty(
                reply,
                slot(parent, name).and_then(|slot| call.mirror.remove_dir(call.caller, slot)),
            )
        });
    }

    fn symlink(&self, req: &Request, parent: INodeNo, name: &OsStr, text: &Path, _: Owner, reply: ReplyEntry) {
        self.serve("symlink", req, |call| {
            let make = |slot| call.mirror.make_symlink(call.caller, slot, text.as_os_str().as_bytes());
            call.entry(reply, slot(parent, name).and_then(make));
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
        self.serve("rename", req, |call| {
            let flags = fs::RenameFlags::from_bits_retain(flags.bits());
            let rename = |from| {
                call.mirror
                    .rename(call.caller, from, slot(new_parent, new_name)?, flags)
            };
            call.empty(reply, slot(parent, name).and_then(rename));
        });
    }

    fn link(&self, req: &Request, ino: INodeNo, parent: INodeNo, name: &OsStr, reply: ReplyEntry) {
        self.serve("link", req, |call| {
            call.entry(
                reply,
                slot(parent, name).and_then(|slot| call.mirror.link(call.caller, NodeId(ino.0), slot)),
            );
        });
    }

    fn open(&self, req: &Request, ino: INodeNo, flags: OpenFlags, _: bool, reply: ReplyOpen) {
        self.serve("open", req, |call| {
            if call.mirror.features().no_open {
                // The kernel takes this for success, and sends no `OPEN` again.
                return reply.error(Errno::ENOSYS);
            }
            let opened = match call.mirror.open(call.caller, NodeId(ino.0), oflags(flags.0), &|fd| {
                ticket(reply.open_backing(fd))
            }) {
                Ok(opened) => opened,
                Err(error) => return reply.error(call.errno(error)),
            };
            let (handle, flags) = (FileHandle(opened.handle.0), convert::open_flags(&opened));
            match convert::backing_id(&opened) {
                Some(id) => reply.opened_passthrough(handle, flags, id),
                None => reply.opened(handle, flags),
            }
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
        self.serve("create", req, |call| {
            let created = slot(parent, name).and_then(|slot| {
                call.mirror
                    .create(call.caller, slot, NewMode::new(mode, umask), oflags(flags), &|fd| {
                        ticket(reply.open_backing(fd))
                    })
            });
            call.created(reply, created);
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
        self.serve("tmpfile", req, |call| {
            let (parent, mode) = (NodeId(parent.0), NewMode::new(mode, umask));
            let created = call
                .mirror
                .create_unnamed(call.caller, parent, mode, oflags(flags), &|fd| {
                    ticket(reply.open_backing(fd))
                });
            call.created(reply, created);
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
        let (file, size) = (file(ino, fh), size as usize);
        self.serve("read", req, |call| {
            if fills_pages && call.mirror.has_wal_header_at(file, offset, size) {
                return call.mirror.read_wal_header(file.node, size, |read| match read {
                    Ok(data) => reply.data(data),
                    Err(error) => reply.error(Errno::from_i32(error.errno().raw_os_error())),
                });
            }
            READ_BUFFER.with_borrow_mut(|buffer| {
                buffer.resize(buffer.len().max(size), 0);
                let read = match fills_pages {
                    true => call.mirror.read_pages(call.caller, file, offset, &mut buffer[..size]),
                    false => call.mirror.read(call.caller, file, offset, &mut buffer[..size]),
                };
                match read {
                    Ok(count) => reply.data(&buffer[..count]),
                    Err(error) => reply.error(call.errno(error)),
                }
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
        self.serve("write", req, |call| {
            match call.mirror.write(call.caller, file(ino, fh), offset, data, mode) {
                // Dropping a page waits for its own write-back, so that answer cannot wait for the drop.
                Ok(count) if is_write_back => reply.written(count as u32),
                Ok(count) => call
                    .mirror
                    .once_visible(file(ino, fh), offset, move || reply.written(count as u32)),
                Err(error) => reply.error(call.errno(error)),
            }
        });
    }

    fn flush(&self, req: &Request, ino: INodeNo, _: FileHandle, owner: LockOwner, reply: ReplyEmpty) {
        self.serve("flush", req, |call| {
            if call.mirror.features().no_open {
                return reply.error(Errno::ENOSYS);
            }
            let answer = self.answer_later(call, |call, outcome| call.empty(reply, outcome));
            call.mirror.flush(NodeId(ino.0), owner.0, answer);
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
        self.serve_lazily("release", req, |call| {
            let released = call.mirror.release(call.caller, HandleId(fh.0));
            Box::new(move || {
                drop(released);
                reply.ok();
            })
        });
    }

    fn fsync(&self, req: &Request, ino: INodeNo, fh: FileHandle, only_data: bool, reply: ReplyEmpty) {
        self.serve_slowly("fsync", req, |call| {
            call.empty(reply, call.mirror.sync(call.caller, file(ino, fh), only_data))
        });
    }

    fn opendir(&self, req: &Request, _: INodeNo, _: OpenFlags, reply: ReplyOpen) {
        // A directory needs no handle, since each listing request names its node. After `ENOSYS` the kernel stops
        // asking.
        self.serve("opendir", req, |call| match call.mirror.settings().cache {
            _ if call.mirror.features().no_opendir => reply.error(Errno::ENOSYS),
            Cache::None => reply.opened(FileHandle(0), FopenFlags::empty()),
            _ => reply.opened(
                FileHandle(0),
                FopenFlags::FOPEN_CACHE_DIR | FopenFlags::FOPEN_KEEP_CACHE,
            ),
        });
    }

    fn readdir(&self, req: &Request, ino: INodeNo, _: FileHandle, offset: u64, mut reply: ReplyDirectory) {
        self.serve("readdir", req, |call| {
            match call.mirror.read_dir(call.caller, NodeId(ino.0), offset, &mut reply) {
                Ok(()) => reply.ok(),
                Err(error) => reply.error(call.errno(error)),
            }
        });
    }

    fn readdirplus(&self, req: &Request, ino: INodeNo, _: FileHandle, offset: u64, mut reply: ReplyDirectoryPlus) {
        self.serve("readdir", req, |call| {
            match call.mirror.read_dir(call.caller, NodeId(ino.0), offset, &mut reply) {
                Ok(()) => reply.ok(),
                Err(error) => reply.error(call.errno(error)),
            }
        });
    }

    fn releasedir(&self, req: &Request, _: INodeNo, _: FileHandle, _: OpenFlags, reply: ReplyEmpty) {
        self.serve("releasedir", req, |_| reply.ok());
    }

    fn fsyncdir(&self, req: &Request, ino: INodeNo, _: FileHandle, _: bool, reply: ReplyEmpty) {
        self.serve_slowly("fsyncdir", req, |call| {
            call.empty(reply, call.mirror.sync_dir(call.caller, NodeId(ino.0)))
        });
    }

    fn statfs(&self, req: &Request, _: INodeNo, reply: ReplyStatfs) {
        self.serve("statfs", req, |call| match call.mirror.statfs(call.caller) {
            Ok(fs) => reply.statfs(
                fs.f_blocks,
                fs.f_bfree,
                fs.f_bavail,
                fs.f_files,
                fs.f_ffree,
                fs.f_bsize as u32,
                fs.f_namemax as u32,
                fs.f_frsize as u32,
            ),
            Err(error) => reply.error(call.errno(error)),
        });
    }

    fn setxattr(&self, req: &Request, ino: INodeNo, name: &OsStr, value: &[u8], flags: i32, _: u32, reply: ReplyEmpty) {
        let flags = fs::XattrFlags::from_bits_truncate(flags as u32);
        self.serve("setxattr", req, |call| {
            call.empty(
                reply,
                call.mirror.set_xattr(call.caller, NodeId(ino.0), name, value, flags),
            )
        });
    }

    fn getxattr(&self, req: &Request, ino: INodeNo, name: &OsStr, size: u32, reply: ReplyXattr) {
        self.serve("getxattr", req, |call| {
            let mut value = vec![0; size as usize];
            match call.mirror.get_xattr(call.caller, NodeId(ino.0), name, &mut value) {
                Ok(length) if size == 0 => reply.size(length as u32),
                Ok(length) => reply.data(&value[..length]),
                Err(error) => reply.error(call.errno(error)),
            }
        });
    }

    fn listxattr(&self, req: &Request, ino: INodeNo, size: u32, reply: ReplyXattr) {
        self.serve("listxattr", req, |call| {
            match call.mirror.list_xattrs(call.caller, NodeId(ino.0)) {
                Ok(list) if size == 0 => reply.size(list.len() as u32),
                Ok(list) if list.len() > size as usize => reply.error(Errno::ERANGE),
                Ok(list) => reply.data(&list),
                Err(error) => reply.error(call.errno(error)),
            }
        });
    }

    fn removexattr(&self, req: &Request, ino: INodeNo, name: &OsStr, reply: ReplyEmpty) {
        self.serve("removexattr", req, |call| {
            call.empty(reply, call.mirror.remove_xattr(call.caller, NodeId(ino.0), name))
        });
    }

    fn access(&self, req: &Request, ino: INodeNo, mask: AccessFlags, reply: ReplyEmpty) {
        let access = fs::Access::from_bits_truncate(mask.bits() as _);
        self.serve("access", req, |call| {
            call.empty(reply, call.mirror.access(call.caller, NodeId(ino.0), access))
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
        self.serve("getlk", req, |call| {
            let request = lock_request(call, fh, Some(owner), Lock::new(mode, start, end, pid));
            match request.and_then(|request| call.mirror.locks().test_lock(&request)) {
                Ok(Some(lock)) => reply.locked(lock.range.start, lock.range.end - 1, lock.mode as i32, lock.pid),
                Ok(None) => reply.locked(0, 0, LockMode::Unlock as i32, 0),
                Err(error) => reply.error(call.errno(error)),
            }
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
        self.serve_interruptibly("setlk", req, |call| {
            let request = lock_request(call, fh, Some(owner), Lock::new(mode, start, end, pid));
            self.lock(call, request, sleep.then(|| req.request_id()), reply);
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
        self.serve_interruptibly("flock", req, |call| {
            self.lock(
                call,
                lock_request(call, fh, None, Lock::new(mode, 0, 0, pid)),
                sleep.then(|| req.request_id()),
                reply,
            );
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
        self.serve("ioctl", req, |_| reply.error(Errno::ENOTTY));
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
        self.serve("poll", req, |_| reply.error(Errno::ENOSYS));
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
        self.serve("fallocate", req, |call| {
            call.empty(
                reply,
                call.mirror.allocate(call.caller, file(ino, fh), mode, offset, length),
            )
        });
    }

    fn lseek(&self, req: &Request, ino: INodeNo, fh: FileHandle, offset: i64, whence: i32, reply: ReplyLseek) {
        let from = if whence == libc::SEEK_DATA {
            SeekFrom::Data(offset as u64)
        } else {
            SeekFrom::Hole(offset as u64)
        };
        self.serve("lseek", req, |call| {
            match call.mirror.seek(call.caller, file(ino, fh), from) {
                Ok(offset) => reply.offset(offset as i64),
                Err(error) => reply.error(call.errno(error)),
            }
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
        let (from, to) = ((file(from, from_fh), from_offset), (file(to, to_fh), to_offset));
        self.serve("copy_file_range", req, |call| {
            call.written(reply, call.mirror.copy_range(call.caller, from, to, length))
        });
    }
}
