//! Taking and dropping locks, and making them a barrier between the host's pages and the mount's.
//!
//! A program that takes a lock expects to find what the last holder wrote. But the kernel has its own copy of a file's pages
//! and size, and hears of the host's writes only later, or never. So, as on NFS, changed pages are written back before a
//! write lock is given up, and cached ones are dropped before a lock is granted.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use crate::contain::tree::{NodeId, Place, Slot, Stamps};
use crate::fs::cache::{
    ALWAYS_FRESH_UP_TO, CHECKPOINT_LOCK, HostWork, INDEX_SUFFIX, LAST_READER_LOCK, LOCKED_BYTES, LOG_SUFFIX, WalIndex,
};
use crate::fs::open::{Handle, is_lmdb_lock};
use crate::fs::{HandleId, LockRequest, Mirror};
use crate::refusals::Result;
use crate::sys::backing::{Lock, LockMode, read_at};
use crate::sys::path::Name;

/// The bytes of a database that SQLite locks.
const SQLITE_LOCKS: Range<u64> = 1 << 30..(1 << 30) + 512;
/// How many other files a lock is a barrier for.
const MAX_GUARDED: usize = 64;
/// The owner of the daemon's own locks. The kernel's are random numbers.
const DAEMON: u64 = 0;

/// A file that is being locked, and the SQLite database that it is part of, if that is in WAL mode.
#[derive(Clone)]
struct LockedFile {
    node: NodeId,
    index: Option<Arc<WalIndex>>,
    /// It may be a lock file, which stands for any of the files that callers can have mapped.
    guards_others: bool,
}

impl Mirror {
    /// Takes or drops a lock, and passes the outcome to `answer`: later, if `wait` names a request that may wait.
    pub fn set_lock(
        &self,
        mut request: LockRequest,
        wait: Option<u64>,
        answer: impl FnOnce(Result<()>) + Send + 'static,
    ) {
        // An overlay's locks and writes do not reach the host.
        let (Some(handle), false) = (self.handles.get(request.handle), self.is_overlay) else {
            return self.locks.set_lock(request, wait, answer);
        };
        let node = handle.node;
        let name = self.place_of(node).map(|place| place.name);
        let name = name.as_ref().map_or(&[][..], |name| name.as_name().bytes());
        let is_index = name.ends_with(INDEX_SUFFIX) && is_within(&request.lock, LOCKED_BYTES);
        if !self.handles.has_own_pages(node) {
            return self.set_lock_with_passthrough(node, is_index, request, wait, answer);
        }
        request.is_for_one_side = handle.is_mappable() && is_lmdb_lock(name, &request, wait.is_some());
        let index = match is_index && handle.is_readable() {
            true => Some(self.wal_indexes.add(node, handle.file.clone())),
            false => self.wal_indexes.get(node).or_else(|| self.index_of(node)),
        };
        let is_of_sqlite = index.is_some() || is_within(&request.lock, SQLITE_LOCKS);
        let file = LockedFile {
            node,
            index,
            guards_others: !is_of_sqlite,
        };
        let may_block = wait.is_some() && request.lock.mode != LockMode::Unlock;

        // A request that may block is not put off, since an interrupt would not find it meanwhile.
        let must_write_back = !may_block && self.locks.gives_up_write_lock(&request);
        if must_write_back {
            return self.page_jobs.add(move |mirror| match mirror.write_back_locked(&file) {
                Ok(()) => mirror.set_lock_now(&file, request, None, answer),
                Err(error) => answer(Err(error)),
            });
        }
        let jobs = Arc::clone(&self.page_jobs);
        let mode = request.lock.mode;
        self.set_lock_now(&file.clone(), request, wait, move |outcome| {
            if file.needs_refresh(mode, outcome.is_ok()) {
                jobs.add(move |mirror| answer(mirror.refresh_locked(&file).and(outcome)));
            } else {
                answer(outcome);
            }
        });
    }

    /// A process has closed one of its descriptors of the file, which drops all its POSIX locks there. The kernel has
    /// written the changed pages back by now.
    pub fn flush(&self, node: NodeId, owner: u64, answer: impl FnOnce(Result<()>) + Send + 'static) {
        let index = self.wal_indexes.get(node);
        let may_guard_pages = || self.locks.any_on(node) && !self.others_that_may_be_mapped(node).is_empty();
        if index.is_none() && !may_guard_pages() {
            self.locks.flush(node, owner);
            return answer(Ok(()));
        }
        self.page_jobs.add(move |mirror| {
            let guards_others = true;
            let file = LockedFile {
                node,
                index,
                guards_others,
            };
            let written = mirror.write_back_locked(&file);
            mirror.locks.flush(node, owner);
            file.index.inspect(|index| mirror.end_checkpoint_if_over(index));
            answer(written);
        });
    }

