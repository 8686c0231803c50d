//! Fills the kernel's caches before callers ask, by having the replayer list directories in the mount.
//!
//! It walks the tree while the callers are idle. And where their lookups pile up, as git's do, one listing answers the rest.
//! The replayer is served like any caller, so nothing is cached that a caller could not have had cached.

use std::collections::VecDeque;
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use lru::LruCache;

use super::cache::LONG_TTL;
use super::mailbox::Mailbox;
use super::{Entry, Mirror, Replay};
use crate::backing::Caller;
use crate::path::RelPath;
use crate::tree::{NodeId, Stamps};

/// The callers count as idle after this long without a request.
const PAUSE: Duration = Duration::from_millis(250);
/// Nothing is warmed once the mount has this many nodes or watches, whoever has asked for them.
const MAX_NODES: usize = 50_000;
const MAX_WATCHES: usize = 8192;
/// How long one walk may keep the disk busy.
const MAX_TIME: Duration = Duration::from_secs(5);
/// An event waits for the listing that is under way, so that is cut short here.
const MAX_ENTRIES: usize = 5000;
/// This many lookups in one directory are a pile.
const PILE: u32 = 8;
const DIRS_COUNTED: NonZeroUsize = NonZeroUsize::new(1024).unwrap();
/// These are large, and `git status` and most searches leave them out. So they come last.
const LAST: [&[u8]; 7] = [
    b".git",
    b"node_modules",
    b"target",
    b".venv",
    b"__pycache__",
    b"build",
    b"dist",
];

pub struct Warmer {
    is_on: bool,
    /// Whether a caller has made a request since the warmer last looked.
    is_disturbed: AtomicBool,
    piles: Mailbox<Piles>,
    listings: AtomicU64,
}

struct Piles {
    /// The lookups in each directory, and when the first was.
    counts: LruCache<NodeId, (u32, Instant)>,
    unlisted: Vec<NodeId>,
}

impl Default for Piles {
    fn default() -> Self {
        Self {
            counts: LruCache::new(DIRS_COUNTED),
            unlisted: Vec::new(),
        }
    }
}

/// A walk through the tree, the shallow directories first.
struct WarmingWalk {
    next: VecDeque<NodeId>,
    last: VecDeque<NodeId>,
    begun: Instant,
    spent: Duration,
    /// Whether the kernel may have listings whose entries have expired.
    is_repeated: bool,
}

impl WarmingWalk {
    fn new(is_repeated: bool) -> Self {
        Self {
            next: [NodeId::ROOT].into(),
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
    pub fn new(is_on: bool) -> Self {
        let (is_disturbed, piles, listings) = Default::default();
        Self {
            is_on,
            is_disturbed,
            piles,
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
        let mut piles = self.piles.lock();
        let (count, since) = piles.counts.get_or_insert_mut(dir, || (0, Instant::now()));
        if since.elapsed() > LONG_TTL {
            (*count, *since) = (0, Instant::now());
        }
        *count = count.saturating_add(1);
        if *count == PILE && piles.unlisted.len() < DIRS_COUNTED.get() {
            piles.unlisted.push(dir);
            self.piles.ring();
        }
    }

    pub fn listings(&self) -> u64 {
        self.listings.load(Ordering::Relaxed)
    }

    pub fn stop(&self) {
        self.piles.close();
    }
}

impl Mirror {
    pub(super) fn run_warmer(&self) {
        if !self.warmer.is_on || !self.features().readdirplus {
            return;
        }
        let (mut walk, mut due) = (WarmingWalk::new(false), Instant::now() + PAUSE);
        let has_no_pile = |piles: &Piles| piles.unlisted.is_empty();
        while let Some(mut piles) = self.warmer.piles.wait(has_no_pile, (!walk.is_over()).then_some(due)) {
            // Callers have probably moved on from the older ones.
            let piled = piles.unlisted.pop();
            drop(piles);
            if let Some(dir) = piled {
                self.warm(dir, true);
                // What the last walk has cached is expiring.
                if walk.begun.elapsed() > LONG_TTL {
                    walk = WarmingWalk::new(true);
                }
            } else if self.warmer.is_disturbed.swap(false, Ordering::Relaxed) || self.has_edits_to_announce() {
                due = Instant::now() + PAUSE;
            } else {
                self.take_step(&mut walk);
            }
        }
    }

    /// A new name that the replayer has found could no longer be announced as new.
    fn has_edits_to_announce(&self) -> bool {
        let events = self.cache.events.as_ref();
        events.is_some_and(|events| !self.cache.pending.is_empty() || events.edits.are_waiting())
    }

    fn take_step(&self, walk: &mut WarmingWalk) {
        let Some(dir) = walk.next.pop_front().or_else(|| walk.last.pop_front()) else {
            return;
        };
        let start = Instant::now();
        if self.warm(dir, walk.is_repeated) {
            let tree = self.access.tree();
            let is_last = |path: RelPath| path.names().any(|name| LAST.contains(&name.bytes()));
            for subdir in tree.subdirs(dir) {
                if tree.path(subdir).is_ok_and(is_last) {
                    walk.last.push_back(subdir);
                } else {
                    walk.next.push_back(subdir);
                }
            }
        }
        walk.spent += start.elapsed();
    }

    /// Returns whether `dir` was listed. With `afresh`, that is so even if the kernel has the listing.
    fn warm(&self, dir: NodeId, afresh: bool) -> bool {
        let (watches, tree) = (&self.cache.watches, self.access.tree());
        let (path, entries) = (
            tree.path(dir),
            MAX_NODES.saturating_sub(tree.node_count()).min(MAX_ENTRIES),
        );
        let was_listed = tree
            .stamps(dir)
            .is_some_and(|stamps| stamps.pages.get() != Stamps::NOTHING);
        drop(tree);
        // Each directory that is found gets a watch. Most of those are left for the directories that callers use.
        let dirs = MAX_WATCHES.min(watches.limit() / 4).saturating_sub(watches.count());
        let (Some(events), Ok(path)) = (&self.events, path) else {
            return false;
        };
        // Without a watch, the kernel would forget it all within milliseconds.
        if entries == 0 || dirs == 0 || !watches.has(dir) {
            return false;
        }
        if afresh && was_listed {
            self.kernel.notify(|kernel| kernel.drop_content(dir));
        }
        events.call_plainly(&Replay::List { path, entries, dirs });
        self.warmer.listings.fetch_add(1, Ordering::Relaxed);
        true
    }
}
