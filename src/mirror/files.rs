//! Opening and closing files. With passthrough the daemon sees nothing after the open, so every rule is
//! enforced here.

use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;

use rustix::fs::OFlags;
use rustix::io::Errno;

use super::guard::Edit;
use super::handles::{BackingTicket, Handle, Permit};
use super::locate::{Reach, Target};
use super::{Cache, Caller, HandleId, Mirror, Namespace};
use crate::backing::{Object, Stat};
use crate::error::Result;
use crate::path::RelPath;
use crate::refusal::Reason;
use crate::tree::{NodeId, Stamps};

/// Smaller files are faster to read from the mount's own page cache.
const PASSTHROUGH_FROM: u64 = 256 * 1024;
/// Up to this size, a file's content goes to the kernel with its first open.
const PREFETCH_UP_TO: u64 = 64 * 1024;

/// Registers a file with the kernel for passthrough, if it can.
pub type Passthrough<'a> = &'a dyn Fn(BorrowedFd<'_>) -> Option<BackingTicket>;

pub struct Opened {
    pub handle: HandleId,
    pub io: Io,
    /// Whether the kernel must report each `close`, for the sake of POSIX locks or of mapped pages.
    pub flush: bool,
}

/// A file that no request can reach any more. Dropping this closes it.
pub struct Released {
    _file: Arc<Object>,
    _ticket: Option<BackingTicket>,
}

pub enum Io {
    /// Through the page cache, whose present content is kept or dropped.
    Cached { keep: bool },
    /// Every read and write comes to the daemon.
    Direct,
    /// The kernel reads and writes the backing file itself.
    Passthrough(BackingTicket),
    /// Reads and writes come to the daemon, and a mapping is of the backing file.
    DirectBesidePassthrough(BackingTicket),
}

/// The caller's flags that mean something on the backing store.
pub(super) fn backing_flags(flags: OFlags) -> OFlags {
    flags & (OFlags::RWMODE | OFlags::SYNC | OFlags::TRUNC)
}

fn writes(flags: OFlags) -> bool {
    flags.intersects(OFlags::RWMODE | OFlags::TRUNC)
}

impl Mirror {
    pub fn open(&self, caller: Caller, id: NodeId, flags: OFlags, passthrough: Passthrough<'_>) -> Result<Opened> {
        let permit = self.permit(caller, || self.path_of(id))?;
        let Target { object: file, stat } = {
            let namespace = self.namespace.read();
            match self.open_at_once(&namespace, id, flags)? {
                Some(opened) => opened,
                None => {
                    let Target { object, stat } = self.admit(&namespace, caller, id, flags, Reach::Current)?;
                    Target {
                        object: Arc::new(object.open(&stat, backing_flags(flags))?),
                        stat,
                    }
                }
            }
        };
        self.retries.finish(caller);
        // Nobody else gets the file open, and so can touch its pages, until they are in order.
        let _opening = self.handles.opening(id);
        let handle = Handle::new(id, &file, flags, permit);
        let wants_passthrough = self.features().passthrough && (writes(flags) || stat.size >= PASSTHROUGH_FROM);
        let (handle, ticket, first) = self
            .handles
            .insert(handle, || wants_passthrough.then(|| passthrough(file.as_fd()))?);

        let stamp = stat.stamp();
        let trusted = ticket.is_none() && !writes(flags) && self.settings.cache != Cache::None;
        let before = self.state.lock().tree.stamps(id).map(|stamps| {
            let before = *stamps;
            if stamps.attrs != stamp {
                stamps.attrs = Stamps::NOTHING;
            }
            stamps.pages = if trusted && stat.is_settled() {
                stamp
            } else {
                Stamps::UNKNOWN
            };
            before
        });
        let before = before.unwrap_or_default();
        if before.attrs != stamp || (before.pages > Stamps::UNKNOWN && before.pages != stamp) {
            // The host has changed the file, and the kernel would cut reads at the size that it remembers.
            self.notify(|kernel| kernel.drop_attrs(id));
        }
        let may_prefetch = trusted && first && before.pages == Stamps::NOTHING && before.attrs == stamp;
        let keep = (trusted && before.pages == stamp) || (may_prefetch && self.prefetch(id, &file, &stat));
        let flush = writes(flags) || self.locks.any_on(id);
        Ok(Opened {
            handle,
            io: choose_io(flags, ticket, keep),
            flush,
        })
    }

    /// Registers a file that has just been made.
    pub(super) fn register_new(
        &self,
        id: NodeId,
        file: Arc<Object>,
        flags: OFlags,
        permit: Permit,
        passthrough: Passthrough<'_>,
    ) -> Opened {
        self.state
            .lock()
            .tree
            .stamps(id)
            .into_iter()
            .for_each(|stamps| stamps.pages = Stamps::UNKNOWN);
        // A file that is made only to be filled is neither mapped nor, in practice, locked.
        let flush = flags & (OFlags::RWMODE | OFlags::EXCL) != OFlags::WRONLY | OFlags::EXCL;
        if self.features().no_open {
            // The kernel will not say when it is closed.
            return Opened {
                handle: HandleId::NONE,
                io: Io::Cached { keep: true },
                flush,
            };
        }
        let handle = Handle::new(id, &file, flags, permit);
        let (handle, ticket, _) = self.handles.insert(handle, || {
            self.features().passthrough.then(|| passthrough(file.as_fd()))?
        });
        Opened {
            handle,
            io: choose_io(flags, ticket, false),
            flush,
        }
    }

    pub fn release(&self, id: HandleId) -> Option<Released> {
        let (handle, ticket) = self.handles.remove(id)?;
        self.locks.release_handle(id, &handle);
        if ticket.is_some() && handle.mappable {
            // Stores through a mapping changed the file behind the kernel's back.
            self.notify(|kernel| kernel.drop_attrs(handle.node));
        }
        Some(Released {
            _file: Arc::clone(&handle.object),
            _ticket: ticket,
        })
    }

    /// The open file for a request: its handle's, or else one opened just for it.
    pub(super) fn file_for(
        &self,
        caller: Caller,
        id: NodeId,
        handle: Option<HandleId>,
        flags: OFlags,
    ) -> Result<Arc<Object>> {
        if let Some(handle) = handle.filter(|handle| *handle != HandleId::NONE) {
            return Ok(Arc::clone(&self.handles.get(handle).ok_or(Errno::BADF)?.object));
        }
        let reach = if handle.is_some() { Reach::Held } else { Reach::Beneath };
        let namespace = self.namespace.read();
        if let Some(opened) = self.open_at_once(&namespace, id, flags)? {
            return Ok(opened.object);
        }
        let target = self.admit(&namespace, caller, id, flags, reach)?;
        drop(namespace);
        match target.object.open(&target.stat, flags) {
            // The kernel let the caller open the file while its mode allowed that, or as its creator.
            Err(Errno::ACCESS) if self.features().no_open && handle.is_some() => {
                self.open_as_owner(&target.object, flags)
            }
            file => Ok(Arc::new(file?)),
        }
    }

    /// Opens `id` in one step, if it is only to be read and nothing is amiss.
    fn open_at_once(&self, namespace: &Namespace, id: NodeId, flags: OFlags) -> Result<Option<Target>> {
        let opened = (!writes(flags)).then(|| self.open_directly(namespace, id)).flatten();
        opened
            .map(|opened| self.may_read(namespace, id).map(|()| opened))
            .transpose()
    }

    /// Checks a new access to `id`.
    fn admit(&self, namespace: &Namespace, caller: Caller, id: NodeId, flags: OFlags, reach: Reach) -> Result<Target> {
        let mut target = self.reach(namespace, caller, id, reach)?;
        if !writes(flags) {
            return self.may_read(namespace, id).map(|()| target);
        }
        self.writable()?;
        self.may_change(namespace, id, &target.stat, Edit::Any)?;
        // A store through a mapping would not do this by itself.
        if self.disarm(&target.object, &target.stat)? {
            target.stat = target.object.stat()?;
            self.notify(|kernel| kernel.drop_attrs(id));
        }
        Ok(target)
    }

    /// Takes setuid bits and capabilities off a file that is about to change. Returns whether it had any.
    pub(super) fn disarm(&self, object: &Object, stat: &Stat) -> Result<bool> {
        let armed = stat.is_regular() && object.is_privileged(stat);
        if armed {
            object.disarm(stat)?;
        }
        Ok(armed)
    }

    fn open_as_owner(&self, object: &Object, flags: OFlags) -> Result<Arc<Object>> {
        // No other request may see or change the mode meanwhile.
        let _namespace = self.namespace.write();
        let stat = object.stat()?;
        if stat.is_setid() || self.settings.read_only {
            return Err(Errno::ACCESS.into());
        }
        object.chmod(stat.mode | 0o600).map_err(|_| Errno::ACCESS)?;
        let file = object.open(&stat, flags);
        object.chmod(stat.mode)?;
        Ok(Arc::new(file?))
    }

    pub(super) fn permit(&self, caller: Caller, path: impl FnOnce() -> RelPath) -> Result<Permit> {
        self.handles
            .permit(caller.pid)
            .ok_or_else(|| Reason::TooManyFiles.at(path()).into())
    }

    /// Saves the round trip of the first read.
    fn prefetch(&self, id: NodeId, file: &Object, stat: &Stat) -> bool {
        if !(1..=PREFETCH_UP_TO).contains(&stat.size) {
            return false;
        }
        let mut content = vec![0; stat.size as usize];
        file.read_at(&mut content, 0) == Ok(content.len())
            && self.kernel.get().is_some_and(|(kernel, _)| kernel.store(id, &content))
    }
}

fn choose_io(flags: OFlags, ticket: Option<BackingTicket>, keep: bool) -> Io {
    // An append lands where the page cache does not expect it, and passthrough would go on appending after
    // `fcntl` has cleared the flag.
    let appends = writes(flags) && flags.contains(OFlags::APPEND);
    match ticket {
        Some(ticket) if appends => Io::DirectBesidePassthrough(ticket),
        Some(ticket) => Io::Passthrough(ticket),
        // The page cache is no use to a pure writer.
        None if appends || flags & OFlags::RWMODE == OFlags::WRONLY => Io::Direct,
        None => Io::Cached { keep },
    }
}
