//! Opening and closing files, and choosing how the kernel does I/O on them.

use std::os::fd::{AsFd, BorrowedFd};

use rustix::fs::OFlags;
use rustix::io::Errno;

use super::target::Via;
use crate::contain::door::{Authorized, Close, Open, OpenFile, writes};
use crate::contain::tree::NodeId;
use crate::fs::Mirror;
use crate::fs::cache::CachedPages;
use crate::fs::hooks::After;
use crate::fs::mount::Mount;
use crate::fs::open::{BackingTicket, Handle, HandleId, Permit, Serving};
use crate::refusals::{Error, Reason, Result};
use crate::sys::backing::{Caller, Stat, read_at};
use crate::sys::path::RelPath;

/// Smaller files are faster to read from the mount's own page cache.
const PASSTHROUGH_FROM: u64 = 256 * 1024;
/// Up to this size, a file's content goes to the kernel with its first open.
const PREFETCH_UP_TO: u64 = 64 * 1024;

/// Registers a file with the kernel for passthrough, if it can.
pub type Passthrough<'a> = &'a dyn Fn(BorrowedFd<'_>) -> Option<BackingTicket>;

type Opening<'a> = Authorized<'a, Open>;

/// The answer to an open.
pub struct Opened {
    pub handle: HandleId,
    pub io: Io,
    /// Whether the kernel must report each `close`, for the sake of POSIX locks or of mapped pages.
    pub flush: bool,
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

    /// It opens a file only to raise an event, so nothing is opened.
    const FOR_REPLAYER: Self = Self {
        io: Io::Unused,
        ..Self::WITHOUT_HANDLE
    };
}

impl Mirror {
    pub fn open(&self, caller: Caller, id: NodeId, flags: OFlags, passthrough: Passthrough<'_>) -> Result<Opened> {
        if caller.is_replayer {
            return Ok(Opened::FOR_REPLAYER);
        }
        // The kernel refuses this too, but for a reader only after this request has emptied the program.
        let reader_truncates = flags & (OFlags::RWMODE | OFlags::TRUNC) == OFlags::TRUNC;
        if reader_truncates && self.files.handles.has(id, Handle::is_executed) {
            return Err(Errno::TXTBSY.into());
        }
        let permit = self.permit(caller, || self.mount.path_of(id))?;
        let features = self.mount.features();
        let fast = features.open_regular;
        let (file, stat, opening) = self.open_node(caller, id, Via::CurrentName, Open::New { flags, fast })?;
        self.files.retries.finish(caller);

        // Other opens of the file wait until this one has decided about the cached pages. Otherwise another caller could read
        // them before they are dropped, or hold a page that the prefetch then waits for.
        let turn = self.files.handles.opening(id);
        // A file's first open decides for all. So even a small database gets passthrough, without which a reader that has
        // mapped it would not see what the host writes.
        let wants_passthrough = writes(flags)
            || stat.size >= PASSTHROUGH_FROM
            || (features.passthrough && !self.mount.settings.is_overlay && is_database(&file, &stat));
        let choose = || self.choose_serving(&file, flags, wants_passthrough.then_some(passthrough));
        let handle = Handle::new(id, file.clone(), flags, permit);
        let (handle, serving, is_first) = self.files.handles.insert(handle, choose);
        // Held until here, so that a reload finds every file that the old rules have let open.
        drop(opening);
        self.events.await_touch(id);

        let only_reads_pages = matches!(serving, Serving::Cached) && !writes(flags);
        let pages = self.cache.pages_at_open(id, &stat, only_reads_pages);
        // A huge file is read around the page cache, unless the kernel is too old to map such a descriptor. Its next open
        // finds the pages current, so a file that is used again is cached after all.
        let may_stream = only_reads_pages && is_first && features.direct_mmap;
        let io = match pages {
            CachedPages::Current => self.choose_io(flags, serving, true),
            _ if may_stream && self.files.streams.begin(handle, stat.size) => Io::Direct,
            CachedPages::Empty => self.choose_io(flags, serving, is_first && self.prefetch(id, &file, &stat)),
            CachedPages::Stale => self.choose_io(flags, serving, false),
        };
        let flush = writes(flags) || self.locks.table.any_on(id);
        drop(turn);
        if let Err(errno) = file.finish_opening(flags, &stat) {
            drop(self.release(caller, handle));
            return Err(errno.into());
        }
        self.warmer.warm_after_open(id, stat.size);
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
        let flush =
            flags & (OFlags::RWMODE | OFlags::EXCL) != OFlags::WRONLY | OFlags::EXCL || self.copied_file(id).is_some();
        if self.mount.features().no_open {
            // The kernel will not say when it is closed. Nothing has been written, so nothing can fail to land.
            let _ = self.land_copy(id, After::LastWrite);
            let handle = HandleId::NONE;
            let io = Io::Cached { keep: true };
            return Opened { handle, io, flush };
        }
        let choose = || self.choose_serving(&file, flags, Some(passthrough));
        let handle = Handle::new(id, file.clone(), flags, permit);
        let (handle, serving, _) = self.files.handles.insert(handle, choose);
        let io = self.choose_io(flags, serving, false);
        Opened { handle, io, flush }
    }

    /// Takes the file out of every request's reach. Dropping the result closes it.
    pub fn release(&self, caller: Caller, id: HandleId) -> Option<impl Send + use<>> {
        let Mount { access, hooks, .. } = &*self.mount;
        if let Some(writer) = self.files.handles.get(id).filter(|handle| handle.is_writable()) {
            self.events.note_own_writes(&writer.file);
            if self.mount.features().passthrough {
                hooks.rules.closing_unchecked(access, writer.node);
            }
        }
        let (handle, serving) = self.files.handles.remove(id)?;
        self.locks.release(id, &handle);
        self.files.streams.end(id);
        self.pages.note_release(&handle);
        if matches!(serving, Serving::Passthrough(_)) && handle.is_mappable() {
            // Stores through a mapping changed the file behind the kernel's back.
            self.mount.kernel().drop_attrs(handle.node);
        }
        let mut after_close = None;
        if handle.is_writable()
            && !self.files.handles.has(handle.node, Handle::is_writable)
            && let Ok(closing) = access.authorize(caller, handle.node, Close(&handle.file))
        {
            after_close = closing.close();
        }
        // These are dropped in order, so the last runs once the file is closed.
        Some((handle.file.clone(), serving, after_close))
    }

    /// The open file for a request: its handle's, or else one opened just for it.
    pub(super) fn file_for(
        &self,
        caller: Caller,
        id: NodeId,
        handle: Option<HandleId>,
        flags: OFlags,
    ) -> Result<OpenFile> {
        let open = |via, intent| Ok(self.open_node(caller, id, via, intent)?.0);
        let fast = self.mount.features().open_regular;
        match handle {
            // A truncation by path.
            None => open(Via::Name, Open::New { flags, fast }),
            // The kernel has opened the file without asking, so it is opened here for each request.
            Some(HandleId::NONE) => match open(Via::Descriptor, Open::Late { flags, fast }) {
                // The kernel let the caller open the file while its mode allowed that, or as its creator.
                Err(Error::Os(Errno::ACCESS)) if !self.mount.access.limits().read_only => {
                    open(Via::Descriptor, Open::AsOwner(flags))
                }
                file => file,
            },
            Some(handle) => Ok(self.files.handles.get(handle).ok_or(Errno::BADF)?.file.clone()),
        }
    }

    /// The authorization comes back too, and keeps its locks until it is dropped.
    fn open_node(&self, caller: Caller, id: NodeId, via: Via, how: Open) -> Result<(OpenFile, Stat, Opening<'_>)> {
        let authorize = |target| self.mount.access.authorize(caller, target, how);
        let opening = self.on_node(caller, id, via, authorize)?;
        let (file, stat, lost_privileges) = opening.open()?;
        // The open has taken setuid bits or capabilities off the file, and the kernel still has the old attributes.
        if lost_privileges {
            self.mount.kernel().drop_attrs(id);
        }
        Ok((file, stat, opening))
    }

    pub(super) fn permit(&self, caller: Caller, path: impl FnOnce() -> RelPath) -> Result<Permit> {
        let permit = self.files.budget.permit(caller.pid);
        permit.ok_or_else(|| Reason::TooManyFiles.at(path()).into())
    }

    /// Puts a small file into the kernel's page cache, which saves the round trip of the first read. Returns whether it
    /// did.
    fn prefetch(&self, id: NodeId, file: &OpenFile, stat: &Stat) -> bool {
        if !(1..=PREFETCH_UP_TO).contains(&stat.size) {
            return false;
        }
        let mut content = vec![0; stat.size as usize];
        read_at(file, &mut content, 0) == Ok(content.len()) && self.mount.kernel().store(id, 0, &content)
    }

    /// How to serve a file that nobody else has open. `passthrough` is there if that would be worth it.
    fn choose_serving(&self, file: &OpenFile, flags: OFlags, passthrough: Option<Passthrough<'_>>) -> Serving {
        let ticket = match passthrough {
            Some(register) if self.mount.features().passthrough => register(file.as_fd()),
            _ => None,
        };
        match ticket {
            Some(ticket) => Serving::Passthrough(ticket),
            // The page cache is no use to a pure writer or an appender. But an older kernel cannot map a direct
            // descriptor, and whoever opens the file next may want to.
            None if self.mount.features().direct_mmap && (only_writes(flags) || appends(flags)) => Serving::Direct,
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
        appends(flags) && (self.mount.features().direct_mmap || only_writes(flags))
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
