//! What the callers' requests tell the warmer: that they are busy, and what they are about to need.

use std::num::NonZeroUsize;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{Sender, channel};
use std::time::Instant;

use lru::LruCache;

use super::Warmer;
use crate::contain::tree::NodeId;
use crate::fs::cache::{Entry, LONG_TTL};
use crate::sys::backing::Caller;

/// After this many lookups in one directory, listing it is cheaper than the lookups that will follow.
const MANY_LOOKUPS: u32 = 8;
const REMEMBERED: NonZeroUsize = NonZeroUsize::new(1024).unwrap();

pub(super) enum Demand {
    /// Callers look up one name after another in this directory.
    Dir(NodeId),
    /// A caller waits for all that is beneath `top`, until `_waiter` is dropped or the time has come.
    Tree {
        top: NodeId,
        until: Instant,
        _waiter: Sender<()>,
    },
}

pub(super) struct Demands {
    pub waiting: Vec<Demand>,
    /// The lookups in each directory, and when the first was.
    lookups: LruCache<NodeId, (u32, Instant)>,
    /// The trees that were waited for once.
    awaited: LruCache<NodeId, ()>,
}

impl Default for Demands {
    fn default() -> Self {
        Self {
            waiting: Vec::new(),
            lookups: LruCache::new(REMEMBERED),
            awaited: LruCache::new(REMEMBERED),
        }
    }
}

impl Warmer {
    /// Call this for every request.
    pub fn note_request(&self, caller: Caller) {
        // What the kernel sends of its own accord has no pid.
        if caller.pid != 0 && !caller.is_replayer {
            self.callers_were_busy.store(true, Ordering::Relaxed);
        }
    }

    /// A lookup in `dir` has found `entry`.
    pub fn note_lookup(&self, caller: Caller, dir: NodeId, entry: &Entry) {
        // A listing would not spare the lookups of a name that the kernel may not keep.
        if !self.mount.settings.warms || caller.is_replayer || entry.ttl != LONG_TTL {
            return;
        }
        let mut demands = self.demands.lock();
        let (count, since) = demands.lookups.get_or_insert_mut(dir, || (0, Instant::now()));
        if since.elapsed() > LONG_TTL {
            (*count, *since) = (0, Instant::now());
        }
        *count = count.saturating_add(1);
        if *count == MANY_LOOKUPS && demands.waiting.len() < REMEMBERED.get() {
            demands.waiting.push(Demand::Dir(dir));
            self.demands.wake();
        }
    }

    /// If whoever opens `file` is about to look at a whole tree, the first such open waits here for that to be warmed. Call
    /// this with no lock held. The kernel holds none for an open either.
    pub fn warm_after_open(&self, file: NodeId, size: u64) {
        if !self.is_on() {
            return;
        }
        let Some((top, wait)) = self.mount.hooks.habits.walk_after_open(&self.mount.access, file, size) else {
            return;
        };
        let mut demands = self.demands.lock();
        // Only one caller waits at a time, since each takes up a worker, and the replayer needs one too.
        let is_taken = demands.waiting.iter().any(|it| matches!(it, Demand::Tree { .. }));
        if is_taken || demands.awaited.put(top, ()).is_some() {
            return;
        }
        let until = Instant::now() + wait;
        let (_waiter, done) = channel();
        demands.waiting.push(Demand::Tree { top, until, _waiter });
        drop(demands);
        self.demands.wake();
        let _ = done.recv_timeout(wait);
    }
}
