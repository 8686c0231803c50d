//! Which directories are watched for the host's changes.

use std::os::fd::BorrowedFd;

use foldhash::HashMap;
use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::contain::tree::NodeId;
use crate::fs::{Cache, Settings};
use crate::sys::backing::{Filesystem, QuietMoment, WatchId, Watcher};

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

    pub fn nodes_of(&self, watch: WatchId) -> Nodes {
        self.table.lock().nodes_of.get(&watch).cloned().unwrap_or_default()
    }

    /// The kernel has ended `watch`. Returns the nodes that had it.
    pub fn end(&self, watch: WatchId) -> Nodes {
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