    /// The kernel maps the backing file itself, and has only its size to forget. SQLite locks its index for the sake of the
    /// database and the log too, and one of those may have been opened without passthrough.
    fn set_lock_with_passthrough(
        &self,
        node: NodeId,
        is_index: bool,
        request: LockRequest,
        wait: Option<u64>,
        answer: impl FnOnce(Result<()>) + Send + 'static,
    ) {
        let mut files = vec![node];
        if is_index {
            files.extend(self.database_and_log(node).into_iter().flatten());
        }
        let has_pages = files.iter().any(|&file| self.handles.has_own_pages(file));
        let (jobs, kernel) = (Arc::clone(&self.page_jobs), Arc::clone(&self.kernel));
        let is_unlock = request.lock.mode == LockMode::Unlock;
        self.locks.set_lock(request, wait, move |outcome| match outcome {
            Ok(()) if !is_unlock && has_pages => jobs.add(move |mirror| {
                files.into_iter().for_each(|file| mirror.refresh(file, true));
                answer(Ok(()));
            }),
            Ok(()) if !is_unlock => {
                kernel.notify(|kernel| files.into_iter().for_each(|file| kernel.drop_attrs(file)));
                answer(Ok(()));
            }
            outcome => answer(outcome),
        });
    }

    /// SQLite before 3.51.3 damages a database if another connection starts the log afresh just as a checkpoint begins. On a
    /// local disk that moment is too short to matter, but here the header's page can be dropped in the middle of it. So
    /// during a checkpoint the daemon holds a reader's lock, until the checkpoint wants that lock itself.
    fn set_lock_now(
        &self,
        file: &LockedFile,
        request: LockRequest,
        wait: Option<u64>,
        answer: impl FnOnce(Result<()>) + Send + 'static,
    ) {
        let Some(index) = file.as_index() else {
            return self.locks.set_lock(request, wait, answer);
        };
        let Lock { mode, range, .. } = request.lock.clone();
        let mut checkpointer = index.checkpointer.lock();
        if mode == LockMode::Write && range == CHECKPOINT_LOCK && wait.is_none() && checkpointer.is_none() {
            let reader = LockRequest {
                owner: Some(DAEMON),
                lock: Lock {
                    mode: LockMode::Read,
                    range: LAST_READER_LOCK,
                    pid: 0,
                },
                ..request.clone()
            };
            if let Err(error) = self.locks.try_lock(&reader) {
                return answer(Err(error));
            }
            *checkpointer = Some(request.caller.pid);
        } else if *checkpointer == Some(request.caller.pid) && range.contains(&LAST_READER_LOCK.start) {
            *checkpointer = None;
            self.locks.flush(index.node, DAEMON);
        }
        let outcome = self.locks.try_lock(&request);
        drop(checkpointer);
        self.end_checkpoint_if_over(index);
        self.locks.answer_or_park(outcome, request, wait, answer);
    }

    fn end_checkpoint_if_over(&self, index: &WalIndex) {
        let mut checkpointer = index.checkpointer.lock();
        if checkpointer.is_some() && !self.locks.is_write_locked(index.node, CHECKPOINT_LOCK.start) {
            *checkpointer = None;
            self.locks.flush(index.node, DAEMON);
        }
    }

    /// Before a write lock ends. This and the next are page jobs.
    fn write_back_locked(&self, file: &LockedFile) -> Result<()> {
        if file.as_index().is_none() {
            self.write_back_mapped(file.node, file.guards_others);
        }
        file.index.iter().try_for_each(|index| self.exchange_index(index))
    }

    fn write_back_mapped(&self, node: NodeId, with_others: bool) {
        let mut nodes = if with_others {
            self.others_that_may_be_mapped(node)
        } else {
            Vec::new()
        };
        if self.handles.is_mappable(node) {
            nodes.push(node);
        }
        (self.kernel).notify(|kernel| nodes.into_iter().for_each(|node| kernel.drop_content(node)));
    }

    fn others_that_may_be_mapped(&self, locked: NodeId) -> Vec<NodeId> {
        let mut nodes = self.handles.with_own_mappable_pages();
        nodes.retain(|&node| node != locked && self.wal_indexes.get(node).is_none());
        nodes.truncate(MAX_GUARDED);
        nodes
    }

    /// Ends the locks of a handle that was closed. The kernel writes mapped pages back when a writer closes, but a `flock`
    /// may be held through any descriptor.
    pub(super) fn release_locks(&self, id: HandleId, handle: &Arc<Handle>) {
        if !handle.flocked.load(Ordering::Relaxed) || self.handles.with_own_mappable_pages().is_empty() {
            return self.locks.release_handle(id, handle);
        }
        let handle = Arc::clone(handle);
        self.page_jobs.add(move |mirror| {
            mirror.write_back_mapped(handle.node, true);
            mirror.locks.release_handle(id, &handle);
        });
    }

