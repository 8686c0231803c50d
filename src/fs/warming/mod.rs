//! Fills the kernel's caches before callers ask, by having the replayer list directories in the mount.
//!
//! It walks the tree while the callers are idle, and lists at once what they are about to need. The replayer is served like
//! any caller, so nothing is cached that a caller could not have had cached.
//!
//! `demands` is what requests tell the [`Warmer`]. This file is its thread, which never touches the backing store itself.

mod demands;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use super::cache::{Caches, LONG_TTL};
use super::events::Events;
use super::hooks::Replay;
use super::mailbox::Mailbox;
use super::mount::Mount;
use crate::contain::tree::NodeId;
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

pub struct Warmer {
    mount: Arc<Mount>,
    cache: Arc<Caches>,
    events: Arc<Events>,
    demands: Mailbox<Demands>,
    /// Whether a caller has made a request since the thread last looked.
    callers_were_busy: AtomicBool,
    listings: AtomicU64,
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
            listings: AtomicU64::new(0),
        }
    }

    /// Without `READDIRPLUS`, a listing tells the kernel nothing about its entries.
    fn is_on(&self) -> bool {
        self.mount.settings.warms && self.mount.features().readdirplus
    }

    pub fn listings(&self) -> u64 {
        self.listings.load(Ordering::Relaxed)
    }

    pub fn stop(&self) {
        self.demands.close();
    }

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
                None if self.callers_were_busy.swap(false, Ordering::Relaxed) || self.has_edits_to_announce() => {
                    due = Instant::now() + PAUSE;
                }
                None => self.take_step(&mut walk),
            }
        }
    }

    /// A listing would tell the kernel of the host's new names, and the `mknod` that is to announce one would then fail.
    fn has_edits_to_announce(&self) -> bool {
        self.mount.settings.raises_events && (!self.cache.pending.is_empty() || self.cache.edits.are_waiting())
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
        let dirs = MAX_WATCHES.min(watches.limit() / 4).saturating_sub(watches.count());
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
            self.events.call_plainly(&Replay::List { paths, entries, dirs });
            self.listings.fetch_add(count, Ordering::Relaxed);
        }
        ids
    }
}
