//! Opening and closing files, and choosing how the kernel does I/O on them.

use std::os::fd::{AsFd, BorrowedFd};

use rustix::fs::OFlags;
use rustix::io::Errno;

use super::target::Via;
use crate::contain::door::{AfterClose, Close, Open, OpenFile, writes};
use crate::contain::tree::NodeId;
use crate::fs::cache::Pages;
use crate::fs::open::{Handle, Permit, Serving};
use crate::fs::{BackingTicket, HandleId, Mirror};
use crate::refusals::{Error, Reason, Result};
use crate::sys::backing::{Caller, Stat, read_at};
use crate::sys::path::RelPath;

/// Smaller files are faster to read from the mount's own page cache.
const PASSTHROUGH_FROM: u64 = 256 * 1024;
/// Up to this size, a file's content goes to the kernel with its first open.
const PREFETCH_UP_TO: u64 = 64 * 1024;

/// Registers a file with the kernel for passthrough, if it can.
pub type Passthrough<'a> = &'a dyn Fn(BorrowedFd<'_>) -> Option<BackingTicket>;

/// The answer to an open.
pub struct Opened {
    pub handle: HandleId,
    pub io: Io,
    /// Whether the kernel must report each `close`, for the sake of POSIX locks or of mapped pages.
    pub flush: bool,
}

/// A file that no request can reach any more. Dropping this closes it.
pub struct Released {
    _file: OpenFile,
    _serving: Serving,
    /// It comes last, so that it is dropped once the file is closed.
    _held: Option<Box<dyn AfterClose>>,
}

/// How the kernel does I/O on one open file.
pub enum Io {
    /// Through the page cache, whose present content is kept or dropped.
    Cached { keep: bool },
    /// Every read and write comes to the daemon.
    Direct,
    /// There will be none. The open neither drops the cached pages, nor decides how other opens are served.
    Unused,
    /// The kernel reads and writes the backing file itself.
    Passthrough(BackingTicket),
    /// Reads and writes come to the daemon, and a mapping is of the backing file.
    DirectBesidePassthrough(BackingTicket),
}

impl Opened {
    /// Each read and write will name only the node.
    pub(super) const WITHOUT_HANDLE: Self = Self {
        handle: HandleId::NONE,
        io: Io::Cached { keep: false },
        flush: false,
    };

    const FOR_SHOW: Self = Self {
        io: Io::Unused,
        ..Self::WITHOUT_HANDLE
    };
}

impl Mirror {
    pub fn open(&self, caller: Caller, id: NodeId, flags: OFlags, passthrough: Passthrough<'_>) -> Result<Opened> {
        if caller.is_replayer {
            return Ok(Opened::FOR_SHOW);
        }
        // The kernel refuses this too, but for a reader only after this request has emptied the program.
        if flags & (OFlags::RWMODE | OFlags::TRUNC) == OFlags::TRUNC && self.handles.is_executed(id) {
            return Err(Errno::TXTBSY.into());
        }
        let permit = self.permit(caller, || self.path_of(id))?;
        let intent = Open::New {
            flags,
            fast: self.features().open_regular,
        };
        let opening = self.on_node(caller, id, Via::CurrentName, |target| {
            self.access.authorize(caller, target, intent)
        })?;
        let (file, stat, lost_privileges) = opening.open()?;
        // The open has taken setuid bits or capabilities off the file, and the kernel still has the old attributes.
        if lost_privileges {
            self.kernel.notify(|kernel| kernel.drop_attrs(id));
        }
        self.retries.finish(caller);

        // Nobody else gets the file open, and so can touch its pages, until they are in order.
        let turn = self.handles.opening(id);
        // A file's first open decides for all, and only passthrough shows a reader of an LMDB database what the host writes.
        let wants_passthrough = writes(flags)
            || stat.size >= PASSTHROUGH_FROM
            || (self.features().passthrough && !self.is_overlay && is_database(&file, &stat));
        let choose = || self.choose_serving(&file, flags, wants_passthrough.then_some(passthrough));
        let (handle, serving, is_first) = self
            .handles
            .insert(Handle::new(id, file.clone(), flags, permit), choose);
        // Held until here, so that a reload finds every file that the old rules have let open.
        drop(opening);
        self.await_touch(id);

        let only_reads_pages = matches!(serving, Serving::Cached) && !writes(flags);
        let pages = self.cache.pages_at_open(id, &stat, only_reads_pages);
        // The next open finds the pages current, so a file that is used again is cached after all. An older kernel could not
        // map this descriptor.
        let may_stream = only_reads_pages && is_first && self.features().direct_mmap;
        let io = match pages {
            Pages::Current => self.choose_io(flags, serving, true),
            _ if may_stream && self.streams.begin(handle, stat.size) => Io::Direct,
            Pages::Empty => self.choose_io(flags, serving, is_first && self.prefetch(id, &file, &stat)),
            Pages::Stale => self.choose_io(flags, serving, false),
        };
        let flush = writes(flags) || self.locks.any_on(id);
        drop(turn);
        self.warm_after_open(id, stat.size);
        Ok(Opened { handle, io, flush })
    }

    /// Registers a file that has just been made.
    pub(super) fn register_new(
        &self,
        id: NodeId,
        file: OpenFile,
        flags: OFlags,
        permit: Permit,
        passthrough: Passthrough<'_>,
    ) -> Opened {
        self.cache.distrust_pages(id);
        // Each `close` is reported, except for `O_WRONLY | O_EXCL`. Such a file is made only to be filled, and is
        // neither mapped nor, in practice, locked.
        let flush = flags & (OFlags::RWMODE | OFlags::EXCL) != OFlags::WRONLY | OFlags::EXCL;
        if self.features().no_open {
            // The kernel will not say when it is closed.
            return Opened {
                handle: HandleId::NONE,
                io: Io::Cached { keep: true },
                flush,
            };
        }
        let choose = || self.choose_serving(&file, flags, Some(passthrough));
        let (handle, serving, _) = self
            .handles
            .insert(Handle::new(id, file.clone(), flags, permit), choose);
        Opened {
            handle,
            io: self.choose_io(flags, serving, false),
            flush,
        }
    }

    pub fn release(&self, caller: Caller, id: HandleId) -> Option<Released> {
        if let Some(writer) = self.handles.get(id).filter(|handle| handle.is_writable()) {
            self.note_own_writes(&writer.file);
            if self.features().passthrough {
                self.hooks.rules.closing_unchecked(&self.access, writer.node);
            }
        }
        let (handle, serving) = self.handles.remove(id)?;
        self.release_locks(id, &handle);
        self.streams.end(id);
        if handle.is_mappable() && !self.handles.is_mappable(handle.node) {
            self.served_pages.forget(handle.node, 0..u64::MAX);
        }
        (self.wal_indexes).remove(handle.node, || self.handles.any(handle.node).is_some());
        if matches!(serving, Serving::Passthrough(_)) && handle.is_mappable() {
            // Stores through a mapping changed the file behind the kernel's back.
            self.kernel.notify(|kernel| kernel.drop_attrs(handle.node));
            if let Some(mappings) = &self.hooks.mappings {
                mappings.may_outlive_close(&self.access, handle.node, &handle.file);
            }
        }
        let mut held = None;
        if handle.is_writable()
            && !self.handles.is_written(handle.node)
            && let Ok(closing) = self.access.authorize(caller, handle.node, Close(&handle.file))
        {
            held = closing.close();
        }
        Some(Released {
            _file: handle.file.clone(),
            _serving: serving,
            _held: held,
        })
    }

    /// The open file for a request: its handle's, or else one opened just for it.
    pub(super) fn file_for(
        &self,
        caller: Caller,
        id: NodeId,
        handle: Option<HandleId>,
        flags: OFlags,
    ) -> Result<OpenFile> {
        let open = |via, intent: Open| {
            let opening = self.on_node(caller, id, via, |target| self.access.authorize(caller, target, intent))?;
            let (file, _, lost_privileges) = opening.open()?;
            if lost_privileges {
                self.kernel.notify(|kernel| kernel.drop_attrs(id));
            }
            Ok(file)
        };
        let fast = self.features().open_regular;
        match handle {
            // A truncation by path.
            None => open(Via::Name, Open::New { flags, fast }),
            // The kernel has opened the file without asking, so it is opened here for each request.
            Some(HandleId::NONE) => match open(Via::Descriptor, Open::Late { flags, fast }) {
                // The kernel let the caller open the file while its mode allowed that, or as its creator.
                Err(Error::Os(Errno::ACCESS)) if !self.access.limits().read_only => {
                    open(Via::Descriptor, Open::AsOwner(flags))
                }
                file => file,
            },
            Some(handle) => Ok(self.handles.get(handle).ok_or(Errno::BADF)?.file.clone()),
        }
    }

    pub(super) fn permit(&self, caller: Caller, path: impl FnOnce() -> RelPath) -> Result<Permit> {
        self.handles
            .permit(caller.pid)
            .ok_or_else(|| Reason::TooManyFiles.at(path()).into())
    }

    /// Puts a small file into the kernel's page cache, which saves the round trip of the first read. Returns whether it
    /// did.
    fn prefetch(&self, id: NodeId, file: &OpenFile, stat: &Stat) -> bool {
        if !(1..=PREFETCH_UP_TO).contains(&stat.size) {
            return false;
        }
        let mut content = vec![0; stat.size as usize];
        read_at(file, &mut content, 0) == Ok(content.len())
            && self.kernel.notify(|kernel| kernel.store(id, 0, &content))
    }

    /// How to serve a file that nobody else has open. `passthrough` is there if that would be worth it.
    fn choose_serving(&self, file: &OpenFile, flags: OFlags, passthrough: Option<Passthrough<'_>>) -> Serving {
        // With passthrough nothing tells when a mapping ends, and `--undo` needs to know when a file's writing does.
        let hides_writes = self.hooks.mappings.is_some() && flags.contains(OFlags::RDWR);
        let passthrough = passthrough.filter(|_| self.features().passthrough && !hides_writes);
        match passthrough.and_then(|register| register(file.as_fd())) {
            Some(ticket) => Serving::Passthrough(ticket),
            // The page cache is no use to a pure writer or an appender. But an older kernel cannot map a direct
            // descriptor, and whoever opens the file next may want to.
            None if self.features().direct_mmap && (only_writes(flags) || appends(flags)) => Serving::Direct,
            None => Serving::Cached,
        }
    }

    fn choose_io(&self, flags: OFlags, serving: Serving, keep: bool) -> Io {
        match serving {
            // Passthrough would go on appending after `fcntl` has cleared the flag.
            Serving::Passthrough(ticket) if appends(flags) => Io::DirectBesidePassthrough(ticket),
            Serving::Passthrough(ticket) => Io::Passthrough(ticket),
            Serving::Direct => Io::Direct,
            Serving::Cached if self.appends_directly(flags) => Io::Direct,
            Serving::Cached => Io::Cached { keep },
        }
    }

    /// Whether a descriptor with `flags` bypasses the page cache even where others use it. That cache would split an
    /// append at a page boundary, and one of the host's could land in the middle. On an older kernel this is only for a
    /// descriptor that cannot be mapped anyway.
    pub(super) fn appends_directly(&self, flags: OFlags) -> bool {
        appends(flags) && (self.features().direct_mmap || only_writes(flags))
    }
}

/// Whether it is one of SQLite or LMDB. Both are a whole number of pages, which spares most other files the read.
fn is_database(file: &OpenFile, stat: &Stat) -> bool {
    const LMDB_MAGIC: [u8; 4] = 0xBEEF_C0DE_u32.to_ne_bytes();
    let mut start = [0; 20];
    stat.size.is_multiple_of(512)
        && read_at(file, &mut start, 0) == Ok(start.len())
        && (start.starts_with(b"SQLite format 3\0") || start.ends_with(&LMDB_MAGIC))
}

fn appends(flags: OFlags) -> bool {
    writes(flags) && flags.contains(OFlags::APPEND)
}

fn only_writes(flags: OFlags) -> bool {
    flags & OFlags::RWMODE == OFlags::WRONLY
}
