//! File locks that the host and the mount both see, and that bring each other's writes along.
//!
//! [`LockTable`] takes the locks on the backing file. But a program that gets a lock also expects to find what the last
//! holder wrote, and without passthrough the kernel has its own copy of a file's pages. So, as on NFS, [`Locks`] has changed
//! pages written back before a write lock is given up, and cached ones dropped before a lock is granted.
//!
//! It touches only files that are open already.

mod lmdb;
mod table;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;

pub use table::{Answer, LockRequest, LockTable};

use super::mount::Mount;
use super::open::{Handle, HandleId, OpenFiles};
use super::pages::Pages;
use super::pages::wal_index::{CHECKPOINT_LOCK, INDEX_SUFFIX, LAST_READER_LOCK, LOCKED_BYTES, WalIndex};
use crate::contain::tree::NodeId;
use crate::refusals::Result;
use crate::sys::backing::{Lock, LockMode};

/// The bytes of a database that SQLite locks.
const SQLITE_LOCKS: Range<u64> = 1 << 30..(1 << 30) + 512;
/// The owner of the daemon's own locks. The kernel's are random numbers.
const DAEMON: u64 = 0;

pub struct Locks {
    mount: Arc<Mount>,
    files: Arc<OpenFiles>,
    pages: Arc<Pages>,
    pub table: LockTable,
}

/// A file that is being locked.
#[derive(Clone)]
struct LockedFile {
    node: NodeId,
    /// The index of the SQLite database that it is part of, if that is in WAL mode.
    index: Option<Arc<WalIndex>>,
    /// It may be a lock file, which stands for any of the files that callers can have mapped.
    guards_others: bool,
}

impl Locks {
    pub fn new(mount: &Arc<Mount>, files: &Arc<OpenFiles>, pages: &Arc<Pages>) -> Self {
        Self {
            mount: Arc::clone(mount),
            files: Arc::clone(files),
            pages: Arc::clone(pages),
            table: LockTable::new(mount, files),
        }
    }

    /// Takes or drops a lock, and passes the outcome to `answer`, perhaps later and on another thread.
    pub fn set(self: &Arc<Self>, mut request: LockRequest, answer: impl Answer) {
        let handle = match self.files.handles.get(request.handle) {
            Some(handle) if !self.mount.settings.is_overlay => handle,
            // An overlay's locks and writes do not reach the host, so there are no pages to exchange.
            _ => return self.table.set(request, answer),
        };
        let node = handle.node;
        let name = self.mount.place_of(node).map(|place| place.name);
        let name = name.as_ref().map_or(&[][..], |name| name.as_name().bytes());
        let is_index = name.ends_with(INDEX_SUFFIX) && is_within(&request.lock, LOCKED_BYTES);
        if !self.files.handles.has_own_pages(node) {
            return self.set_with_passthrough(node, is_index, request, answer);
        }
        request.opens_lmdb = handle.is_mappable() && lmdb::is_opening_lock(name, &request);
        let index = match is_index && handle.is_readable() {
            true => Some(self.pages.indexes.add(node, handle.file.clone())),
            false => self.pages.indexes.get(node).or_else(|| self.pages.index_of(node)),
        };
        let is_of_sqlite = index.is_some() || is_within(&request.lock, SQLITE_LOCKS);
        let file = LockedFile {
            node,
            index,
            guards_others: !is_of_sqlite,
        };
        let mode = request.lock.mode;

        // A request that may block does not go to the queue of jobs, where an interrupt would not find it.
        let may_block = request.wait.is_some() && mode != LockMode::Unlock;
        if !may_block && self.table.gives_up_write_lock(&request) {
            request.wait = None;
            return self.add_job(move |locks| match locks.write_back(&file) {
                Ok(()) => locks.set_now(&file, request, answer),
                Err(error) => answer(Err(error)),
            });
        }
        let locks = Arc::clone(self);
        self.set_now(&file.clone(), request, move |outcome: Result<()>| {
            if file.needs_refresh(mode, outcome.is_ok()) {
                locks.add_job(move |locks| answer(locks.refresh(&file).and(outcome)));
            } else {
                answer(outcome);
            }
        });
    }

    /// A process has closed one of its descriptors of the file, which drops all its POSIX locks there. The kernel has
    /// written that file's changed pages back by now.
    pub fn flush(self: &Arc<Self>, node: NodeId, owner: u64, answer: impl Answer) {
        let file = LockedFile {
            node,
            index: self.pages.indexes.get(node),
            guards_others: true,
        };
        let may_guard_pages = || self.table.any_on(node) && !self.pages.mappable_beside(node).is_empty();
        if file.index.is_none() && !may_guard_pages() {
            self.table.release_owner(node, owner);
            return answer(Ok(()));
        }
        self.add_job(move |locks| {
            let written = locks.write_back(&file);
            locks.table.release_owner(node, owner);
            if let Some(index) = &file.index {
                locks.end_checkpoint_if_over(index);
            }
            answer(written);
        });
    }

    /// Ends the locks of a handle that was closed. The kernel writes mapped pages back when a writer closes, but a `flock`
    /// may be held through any descriptor.
    pub fn release(self: &Arc<Self>, id: HandleId, handle: &Arc<Handle>) {
        if !handle.flocked.load(Ordering::Relaxed) || self.files.handles.with_own_mappable_pages().is_empty() {
            return self.table.release_handle(id, handle);
        }
        let handle = Arc::clone(handle);
        self.add_job(move |locks| {
            locks.pages.write_back_mapped(handle.node, true);
            locks.table.release_handle(id, &handle);
        });
    }

