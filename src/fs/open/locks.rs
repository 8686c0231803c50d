//! Locks, taken on the backing file so that the host and the mount exclude each other.
//!
//! `flock` locks go on the handle's own descriptor. Each owner of POSIX locks gets a descriptor of its own, and
//! its locks become OFD locks on that. A request that must wait is parked and tried again; no thread blocks on it.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use rangemap::RangeMap;
use rustix::fs::FlockOperation;
use rustix::io::Errno;
use smallvec::SmallVec;

use super::one_side::SideClaim;
use super::{Handle, HandleId, Handles, Permit};
use crate::contain::door::{Access, OpenFile};
use crate::contain::tree::NodeId;
use crate::fs::mailbox::Mailbox;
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
    /// It opens a database that only one side can have at a time.
    pub is_for_one_side: bool,
}

/// Gets the outcome of a parked request.
type Answer = Box<dyn FnOnce(Result<()>) + Send>;

pub struct Locks {
    access: Arc<Access>,
    handles: Arc<Handles>,
    holders: Mutex<HashMap<NodeId, Vec<LockHolder>>>,
    /// By the id of the kernel's request, oldest first.
    waiters: Mailbox<Vec<(u64, LockRequest, Answer)>>,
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
    claim: Option<SideClaim>,
    _permit: Permit,
}

