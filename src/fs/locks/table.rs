//! Locks, taken on the backing file so that the host and the mount exclude each other.
//!
//! `flock` locks go on the handle's own descriptor. Each owner of POSIX locks gets a descriptor of its own, and
//! its locks become OFD locks on that. A request that must wait is parked and tried again; no thread blocks on it.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use rangemap::RangeMap;
use rustix::fs::FlockOperation;
use rustix::io::Errno;
use smallvec::SmallVec;

use super::lmdb;
use crate::contain::door::OpenFile;
use crate::contain::tree::NodeId;
use crate::fs::mailbox::Mailbox;
use crate::fs::mount::Mount;
use crate::fs::open::{Handle, HandleId, OpenFiles, Permit};
use crate::refusals::{Error, Reason, Result};
use crate::sys::backing::{Caller, Lock, LockMode};

const MAX_RANGES: usize = 10_000;
const MAX_WAITERS: usize = 4096;
/// How soon a waiter notices that the host has unlocked. Unlocking through the mount wakes it at once.
const RETRY: Duration = Duration::from_millis(5);

#[derive(Clone)]
pub struct LockRequest {
    pub caller: Caller,
    pub handle: HandleId,
    /// Who owns a POSIX lock. `None` for `flock`.
    pub owner: Option<u64>,
    pub lock: Lock,
    /// The id of the kernel's request, if the caller wants to wait for the lock.
    pub wait: Option<u64>,
    /// It opens an LMDB database, which only one side can have at a time.
    pub opens_lmdb: bool,
}

/// Gets the outcome of a request.
pub trait Answer: FnOnce(Result<()>) + Send + 'static {}

impl<F: FnOnce(Result<()>) + Send + 'static> Answer for F {}

pub struct LockTable {
    mount: Arc<Mount>,
    files: Arc<OpenFiles>,
    holders: Mutex<HashMap<NodeId, Vec<LockHolder>>>,
    /// Oldest first.
    pub waiters: Mailbox<Vec<(LockRequest, Box<dyn Answer>)>>,
}

/// One owner's POSIX locks on one file.
struct LockHolder {
    owner: u64,
    pid: u32,
    file: OpenFile,
    /// The handle whose own descriptor that is, if no other could be opened.
    shares_handle: Option<HandleId>,
    writable: bool,
    ranges: RangeMap<u64, LockMode>,
    /// The handles that it locked through. OFD locks get no unlock when they are closed.
    handles: SmallVec<[HandleId; 2]>,
    /// The [`lmdb::claim`] that all holders on the lock file of an LMDB database share. With it, their locks are moved.
    claim: Option<OpenFile>,
    _permit: Permit,
}

impl LockHolder {
    fn set(&self, lock: &Lock) -> rustix::io::Result<()> {
        match self.claim {
            Some(_) => lmdb::moved(lock).set_on(&self.file),
            None => lock.set_on(&self.file),
        }
    }
}

impl Drop for LockHolder {
    fn drop(&mut self) {
        // The descriptor may be shared with a handle, and then outlives this.
        let _ = Lock::UNLOCK_ALL.set_on(&self.file);
    }
}

impl LockTable {
    pub fn new(mount: &Arc<Mount>, files: &Arc<OpenFiles>) -> Self {
        Self {
            mount: Arc::clone(mount),
            files: Arc::clone(files),
            holders: Mutex::default(),
            waiters: Mailbox::default(),
        }
    }

    /// Whether any POSIX lock is held on `node` through the mount.
    pub fn any_on(&self, node: NodeId) -> bool {
        self.holders.lock().contains_key(&node)
    }

    /// Whether a caller has a POSIX write lock on the byte at `offset` of `node`.
    pub fn is_write_locked(&self, node: NodeId, offset: u64) -> bool {
        let holders = self.holders.lock();
        let mut holders = holders.get(&node).into_iter().flatten();
        holders.any(|holder| holder.ranges.get(&offset) == Some(&LockMode::Write))
    }

    /// Whether `request` may end a write lock of its owner's.
    pub fn gives_up_write_lock(&self, request: &LockRequest) -> bool {
        let Some(handle) = self.files.handles.get(request.handle) else {
            return false;
        };
        let Some(owner) = request.owner else {
            return request.lock.mode != LockMode::Write && handle.flocked.load(Ordering::Relaxed);
        };
        let holders = self.holders.lock();
        let on_node = holders.get(&handle.node).into_iter().flatten();
        let own = on_node.filter(|holder| holder.owner == owner);
        let mut held = own.flat_map(|holder| holder.ranges.overlapping(&request.lock.range));
        request.lock.mode != LockMode::Write && held.any(|(_, mode)| *mode == LockMode::Write)
    }