    /// Before a lock is granted. SQLite's last connection locks only the database, and then copies the log to it as far as
    /// the index says. So a lock on a database counts for its index too.
    fn refresh_locked(&self, file: &LockedFile) -> Result<()> {
        if file.as_index().is_none() {
            // A caller may be checkpointing, and then it is for the header to tell when the host has done so.
            self.refresh(file.node, file.index.is_none());
        }
        if file.guards_others {
            (self.others_that_may_be_mapped(file.node).into_iter()).for_each(|other| self.refresh(other, false));
        }
        file.index.iter().try_for_each(|index| self.exchange_index(index))
    }

    pub(super) fn exchange_index(&self, index: &WalIndex) -> Result<()> {
        let written = self.kernel.notify(|kernel| index.exchange(kernel).err());
        written.map_or(Ok(()), |errno| Err(errno.into()))
    }

    /// Makes the kernel read a file anew. `is_at_rest` says that the lock keeps other callers from writing its end.
    fn refresh(&self, node: NodeId, is_at_rest: bool) {
        let Some(Ok(stat)) = self.handles.any(node).map(|handle| handle.file.stat()) else {
            return;
        };
        let pages = self.access.tree().stamps(node).map(|stamps| stamps.pages.get());
        if pages == Some(stat.stamp()) && stat.size > ALWAYS_FRESH_UP_TO {
            return;
        }
        if is_at_rest && self.handles.note_size(node, stat.size) {
            self.raise_size(node, 0);
        }
        self.kernel.notify(|kernel| kernel.drop_content(node));
        if let Some(stamps) = self.access.tree().stamps(node) {
            let stamp = if stat.is_settled() {
                stat.stamp()
            } else {
                Stamps::UNKNOWN
            };
            stamps.pages.set(stamp);
            // The invalidator then has nothing to add. Its notification would void the kernel's next question.
            stamps.attrs.set(stat.stamp());
        }
    }

    /// While the kernel waits for the first `filling` bytes of `index`, this makes it drop all else of that database.
    pub(super) fn take_in_hosts_work(&self, index: NodeId, filling: u64, work: &HostWork) {
        let [database, log] = self.database_and_log(index);
        for (node, may_have_grown, from) in [
            (Some(index), work.has_committed, filling),
            (log, work.has_committed, 0),
            (database, work.has_checkpointed, 0),
        ] {
            let Some(node) = node else { continue };
            if may_have_grown {
                self.raise_size(node, from);
            }
            self.kernel.notify(|kernel| kernel.drop_pages(node, from..u64::MAX));
        }
    }

    /// Gives the kernel the file's last byte, if that lies beyond `from`, and with it the size. Drop the pages afterwards.
    ///
    /// Dropping the attributes is not enough. The kernel then asks for them before it reads, but ignores the answer if any
    /// notification or write has come meanwhile, and cuts the read at the old size. SQLite takes the rest for zeros.
    fn raise_size(&self, node: NodeId, from: u64) {
        let Some(handle) = self.handles.any(node) else { return };
        let mut byte = [0];
        if let Ok(stat) = handle.file.stat()
            && stat.size > from
            && read_at(&handle.file, &mut byte, stat.size - 1) == Ok(1)
        {
            self.kernel.notify(|kernel| kernel.store(node, stat.size - 1, &byte));
        }
    }

    /// The open index of the database `node`.
    fn index_of(&self, node: NodeId) -> Option<Arc<WalIndex>> {
        let Place { parent, name } = self.place_of(node)?;
        self.wal_indexes
            .get(self.node_named(parent, name.as_name().bytes(), INDEX_SUFFIX)?)
    }

    /// The nodes of the two other files that go with the SQLite index `index`.
    fn database_and_log(&self, index: NodeId) -> [Option<NodeId>; 2] {
        let place = self.place_of(index);
        [&b""[..], LOG_SUFFIX].map(|suffix| {
            let Place { parent, name } = place.as_ref()?;
            let node = self.node_named(*parent, name.as_name().bytes().strip_suffix(INDEX_SUFFIX)?, suffix)?;
            // Dropping the first page of another index could wait for the very thread that drops it.
            self.wal_indexes.get(node).is_none().then_some(node)
        })
    }

    fn node_named(&self, dir: NodeId, stem: &[u8], suffix: &[u8]) -> Option<NodeId> {
        let name = [stem, suffix].concat();
        let slot = Slot::new(dir, Name::new(&name).ok()?);
        self.access.tree().current(slot).map(|(node, _)| node)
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
