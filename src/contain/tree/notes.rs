//! What the caches and the rules note on a node, and what they ask of the tree. Containment rests on none of it.

use std::cell::Cell;
use std::collections::BTreeSet;

use smallvec::SmallVec;

use super::{Mark, Node, NodeId, Place, Slot, Tree};
use crate::sys::backing::{Identity, Kind};
use crate::sys::path::{NameBuf, RelPath};

#[derive(Clone, Debug, Default)]
pub(super) struct Notes {
    stamps: Stamps,
    /// It was served under a hidden name.
    hidden: bool,
    /// It is a FIFO, a socket or a device.
    special: Cell<bool>,
}

/// Digests of the backing file's metadata, which tell whether the kernel's caches still hold.
#[derive(Clone, Debug, Default)]
pub struct Stamps {
    pub attrs: Cell<u64>,
    pub pages: Cell<u64>,
}

impl Stamps {
    /// The kernel has nothing. No file has this stamp, or the next.
    pub const NOTHING: u64 = 0;
    /// What the kernel has cannot be trusted.
    pub const UNKNOWN: u64 = 1;
}

impl Node {
    /// Whether anything is being served beneath it.
    pub fn has_children(&self) -> bool {
        self.children > 0
    }

    pub fn was_hidden(&self) -> bool {
        self.notes.hidden
    }
}

impl Tree {
    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    pub fn stamps(&self, id: NodeId) -> Option<&Stamps> {
        self.nodes.get(&id).map(|node| &node.notes.stamps)
    }

    pub fn mark_hidden(&mut self, id: NodeId) {
        self.nodes.entry(id).and_modify(|node| node.notes.hidden = true);
    }

    pub fn mark_special(&self, id: NodeId) {
        self.nodes.get(&id).inspect(|node| node.notes.special.set(true));
    }

    /// The directories and regular files that `slot` has lost, and that the kernel still holds.
    pub fn former(&self, slot: Slot<'_>) -> Vec<(NodeId, Identity)> {
        let current = self.current(slot).map(|(id, _)| id);
        let ids = self.claimants(slot).filter(|&id| Some(id) != current);
        ids.filter_map(|id| {
            let node = self.nodes.get(&id)?;
            let is_plain = node.identity.kind != Kind::Link && !node.notes.special.get() && !node.notes.hidden;
            is_plain.then_some((id, node.identity))
        })
        .collect()
    }

    pub fn directories(&self) -> Vec<NodeId> {
        let dirs = self.nodes.iter().filter(|(_, node)| node.identity.kind == Kind::Dir);
        dirs.map(|(&id, _)| id).collect()
    }

    /// The directories that are served in `dir`.
    pub fn subdirs(&self, dir: NodeId) -> impl Iterator<Item = NodeId> {
        let names = self
            .names
            .range((dir, 0, NodeId(0))..=(dir, u64::MAX, NodeId(u64::MAX)));
        let is_dir = |id: &NodeId| {
            self.nodes
                .get(id)
                .is_some_and(|node| node.identity.kind == Kind::Dir && !node.retired)
        };
        names.map(|&(_, _, id)| id).filter(is_dir)
    }

    /// The names under which nodes were served in `dir`.
    pub fn names_in(&self, dir: NodeId) -> Vec<NameBuf> {
        let names = self
            .names
            .range((dir, 0, NodeId(0))..=(dir, u64::MAX, NodeId(u64::MAX)));
        let ids = BTreeSet::from_iter(names.map(|(_, _, id)| id));
        let nodes = ids.into_iter().filter_map(|id| self.nodes.get(id));
        nodes.flat_map(|node| node.places.names_in(dir)).cloned().collect()
    }

    /// A path of `id`, for messages.
    pub fn shown_path(&self, id: NodeId) -> RelPath {
        self.path(id).unwrap_or_default()
    }

    /// The paths of the names that `id` was last served under. For all but a file with many hard links, that is every
    /// path at which it is known.
    pub fn recent_paths(&self, id: NodeId) -> SmallVec<[RelPath; 1]> {
        let places = self.node(id).map(Node::places).unwrap_or_default();
        let paths = places.iter().filter_map(|place| self.path_to(place));
        paths.chain((id == NodeId::ROOT).then(RelPath::default)).collect()
    }

    /// The paths of its other names, if they stopped being recent after `mark`. The earliest comes first.
    pub fn older_paths(&self, id: NodeId, mark: Mark) -> impl Iterator<Item = (Mark, RelPath)> {
        let node = self.nodes.get(&id).filter(|node| !node.retired);
        let places = node.into_iter().flat_map(move |node| node.places.older_since(mark));
        places.filter_map(|(mark, place)| Some((mark, self.path_to(place)?)))
    }

    pub fn has_older_names(&self, id: NodeId) -> bool {
        self.nodes
            .get(&id)
            .is_some_and(|node| node.places.all().nth(node.places.len()).is_some())
    }

    fn path_to(&self, place: &Place) -> Option<RelPath> {
        let mut path = self.path(place.parent).ok()?;
        path.push(place.name.as_name());
        Some(path)
    }
}
