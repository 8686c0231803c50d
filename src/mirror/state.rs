//! The tree, and the resources that live exactly as long as one of its nodes.

use std::num::NonZeroUsize;
use std::sync::Arc;

use foldhash::HashMap;
use lru::LruCache;
use smallvec::SmallVec;

use super::handles::Permit;
use super::{Mirror, Usage};
use crate::backing::{Dir, Object, Stat, WatchId};
use crate::tree::{Identity, NodeId, Tree};

pub(super) struct State {
    pub tree: Tree,
    pub pins: LruCache<NodeId, Dir, foldhash::fast::RandomState>,
    /// What was removed through the mount while the kernel may still use it. Holding it keeps it usable, and
    /// keeps its inode number from being reused while its node id is taken.
    pub orphans: HashMap<NodeId, Orphan>,
    watch_of: HashMap<NodeId, WatchId>,
    /// A directory that the host moved has an old and a new node, which share one watch.
    watched_by: HashMap<WatchId, SmallVec<[NodeId; 2]>>,
}

pub(super) struct Orphan {
    pub object: Arc<Object>,
    /// The bytes that it took up when it was removed.
    pub size: u64,
    pub _permit: Permit,
}

impl State {
    pub fn new(root: Identity, pins: NonZeroUsize) -> Self {
        let (orphans, watch_of, watched_by, hasher) = Default::default();
        Self {
            tree: Tree::new(root),
            pins: LruCache::with_hasher(pins, hasher),
            orphans,
            watch_of,
            watched_by,
        }
    }

    pub fn is_watched(&self, dir: NodeId) -> bool {
        self.watch_of.contains_key(&dir)
    }

    pub fn watchers(&self, watch: WatchId) -> &[NodeId] {
        self.watched_by.get(&watch).map_or(&[], SmallVec::as_slice)
    }

    pub fn watch_count(&self) -> usize {
        self.watched_by.len()
    }

    /// Returns the nodes that were watched by it.
    pub fn end_watch(&mut self, watch: WatchId) -> SmallVec<[NodeId; 2]> {
        let ids = self.watched_by.remove(&watch).unwrap_or_default();
        for id in &ids {
            self.watch_of.remove(id);
        }
        ids
    }

    pub fn usage(&self) -> Usage {
        let (nodes, directory_fds, watches) = (self.tree.node_count(), self.pins.len(), self.watch_count());
        Usage {
            nodes,
            directory_fds,
            watches,
            ..Usage::default()
        }
    }
}

impl Mirror {
    /// Runs `change`, then frees what belonged to the nodes that it dropped, before their ids can be reused.
    pub(super) fn change_state<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        // Closing a removed file can take long, so it happens after the lock is released.
        let mut closing = SmallVec::<[_; 2]>::new();
        let mut state = self.state.lock();
        let result = change(&mut state);
        for id in state.tree.take_dropped() {
            closing.push((state.pins.pop(&id), state.orphans.remove(&id)));
            self.retries.forget(id);
            let Some(watch) = state.watch_of.remove(&id) else {
                continue;
            };
            state
                .watched_by
                .entry(watch)
                .and_modify(|ids| ids.retain(|other| *other != id));
            if let (Some(watcher), []) = (&self.watcher, state.watchers(watch)) {
                state.watched_by.remove(&watch);
                watcher.remove(watch);
            }
        }
        drop(state);
        closing
            .into_iter()
            .filter_map(|(_, orphan)| orphan)
            .for_each(|orphan| self.reaper.close(orphan));
        result
    }

    pub fn forget(&self, forgotten: impl Iterator<Item = (NodeId, u64)>) {
        self.change_state(|state| forgotten.for_each(|(id, lookups)| state.tree.forget(id, lookups)));
    }

    /// Starts watching `dir` if that is possible, and returns whether it is watched.
    pub(super) fn watch(&self, id: NodeId, dir: &Dir, stat: &Stat) -> bool {
        let Some(watcher) = self.watcher.as_ref().filter(|_| self.root.can_watch(dir, stat)) else {
            return false;
        };
        let mut state = self.state.lock();
        if !state.is_watched(id) && state.watch_count() < self.settings.max_watches {
            let Ok(watch) = watcher.add(dir) else { return false };
            state.watch_of.insert(id, watch);
            state.watched_by.entry(watch).or_default().push(id);
        }
        state.is_watched(id)
    }
}