    /// Drops the `flock` of a handle that was closed, and the locks of each owner that has no other handle left.
    pub fn release_handle(&self, id: HandleId, handle: &Handle) {
        self.drop_holders(handle.node, |holder| {
            holder.handles.retain(|other| *other != id);
            holder.handles.is_empty()
        });
        if handle.flocked.load(Ordering::Relaxed) {
            // Closing is not enough: passthrough keeps the descriptor for as long as anyone has the file open.
            let _ = rustix::fs::flock(&handle.file, FlockOperation::Unlock);
            self.waiters.wake();
        }
    }

    fn drop_holders(&self, node: NodeId, mut is_done: impl FnMut(&mut LockHolder) -> bool) {
        let mut holders = self.holders.lock();
        let Some(on_node) = holders.get_mut(&node) else { return };
        on_node.retain_mut(|holder| !is_done(holder));
        if on_node.is_empty() {
            holders.remove(&node);
        }
        self.waiters.wake();
    }

    /// The lock that stands in the way of `request`, if any.
    pub fn test(&self, request: &LockRequest) -> Result<Option<Lock>> {
        let handle = self.files.handles.get(request.handle).ok_or(Errno::BADF)?;
        let holders = self.holders.lock();
        let holders = holders.get(&handle.node).map_or(&[][..], Vec::as_slice);
        let (own, others): (Vec<_>, Vec<_>) = holders.iter().partition(|holder| Some(holder.owner) == request.owner);
        // Ask through the owner's own descriptor if it has one, so that its own locks do not count as conflicts.
        let file = own.first().map_or(&handle.file, |holder| &holder.file);
        let mut found = if holders.iter().any(|holder| holder.claim.is_some()) {
            lmdb::moved(&request.lock).test_on(file)?.map(lmdb::moved_back)
        } else {
            request.lock.test_on(file)?
        };
        // An OFD lock has no pid, so take it from the holder if the lock is one of the mount's.
        if let Some(found) = &mut found
            && let Some(holder) = others
                .iter()
                .find(|it| it.ranges.get(&found.range.start) == Some(&found.mode))
        {
            found.pid = holder.pid;
        }
        Ok(found)
    }

    /// Takes or drops a lock, and passes the outcome to `answer`: later, if the request waits.
    pub fn set(&self, request: LockRequest, answer: impl Answer) {
        self.answer_or_park(self.try_set(&request), request, answer);
    }

    /// The same, after a first try that had `outcome`.
    pub fn answer_or_park(&self, outcome: Result<()>, request: LockRequest, answer: impl Answer) {
        match outcome {
            Err(Error::Os(Errno::AGAIN)) if request.wait.is_some() => {
                let mut waiters = self.waiters.lock();
                if waiters.len() == MAX_WAITERS {
                    return answer(Err(Errno::NOLCK.into()));
                }
                waiters.push((request, Box::new(answer)));
            }
            outcome => answer(outcome),
        }
        self.waiters.wake();
    }

    /// Gives up the parked request `id`, if there is one.
    pub fn interrupt(&self, id: u64) {
        for (_, answer) in self.waiters.lock().extract_if(.., |(it, _)| it.wait == Some(id)) {
            answer(Err(Errno::INTR.into()));
        }
    }

    /// A process has closed one of its descriptors of the file, which drops all its POSIX locks there.
    pub fn release_owner(&self, node: NodeId, owner: u64) {
        self.drop_holders(node, |holder| holder.owner == owner);
    }

    /// The thread that tries the parked requests again. Nothing tells when the host unlocks, so it polls.
    pub fn run_waiter(&self) {
        while let Some(mut waiters) = self.waiters.wait(Vec::is_empty, None) {
            for (request, answer) in std::mem::take(&mut *waiters) {
                match self.try_set(&request) {
                    Err(Error::Os(Errno::AGAIN)) => waiters.push((request, answer)),
                    outcome => answer(outcome),
                }
            }
            if !waiters.is_empty() {
                self.waiters.pause(waiters, RETRY);
            }
        }
    }

