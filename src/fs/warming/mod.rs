//! Fills the kernel's caches before callers ask, by having the replayer list directories in the mount.
//!
//! It walks the tree while the callers are idle, and lists at once what they are about to need. The replayer is served like
//! any caller, so nothing is cached that a caller could not have had cached.
//!
//! Requests leave a [`Demand`] for the [`Warmer`]'s thread, which never touches the backing store itself.

#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, Ordering};
use std::sync::mpsc::{Sender, channel};
use std::time::{Duration, Instant};

use lru::LruCache;
use rustix::time::{ClockId, Timespec, clock_gettime};

use super::cache::{Caches, Entry, LONG_TTL};
use super::events::Events;
use super::hooks::Replay;
use super::mailbox::Mailbox;
use super::mount::Mount;
use crate::contain::tree::{NodeId, Slot};
use crate::refusals::Result;
use crate::sys::backing::{Caller, Stat};

/// The callers count as idle after this long without a request.
const PAUSE: Duration = Duration::from_millis(250);
/// Nothing is warmed once the mount has this many nodes or watches, whoever has asked for them.
const MAX_NODES: usize = 50_000;
const MAX_WATCHES: usize = 8192;
/// How long one walk may keep the disk busy.
const MAX_TIME: Duration = Duration::from_secs(5);
/// An event waits for the listing that is under way, so that is cut short here.
const MAX_ENTRIES: usize = 5000;
/// Waking the replayer costs more than a small listing, so it is given this many directories at a time.
const DIRS_PER_CALL: usize = 16;
/// After this many lookups in one directory, listing it is cheaper than the lookups that will follow.
const MANY_LOOKUPS: u32 = 8;
const REMEMBERED: NonZeroUsize = NonZeroUsize::new(1024).unwrap();

pub struct Warmer {
    mount: Arc<Mount>,
    cache: Arc<Caches>,
    events: Arc<Events>,
    pub demands: Mailbox<Demands>,
    /// Whether a caller has made a request since the thread last looked.
    callers_were_busy: AtomicBool,
    /// The host's edits from before this [`file_time`] have all been announced.
    announced_until: AtomicI64,
    pub listings: AtomicU64,
}

/// What the callers are about to need.
enum Demand {
    /// Callers look up one name after another in this directory.
    Dir(NodeId),
    /// A caller waits for all that is beneath `top`, until `_waiter` is dropped or the time has come.
    Tree {
        top: NodeId,
        until: Instant,
        _waiter: Sender<()>,
    },
}

pub struct Demands {
    waiting: Vec<Demand>,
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

/// A walk through the tree, the shallow directories first.
struct Walk {
    next: VecDeque<NodeId>,
    /// The directories that most programs leave out. They wait until `next` is empty.
    last: VecDeque<NodeId>,
    begun: Instant,
    spent: Duration,
    /// Whether the kernel may have listings whose entries have expired.
    is_repeated: bool,
}

impl Walk {
    fn new(top: NodeId, is_repeated: bool) -> Self {
        Self {
            next: [top].into(),
            last: VecDeque::new(),
            begun: Instant::now(),
            spent: Duration::ZERO,
            is_repeated,
        }
    }

    fn is_over(&self) -> bool {
        self.spent > MAX_TIME || (self.next.is_empty() && self.last.is_empty())
    }
}

impl Warmer {
    pub fn new(mount: &Arc<Mount>, cache: &Arc<Caches>, events: &Arc<Events>) -> Self {
        Self {
            mount: Arc::clone(mount),
            cache: Arc::clone(cache),
            events: Arc::clone(events),
            demands: Mailbox::default(),
            callers_were_busy: AtomicBool::new(false),
            announced_until: AtomicI64::new(file_time()),
            listings: AtomicU64::new(0),
        }
    }

    /// Without `READDIRPLUS`, a listing tells the kernel nothing about its entries.
    fn is_on(&self) -> bool {
        self.mount.settings.warms && self.mount.features().readdirplus
    }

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

    /// The warmer's thread.
    pub fn run(&self) {
        if !self.is_on() {
            return;
        }
        let mut walk = Walk::new(NodeId::ROOT, false);
        let mut due = Instant::now() + PAUSE;
        let is_empty = |demands: &Demands| demands.waiting.is_empty();
        while let Some(mut demands) = self.demands.wait(is_empty, (!walk.is_over()).then_some(due)) {
            // The latest first, since callers have probably moved on from the older ones.
            let demand = demands.waiting.pop();
            drop(demands);
            match demand {
                Some(Demand::Dir(dir)) => {
                    self.warm(vec![dir], true);
                    // What the last walk has cached is expiring.
                    if walk.begun.elapsed() > LONG_TTL {
                        walk = Walk::new(NodeId::ROOT, true);
                    }
                }
                Some(Demand::Tree { .. }) if walk.is_over() => {}
                Some(Demand::Tree { top, until, _waiter }) => {
                    let mut walk = Walk::new(top, false);
                    while !walk.next.is_empty() && Instant::now() < until {
                        self.take_step(&mut walk);
                    }
                }
                None if self.callers_were_busy.swap(false, Ordering::Relaxed) || self.check_for_unannounced() => {
                    due = Instant::now() + PAUSE;
                }
                None => self.take_step(&mut walk),
            }
        }
    }