    /// See [`Pages::add_job`].
    fn add_job(self: &Arc<Self>, job: impl FnOnce(&Self) + Send + 'static) {
        let locks = Arc::clone(self);
        self.pages.add_job(move |_| job(&locks));
    }

    /// The kernel maps the backing file itself, and has only its size to forget. SQLite locks its index for the sake of the
    /// database and the log too, and one of those may have been opened without passthrough.
    fn set_with_passthrough(self: &Arc<Self>, node: NodeId, is_index: bool, request: LockRequest, answer: impl Answer) {
        let mut files = vec![node];
        if is_index {
            files.extend(self.pages.database_and_log(node).into_iter().flatten());
        }
        let has_pages = files.iter().any(|&file| self.files.handles.has_own_pages(file));
        let is_unlock = request.lock.mode == LockMode::Unlock;
        let locks = Arc::clone(self);
        self.table.set(request, move |outcome| match outcome {
            Ok(()) if !is_unlock && has_pages => locks.pages.add_job(move |pages| {
                files.into_iter().for_each(|file| pages.refresh(file, true));
                answer(Ok(()));
            }),
            Ok(()) if !is_unlock => {
                files.into_iter().for_each(|file| locks.mount.kernel().drop_attrs(file));
                answer(Ok(()));
            }
            outcome => answer(outcome),
        });
    }

    /// SQLite before 3.51.3 damages a database if another connection starts the log afresh just as a checkpoint begins. On a
    /// local disk that moment is too short to matter, but here the header's page can be dropped in the middle of it. So
    /// during a checkpoint the daemon holds a reader's lock, until the checkpoint wants that lock itself.
    fn set_now(&self, file: &LockedFile, request: LockRequest, answer: impl Answer) {
        let Some(index) = file.as_index() else {
            return self.table.set(request, answer);
        };
        let Lock { mode, range, .. } = request.lock.clone();
        let mut checkpointer = index.checkpointer.lock();
        if mode == LockMode::Write && range == CHECKPOINT_LOCK && request.wait.is_none() && checkpointer.is_none() {
            let reader = LockRequest {
                owner: Some(DAEMON),
                lock: Lock {
                    mode: LockMode::Read,
                    range: LAST_READER_LOCK,
                    pid: 0,
                },
                ..request.clone()
            };
            if let Err(error) = self.table.try_set(&reader) {
                return answer(Err(error));
            }
            *checkpointer = Some(request.caller.pid);
        } else if *checkpointer == Some(request.caller.pid) && range.contains(&LAST_READER_LOCK.start) {
            *checkpointer = None;
            self.table.release_owner(index.node, DAEMON);
        }
        let outcome = self.table.try_set(&request);
        drop(checkpointer);
        self.end_checkpoint_if_over(index);
        self.table.answer_or_park(outcome, request, answer);
    }

    fn end_checkpoint_if_over(&self, index: &WalIndex) {
        let mut checkpointer = index.checkpointer.lock();
        if checkpointer.is_some() && !self.table.is_write_locked(index.node, CHECKPOINT_LOCK.start) {
            *checkpointer = None;
            self.table.release_owner(index.node, DAEMON);
        }
    }

    /// The job before a write lock ends.
    fn write_back(&self, file: &LockedFile) -> Result<()> {
        if file.as_index().is_none() {
            self.pages.write_back_mapped(file.node, file.guards_others);
        }
        self.exchange_index(file)
    }

    /// The job before a lock is granted. SQLite's last connection locks only the database, and then copies the log to it as
    /// far as the index says. So a lock on a database counts for its index too.
    fn refresh(&self, file: &LockedFile) -> Result<()> {
        if file.as_index().is_none() {
            // In WAL mode this lock does not keep another caller from checkpointing, and so from writing the file's end.
            // The size is then raised when the index's header shows that the host has checkpointed.
            self.pages.refresh(file.node, file.index.is_none());
        }
        if file.guards_others {
            for other in self.pages.mappable_beside(file.node) {
                self.pages.refresh(other, false);
            }
        }
        self.exchange_index(file)
    }

    fn exchange_index(&self, file: &LockedFile) -> Result<()> {
        let Some(index) = &file.index else { return Ok(()) };
        Ok(index.exchange(self.mount.kernel())?)
    }
}

impl LockedFile {
    /// If it is the index itself.
    fn as_index(&self) -> Option<&WalIndex> {
        self.index.as_deref().filter(|index| index.node == self.node)
    }

    /// For a request of this `mode` that has been answered, and that has given up no write lock.
    fn needs_refresh(&self, mode: LockMode, is_granted: bool) -> bool {
        match self.as_index() {
            None => is_granted && mode != LockMode::Unlock,
            Some(_) if is_granted && mode == LockMode::Write => true,
            // A reader looks at the header before it locks, and starts again if that was old. Beside a host that keeps
            // committing, it only gets through with a header that is read at that moment.
            Some(index) if mode == LockMode::Unlock => index.is_host_active(),
            Some(index) => index.check_for_host(),
        }
    }
}

fn is_within(lock: &Lock, bytes: Range<u64>) -> bool {
    bytes.start <= lock.range.start && lock.range.end <= bytes.end
}