    /// Takes or drops a lock without waiting. `EAGAIN` if another stands in the way.
    pub fn try_set(&self, request: &LockRequest) -> Result<()> {
        let handle = self.files.handles.get(request.handle).ok_or(Errno::BADF)?;
        let Some(owner) = request.owner else {
            let operation = match request.lock.mode {
                LockMode::Read => FlockOperation::NonBlockingLockShared,
                LockMode::Write => FlockOperation::NonBlockingLockExclusive,
                LockMode::Unlock => FlockOperation::Unlock,
            };
            handle.flocked.store(true, Ordering::Relaxed);
            return Ok(rustix::fs::flock(&handle.file, operation)?);
        };
        let mut all = self.holders.lock();
        let ranges: usize = all.values().flatten().map(|holder| holder.ranges.len()).sum();
        let holders = all.entry(handle.node).or_default();
        let outcome = self.try_set_posix(holders, owner, &handle, request, ranges >= MAX_RANGES);
        holders.retain(|holder| !holder.ranges.is_empty());
        if holders.is_empty() {
            all.remove(&handle.node);
        }
        outcome
    }

    /// `holders` are those of the file. `full` says that the mount holds as many ranges as it allows.
    fn try_set_posix(
        &self,
        holders: &mut Vec<LockHolder>,
        owner: u64,
        handle: &Handle,
        request: &LockRequest,
        full: bool,
    ) -> Result<()> {
        let Lock { mode, range, pid } = request.lock.clone();
        let index = holders.iter().position(|holder| holder.owner == owner);
        let splits = |holder: &LockHolder| {
            let held = holder.ranges.get_key_value(&range.start);
            held.is_some_and(|(held, _)| held.start < range.start && range.end < held.end)
        };
        // At the limit, refuse whatever could add a range. An unlock does that if it cuts a hole in a held one.
        if full && (mode != LockMode::Unlock || index.is_some_and(|index| splits(&holders[index]))) {
            return Err(Reason::TooManyLocks.at(self.mount.path_of(handle.node)).into());
        }
        let index = match index {
            None if mode == LockMode::Unlock => return Ok(()),
            Some(index) if mode != LockMode::Write || holders[index].writable => index,
            // A first lock, or the first write lock of an owner whose descriptor allows only read locks.
            old => {
                let mut holder = self.new_holder(holders, owner, handle, request)?;
                // The old descriptor has only read locks, so the new one can take them too before the old one lets go.
                // No other process can get in between.
                if let Some(old) = old.map(|old| &holders[old]) {
                    for (range, &mode) in old.ranges.iter() {
                        let range = range.clone();
                        holder.set(&Lock { mode, range, pid })?;
                    }
                    holder.ranges = old.ranges.clone();
                    holder.handles = old.handles.clone();
                }
                holders.retain(|holder| holder.owner != owner);
                holders.push(holder);
                holders.len() - 1
            }
        };
        let holder = &mut holders[index];
        holder.set(&request.lock)?;
        if mode == LockMode::Unlock {
            holder.ranges.remove(range)
        } else {
            holder.ranges.insert(range, mode)
        }
        if !holder.handles.contains(&request.handle) {
            holder.handles.push(request.handle);
        }
        Ok(())
    }

    /// Opens the descriptor on which `owner` will hold its locks. `others` are the holders that the file has.
    fn new_holder(
        &self,
        others: &[LockHolder],
        owner: u64,
        handle: &Handle,
        request: &LockRequest,
    ) -> Result<LockHolder> {
        let permit = self.files.budget.permit(request.caller.pid).ok_or(Errno::NOLCK)?;
        let (file, shares_handle) = match handle.file.duplicate() {
            Ok(file) => (file, None),
            // Its mode or its place no longer lets it be opened. One owner can use the handle's descriptor.
            Err(_) if others.iter().all(|other| other.shares_handle != Some(request.handle)) => {
                (handle.file.clone(), Some(request.handle))
            }
            Err(_) => return Err(Errno::NOLCK.into()),
        };
        let mut claim = others.iter().find_map(|other| other.claim.clone());
        if claim.is_none() && request.opens_lmdb {
            claim = match lmdb::claim(&handle.file) {
                Ok(claim) => Some(claim),
                Err(Errno::AGAIN) => return Err(Reason::DatabaseInUse.at(self.mount.path_of(handle.node)).into()),
                Err(_) => return Err(Errno::NOLCK.into()),
            };
        }
        Ok(LockHolder {
            owner,
            pid: request.lock.pid,
            file,
            shares_handle,
            writable: handle.is_writable(),
            ranges: RangeMap::new(),
            handles: SmallVec::new(),
            claim,
            _permit: permit,
        })
    }
}