    /// Whether some edit of the host's has yet to be announced. If none has, this notes the time.
    fn check_for_unannounced(&self) -> bool {
        let now = file_time();
        let is_behind = self.mount.settings.raises_events && !self.cache.has_caught_up();
        if !is_behind {
            self.announced_until.store(now, Ordering::Relaxed);
        }
        is_behind
    }

    /// Whether the replayer's listing has to end before `slot`, where it has found `stat`, because the host may just have
    /// made that name. Once the kernel knows a name, the `mknod` that is to raise `IN_CREATE` for it fails.
    pub fn must_stop_at(&self, slot: Slot<'_>, stat: &Stat, stat_of_dir: impl FnOnce() -> Result<Stat>) -> bool {
        let is_recent = |stat: &Stat| nanoseconds(stat.ctime) >= self.announced_until.load(Ordering::Relaxed);
        // A new name changes its directory too, which tells it from an old file that is being written.
        self.mount.settings.raises_events
            && is_recent(stat)
            && self.mount.node_at(slot).is_none()
            && stat_of_dir().is_ok_and(|dir| is_recent(&dir))
    }

    /// Has the next few directories of `walk` listed, and adds their subdirectories to it.
    fn take_step(&self, walk: &mut Walk) {
        let start = Instant::now();
        let queue = if walk.next.is_empty() {
            &mut walk.last
        } else {
            &mut walk.next
        };
        let dirs = Vec::from_iter(queue.drain(..queue.len().min(DIRS_PER_CALL)));
        let mut unlisted = dirs.clone();
        unlisted.retain(|&dir| !self.cache.was_listed(dir));
        let worth_listing = self.warm(dirs, walk.is_repeated);
        let has_progressed = unlisted.iter().any(|&dir| self.cache.was_listed(dir));
        for dir in worth_listing {
            // The replayer stops early if the directories before this one have had too many entries.
            if has_progressed && !self.cache.was_listed(dir) {
                walk.next.push_front(dir);
                continue;
            }
            let tree = self.mount.tree();
            for subdir in tree.subdirs(dir) {
                match tree.path(subdir) {
                    Ok(path) if self.mount.hooks.habits.is_seldom_walked(&path) => walk.last.push_back(subdir),
                    _ => walk.next.push_back(subdir),
                }
            }
        }
        walk.spent += start.elapsed();
    }

    /// Has the replayer list those of `ids` that are worth it, and returns them. Only with `afresh` is one listed again that
    /// has been listed before.
    fn warm(&self, mut ids: Vec<NodeId>, afresh: bool) -> Vec<NodeId> {
        let watches = &self.cache.watches;
        let nodes = self.mount.tree().node_count();
        let entries = MAX_NODES.saturating_sub(nodes).min(MAX_ENTRIES);
        // Each directory that is found gets a watch. Most of those are left for the directories that callers use.
        let dirs = MAX_WATCHES.min(watches.limit / 4).saturating_sub(watches.count());
        if !self.events.has_replayer() || entries == 0 || dirs == 0 {
            return Vec::new();
        }
        // Without a watch, the kernel would forget it all within milliseconds.
        ids.retain(|&id| watches.has(id));
        let mut paths = Vec::new();
        for &id in &ids {
            match self.cache.was_listed(id) {
                true if afresh => self.mount.kernel().drop_content(id),
                true => continue,
                false => {}
            }
            paths.extend(self.mount.tree().path(id));
        }
        let count = paths.len() as u64;
        if count > 0 {
            self.check_for_unannounced();
            self.events.call_plainly(&Replay::List { paths, entries, dirs });
            self.listings.fetch_add(count, Ordering::Relaxed);
        }
        ids
    }
}

/// The present by the clock that the kernel stamps files with. No later change gets an earlier time.
fn file_time() -> i64 {
    nanoseconds(clock_gettime(ClockId::RealtimeCoarse))
}

fn nanoseconds(time: Timespec) -> i64 {
    time.tv_sec.saturating_mul(1_000_000_000).saturating_add(time.tv_nsec)
}
