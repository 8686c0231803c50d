//! What the callers' requests tell the warmer: that they are busy, and what they are about to need.

use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::mpsc::{Sender, channel};
use std::time::Instant;

use lru::LruCache;

use crate::contain::tree::NodeId;
use crate::fs::cache::LONG_TTL;
use crate::fs::mailbox::Mailbox;
use crate::fs::{Entry, Mirror};
use crate::sys::backing::Caller;

/// This many lookups in one directory are a pile.
const PILE: u32 = 8;
const REMEMBERED: NonZeroUsize = NonZeroUsize::new(1024).unwrap();

pub struct Warmer {
    pub(super) is_on: bool,
    /// Whether a caller has made a request since the warmer last looked.
    pub(super) is_disturbed: AtomicBool,
    pub(super) demands: Mailbox<Demands>,
    pub(super) listings: AtomicU64,
}

pub(super) enum Demand {
    /// Lookups pile up in this directory.
    Pile(NodeId),
    /// A caller waits for the work tree at `top`, until `_waiter` is dropped or the time has come.
    WorkTree {
        top: NodeId,
        until: Instant,
        _waiter: Sender<()>,
    },
}

pub(super) struct Demands {
    pub waiting: Vec<Demand>,
    /// The lookups in each directory, and when the first was.
    lookups: LruCache<NodeId, (u32, Instant)>,
    /// Those that were waited for once.
    work_trees: LruCache<NodeId, ()>,
}

impl Default for Demands {
    fn default() -> Self {
        Self {
            waiting: Vec::new(),
            lookups: LruCache::new(REMEMBERED),
            work_trees: LruCache::new(REMEMBERED),
        }
    }
}

impl Warmer {
    pub fn new(is_on: bool) -> Self {
        let (is_disturbed, demands, listings) = Default::default();
        Self {
            is_on,
            is_disturbed,
            demands,
            listings,
        }
    }

    pub fn note_request(&self, caller: Caller) {
        // What the kernel sends of its own accord has no pid.
        if caller.pid != 0 && !caller.is_replayer {
            self.is_disturbed.store(true, Ordering::Relaxed);
        }
    }

    /// A lookup in `dir` has found `entry`.
    pub fn note_lookup(&self, caller: Caller, dir: NodeId, entry: &Entry) {
        // A listing would not spare the lookups of a name that the kernel may not keep.
        if !self.is_on || caller.is_replayer || entry.ttl != LONG_TTL {
            return;
        }
        let mut demands = self.demands.lock();
        let (count, since) = demands.lookups.get_or_insert_mut(dir, || (0, Instant::now()));
        if since.elapsed() > LONG_TTL {
            (*count, *since) = (0, Instant::now());
        }
        *count = count.saturating_add(1);
        if *count == PILE && demands.waiting.len() < REMEMBERED.get() {
            demands.waiting.push(Demand::Pile(dir));
            self.demands.ring();
        }
    }

    pub fn listings(&self) -> u64 {
        self.listings.load(Ordering::Relaxed)
    }

    pub fn stop(&self) {
        self.demands.close();
    }
}

impl Mirror {
    /// Call this with no lock held. The kernel holds none for an open either.
    pub(in crate::fs) fn warm_after_open(&self, file: NodeId, size: u64) {
        if !self.warmer.is_on || !self.features().readdirplus {
            return;
        }
        let Some((top, wait)) = self.hooks.habits.walk_after_open(&self.access, file, size) else {
            return;
        };
        let mut demands = self.warmer.demands.lock();
        // Each caller that waits takes up a worker, and the replayer needs one too.
        let is_taken = demands
            .waiting
            .iter()
            .any(|demand| matches!(demand, Demand::WorkTree { .. }));
        if is_taken || demands.work_trees.put(top, ()).is_some() {
            return;
        }
        let (until, (_waiter, done)) = (Instant::now() + wait, channel());
        demands.waiting.push(Demand::WorkTree { top, until, _waiter });
        drop(demands);
        self.warmer.demands.ring();
        let _ = done.recv_timeout(wait);
    }
}