impl LockHolder {
    fn set(&self, lock: &Lock) -> rustix::io::Result<()> {
        match self.claim {
            Some(_) => SideClaim::moved(lock).set_on(&self.file),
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

impl Locks {
    pub(in crate::fs) fn new(access: Arc<Access>, handles: Arc<Handles>) -> Self {
        Self {
            access,
            handles,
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
        let Some(handle) = self.handles.get(request.handle) else {
            return false;
        };
        let Some(owner) = request.owner else {
            return request.lock.mode != LockMode::Write && handle.flocked.load(Ordering::Relaxed);
        };
        let holders = self.holders.lock();
        let own = holders
            .get(&handle.node)
            .into_iter()
            .flatten()
            .filter(|it| it.owner == owner);
        let mut held = own.flat_map(|holder| holder.ranges.overlapping(&request.lock.range));
        request.lock.mode != LockMode::Write && held.any(|(_, mode)| *mode == LockMode::Write)
    }

    /// Drops the `flock` of a handle that was closed, and the locks of each owner that has no other handle left.
    pub(in crate::fs) fn release_handle(&self, id: HandleId, handle: &Handle) {
        self.drop_holders(handle.node, |holder| {
            holder.handles.retain(|other| *other != id);
            holder.handles.is_empty()
        });
        if handle.flocked.load(Ordering::Relaxed) {
            // Closing is not enough: passthrough keeps the descriptor for as long as anyone has the file open.
            let _ = rustix::fs::flock(&handle.file, FlockOperation::Unlock);
            self.waiters.ring();
        }
    }

    fn drop_holders(&self, node: NodeId, mut is_done: impl FnMut(&mut LockHolder) -> bool) {
        let mut holders = self.holders.lock();
        let Some(on_node) = holders.get_mut(&node) else { return };
        on_node.retain_mut(|holder| !is_done(holder));
        if on_node.is_empty() {
            holders.remove(&node);
        }
        self.waiters.ring();
    }

    /// The lock that stands in the way of `request`, if any.
    pub fn test_lock(&self, request: &LockRequest) -> Result<Option<Lock>> {
        let handle = self.handles.get(request.handle).ok_or(Errno::BADF)?;
        let holders = self.holders.lock();
        let holders = holders.get(&handle.node).map_or(&[][..], Vec::as_slice);
        let (own, others): (Vec<_>, Vec<_>) = holders.iter().partition(|holder| Some(holder.owner) == request.owner);
        // Ask through the owner's own descriptor if it has one, so that its own locks do not count as conflicts.
        let file = own.first().map_or(&handle.file, |holder| &holder.file);
        let found = match holders.iter().any(|holder| holder.claim.is_some()) {
            true => SideClaim::moved(&request.lock)
                .test_on(file)?
                .map(SideClaim::moved_back),
            false => request.lock.test_on(file)?,
        };
        // An OFD lock has no pid, so take it from the holder if the lock is one of the mount's.
        Ok(found.map(|found| {
            let holder = others
                .iter()
                .find(|holder| holder.ranges.get(&found.range.start) == Some(&found.mode));
            Lock {
                pid: holder.map_or(found.pid, |holder| holder.pid),
                ..found
            }
        }))
    }

    /// Takes or drops a lock, and passes the outcome to `answer`: later, if `wait` names a request that may wait.
    pub fn set_lock(&self, request: LockRequest, wait: Option<u64>, answer: impl FnOnce(Result<()>) + Send + 'static) {
        self.answer_or_park(self.try_lock(&request), request, wait, answer);
    }

    /// The same, after a first try that had `outcome`.
    pub fn answer_or_park(
        &self,
        outcome: Result<()>,
        request: LockRequest,
        wait: Option<u64>,
        answer: impl FnOnce(Result<()>) + Send + 'static,
    ) {
        match (outcome, wait) {
            (Err(Error::Os(Errno::AGAIN)), Some(id)) => {
                let mut waiters = self.waiters.lock();
                if waiters.len() == MAX_WAITERS {
                    return answer(Err(Errno::NOLCK.into()));
                }
                waiters.push((id, request, Box::new(answer)));
            }
            (outcome, _) => answer(outcome),
        }
        self.waiters.ring();
    }

    /// Gives up the parked request `id`, if there is one.
    pub fn interrupt(&self, id: u64) {
        let mut waiters = self.waiters.lock();
        waiters
            .extract_if(.., |(waiter, ..)| *waiter == id)
            .for_each(|(.., answer)| answer(Err(Errno::INTR.into())));
    }

    /// A process has closed one of its descriptors of the file, which drops all its POSIX locks there.
    pub fn flush(&self, node: NodeId, owner: u64) {
        self.drop_holders(node, |holder| holder.owner == owner);
    }

    pub fn stop(&self) {
        self.waiters.close();
    }

    pub fn run_waiter(&self) {
        while let Some(mut waiters) = self.waiters.wait(Vec::is_empty, None) {
            for (id, request, answer) in std::mem::take(&mut *waiters) {
                match self.try_lock(&request) {
                    Err(Error::Os(Errno::AGAIN)) => waiters.push((id, request, answer)),
                    outcome => answer(outcome),
                }
            }
            if !waiters.is_empty() {
                self.waiters.pause(waiters, RETRY);
            }
        }
    }

    pub fn try_lock(&self, request: &LockRequest) -> Result<()> {
        let handle = self.handles.get(request.handle).ok_or(Errno::BADF)?;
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
        let outcome = self.try_posix_lock(holders, owner, &handle, request, ranges >= MAX_RANGES);
        holders.retain(|holder| !holder.ranges.is_empty());
        if holders.is_empty() {
            all.remove(&handle.node);
        }
        outcome
    }

    /// `holders` are those of the file. `full` says that the mount holds as many ranges as it allows.
    fn try_posix_lock(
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
            holder
                .ranges
                .get_key_value(&range.start)
                .is_some_and(|(held, _)| strictly_contains(held, &range))
        };
        // At the limit, refuse whatever could add a range. An unlock does that if it cuts a hole in a held one.
        if full && (mode != LockMode::Unlock || index.is_some_and(|index| splits(&holders[index]))) {
            let path = self.access.tree().shown_path(handle.node);
            return Err(Reason::TooManyLocks.at(path).into());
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
                    let mut held = old.ranges.iter().map(|(range, &mode)| Lock {
                        mode,
                        range: range.clone(),
                        pid,
                    });
                    held.try_for_each(|lock| holder.set(&lock))?;
                    (holder.ranges, holder.handles) = (old.ranges.clone(), old.handles.clone());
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

    fn new_holder(
        &self,
        others: &[LockHolder],
        owner: u64,
        handle: &Handle,
        request: &LockRequest,
    ) -> Result<LockHolder> {
        let permit = self.handles.permit(request.caller.pid).ok_or(Errno::NOLCK)?;
        let (file, shares_handle) = match handle.file.duplicate() {
            Ok(file) => (file, None),
            // Its mode or its place no longer lets it be opened. One owner can use the handle's descriptor.
            Err(_) if others.iter().all(|other| other.shares_handle != Some(request.handle)) => {
                (handle.file.clone(), Some(request.handle))
            }
            Err(_) => return Err(Errno::NOLCK.into()),
        };
        let mut claim = others.iter().find_map(|other| other.claim.clone());
        if claim.is_none() && request.is_for_one_side {
            claim = Some(SideClaim::take(&handle.file).map_err(|errno| {
                match errno {
                    Errno::AGAIN => Reason::DatabaseInUse
                        .at(self.access.tree().shown_path(handle.node))
                        .into(),
                    _ => Error::Os(Errno::NOLCK),
                }
            })?);
        }
        let (ranges, handles) = Default::default();
        Ok(LockHolder {
            owner,
            pid: request.lock.pid,
            file,
            shares_handle,
            writable: handle.is_writable(),
            ranges,
            handles,
            claim,
            _permit: permit,
        })
    }
}

fn strictly_contains(outer: &Range<u64>, inner: &Range<u64>) -> bool {
    outer.start < inner.start && inner.end < outer.end
}
