//! Fills the kernel's caches before callers ask, by having the replayer list directories in the mount.
//!
//! It walks the tree while the callers are idle, and lists at once what they are about to need. The replayer is served like
//! any caller, so nothing is cached that a caller could not have had cached.

mod demands;

use std::collections::VecDeque;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

pub use demands::Warmer;

use super::cache::LONG_TTL;
use super::{Mirror, Replay};
use crate::contain::tree::{NodeId, Stamps, Tree};
use crate::sys::path::RelPath;
use demands::{Demand, Demands};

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

impl Mirror {
    pub(super) fn run_warmer(&self) {
        // Without that feature, a listing tells the kernel nothing about its entries.
        if !self.warmer.is_on || !self.features().readdirplus {
            return;
        }
        let (mut walk, mut due) = (WarmingWalk::new(NodeId::ROOT, false), Instant::now() + PAUSE);
        let is_empty = |demands: &Demands| demands.waiting.is_empty();
        while let Some(mut demands) = self.warmer.demands.wait(is_empty, (!walk.is_over()).then_some(due)) {
            // Callers have probably moved on from the older ones.
            let demand = demands.waiting.pop();
            drop(demands);
            match demand {
                Some(Demand::Pile(dir)) => {
                    self.warm(vec![dir], true);
                    // What the last walk has cached is expiring.
                    if walk.begun.elapsed() > LONG_TTL {
                        walk = WarmingWalk::new(NodeId::ROOT, true);
                    }
                }
                Some(Demand::WorkTree { .. }) if walk.is_over() => {}
                Some(Demand::WorkTree { top, until, _waiter }) => {
                    let mut walk = WarmingWalk::new(top, false);
                    while !walk.next.is_empty() && Instant::now() < until {
                        self.take_step(&mut walk);
                    }
                }
                None if self.warmer.is_disturbed.swap(false, Ordering::Relaxed) || self.has_edits_to_announce() => {
                    due = Instant::now() + PAUSE;
                }
                None => self.take_step(&mut walk),
            }
        }
    }

    /// A new name that the replayer has found could no longer be announced as new.
    fn has_edits_to_announce(&self) -> bool {
        let events = self.cache.events.as_ref();
        events.is_some_and(|events| !self.cache.pending.is_empty() || events.edits.are_waiting())
    }

    fn take_step(&self, walk: &mut WarmingWalk) {
        let start = Instant::now();
        let queue = if walk.next.is_empty() {
            &mut walk.last
        } else {
            &mut walk.next
        };
        let dirs = Vec::from_iter(queue.drain(..queue.len().min(DIRS_PER_CALL)));
        let mut unlisted = dirs.clone();
        unlisted.retain(|&dir| !was_listed(&self.access.tree(), dir));
        let (listed, tree) = (self.warm(dirs, walk.is_repeated), self.access.tree());
        let is_last = |path: RelPath| self.hooks.habits.is_seldom_walked(&path);
        let has_progressed = unlisted.iter().any(|&dir| was_listed(&tree, dir));
        for dir in listed {
            // The listings before it may have used up the call.
            if has_progressed && !was_listed(&tree, dir) {
                walk.next.push_front(dir);
                continue;
            }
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

    /// Returns those of `ids` that are worth listing. Only with `afresh` is one listed again that a caller has listed.
    fn warm(&self, mut ids: Vec<NodeId>, afresh: bool) -> Vec<NodeId> {
        let watches = &self.cache.watches;
        let entries = MAX_NODES
            .saturating_sub(self.access.tree().node_count())
            .min(MAX_ENTRIES);
        // Each directory that is found gets a watch. Most of those are left for the directories that callers use.
        let dirs = MAX_WATCHES.min(watches.limit() / 4).saturating_sub(watches.count());
        let Some(events) = self
            .events
            .as_ref()
            .filter(|events| events.has_replayer() && entries > 0 && dirs > 0)
        else {
            return Vec::new();
        };
        // Without a watch, the kernel would forget it all within milliseconds.
        ids.retain(|&id| watches.has(id));
        let mut paths = Vec::new();
        for &id in &ids {
            let is_known = was_listed(&self.access.tree(), id);
            if is_known && afresh {
                self.kernel.notify(|kernel| kernel.drop_content(id));
            }
            paths.extend(self.access.tree().path(id).ok().filter(|_| afresh || !is_known));
        }
        let count = paths.len() as u64;
        if count > 0 {
            events.call_plainly(&Replay::List { paths, entries, dirs });
            self.warmer.listings.fetch_add(count, Ordering::Relaxed);
        }
        ids
    }
}

fn was_listed(tree: &Tree, dir: NodeId) -> bool {
    tree.stamps(dir)
        .is_some_and(|stamps| stamps.pages.get() != Stamps::NOTHING)
}
