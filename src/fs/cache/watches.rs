//! Which directories are watched for the host's changes, and the thread that queues those changes for the invalidator.

use std::os::fd::BorrowedFd;
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::Caches;
use super::pending::MAX_PENDING;
use crate::contain::tree::{NodeId, Slot};
use crate::fs::{Cache, Settings};
use crate::sys::backing::{Filesystem, QuietMoment, WatchEvent, WatchId, Watcher};

/// After a batch of events the watcher rests, so that a busy mount wakes it rarely.
pub(super) const REST: Duration = Duration::from_millis(4);
const REST_AFTER_ERROR: Duration = Duration::from_millis(200);
const SECOND_HALF_LOOKS: usize = 8;

/// A directory that the host moved has an old and a new node, which share one watch.
type Nodes = SmallVec<[NodeId; 2]>;

pub struct Watches {
    pub watcher: Option<Watcher>,
    pub limit: usize,
    /// The id of the mount that the root is on.
    root_mount: u64,
    is_root_local: bool,
    table: Mutex<WatchTable>,
}

#[derive(Default)]
struct WatchTable {
    watch_of: HashMap<NodeId, WatchId>,
    nodes_of: HashMap<WatchId, Nodes>,
}

impl Watches {
    /// A mount that caches nothing needs watches only if it raises events.
    pub fn new(settings: &Settings) -> Self {
        let mut watcher = None;
        if (settings.cache != Cache::None || settings.raises_events) && settings.max_watches > 0 {
            watcher = Watcher::new()
                .inspect_err(|errno| tracing::warn!("cannot use inotify, so little is cached: {errno}"))
                .ok();
        }
        let limit = if watcher.is_some() { settings.max_watches } else { 0 };
        Self {
            watcher,
            limit,
            root_mount: settings.root_stat.mount_id,
            is_root_local: settings.is_root_local,
            table: Mutex::default(),
        }
    }

    /// See [`Watcher::quiet_moment`].
    pub fn quiet_moment(&self) -> Option<QuietMoment> {
        self.watcher.as_ref()?.quiet_moment()
    }

    pub fn has(&self, dir: NodeId) -> bool {
        self.table.lock().watch_of.contains_key(&dir)
    }

    pub fn count(&self) -> usize {
        self.table.lock().nodes_of.len()
    }

    pub fn has_room(&self) -> bool {
        self.count() < self.limit
    }

    /// Starts watching `dir`, if inotify would report every change there.
    pub fn add(&self, id: NodeId, mount_id: u64, dir: BorrowedFd<'_>) {
        let Some(watcher) = &self.watcher else { return };
        let is_local = match mount_id == self.root_mount {
            true => self.is_root_local,
            false => Filesystem::of(dir).is_ok_and(|filesystem| filesystem.local),
        };
        if !is_local {
            return;
        }
        // Locked first, so that no event arrives for a watch that is not in the table yet.
        let mut table = self.table.lock();
        if !table.watch_of.contains_key(&id)
            && table.nodes_of.len() < self.limit
            && let Ok(watch) = watcher.add(dir)
        {
            table.watch_of.insert(id, watch);
            table.nodes_of.entry(watch).or_default().push(id);
        }
    }

    fn nodes_of(&self, watch: WatchId) -> Nodes {
        self.table.lock().nodes_of.get(&watch).cloned().unwrap_or_default()
    }

    /// The kernel has ended `watch`. Returns the nodes that had it.
    fn end(&self, watch: WatchId) -> Nodes {
        let mut table = self.table.lock();
        let ids = table.nodes_of.remove(&watch).unwrap_or_default();
        for id in &ids {
            table.watch_of.remove(id);
        }
        ids
    }

    /// The node is gone. Its watch ends too, unless another node shares it.
    pub fn forget(&self, id: NodeId) {
        let mut table = self.table.lock();
        let (Some(watch), Some(watcher)) = (table.watch_of.remove(&id), &self.watcher) else {
            return;
        };
        let ids = table.nodes_of.entry(watch).or_default();
        ids.retain(|other| *other != id);
        if ids.is_empty() {
            table.nodes_of.remove(&watch);
            watcher.remove(watch);
        }
    }
}

impl Caches {
    /// Drains inotify. It never waits for the kernel's side of the mount, so the queue does not fill up.
    pub fn run_watcher(&self) {
        let Some(watcher) = &self.watches.watcher else { return };
        loop {
            let drained = match watcher.wait() {
                Ok(true) => watcher.drain(MAX_PENDING, |event| self.note(event)),
                Ok(false) => return,
                Err(errno) => Err(errno),
            };
            if let Err(errno) = drained {
                tracing::error!("cannot read inotify events: {errno}");
                self.note(WatchEvent::Overflow);
                std::thread::sleep(REST_AFTER_ERROR);
            }
            // The second half of a rename comes a moment after the first, unless the file has left the watched directories.
            for _ in 0..SECOND_HALF_LOOKS {
                if self.pending.batch.lock().ends_in_half_a_rename() {
                    std::thread::sleep(Duration::from_millis(1));
                    let _ = watcher.drain(1, |event| self.note(event));
                }
            }
            self.pending.batch.wake();
            std::thread::sleep(REST);
        }
    }

    /// Queues the name that `event` is about, for the invalidator to compare.
    fn note(&self, event: WatchEvent<'_>) {
        let (watch, name, added, modified) = match event {
            WatchEvent::Added(watch, name, _) => (watch, Some(name), true, true),
            WatchEvent::Modified(watch, name) | WatchEvent::Closed(watch, name) => (watch, Some(name), false, true),
            WatchEvent::Removed(watch, name, ..) => (watch, Some(name), false, false),
            WatchEvent::Itself(watch) | WatchEvent::Ended(watch) => (watch, None, false, false),
            WatchEvent::Overflow => return self.pending.batch.lock().everything = true,
        };
        let dirs = self.watches.nodes_of(watch);
        let mut batch = self.pending.batch.lock();
        for &dir in &dirs {
            batch.dirs.entry(dir).or_default();
            let Some(name) = name else { continue };
            batch.add(Slot::new(dir, name), |hints| {
                hints.added |= added;
                hints.modified |= modified;
            });
        }
        // Of a directory that the host has moved, only the newest node can be reached.
        if self.mount.settings.raises_events
            && let Some(&dir) = dirs.last()
        {
            batch.add_edit(dir, &event);
        }
        drop(batch);
        if matches!(event, WatchEvent::Ended(_)) {
            self.end_watch(watch);
        }
    }

    /// The kernel has ended `watch`, so its directory is gone.
    fn end_watch(&self, watch: WatchId) {
        // Usually it was removed through the mount, and its node has lost its name already.
        let nodes = self.watches.nodes_of(watch);
        if nodes.iter().all(|&dir| self.mount.place_of(dir).is_none()) {
            self.watches.end(watch);
            return;
        }
        // The host has removed it, and may have made a successor that looks just like it. No lookup may run meanwhile, or
        // the successor could get the same node id and be given up instead.
        self.mount.access.between_lookups(|| {
            for dir in self.watches.end(watch) {
                if let Some(place) = self.mount.place_of(dir) {
                    self.mount.access.lose(dir, place);
                }
            }
        });
    }
}
