//! What the caches and the rules note on a node, and what they ask of the tree. Containment rests on none of it.

use std::cell::Cell;

use smallvec::SmallVec;

use super::{Kind, Node, NodeId, Tree};
use crate::path::{NameBuf, RelPath};

#[derive(Clone, Debug, Default)]
pub(super) struct Notes {
    stamps: Stamps,
    /// It was served under a hidden name.
    hidden: bool,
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

    pub fn directories(&self) -> Vec<NodeId> {
        let dirs = self.nodes.iter().filter(|(_, node)| node.identity.kind == Kind::Dir);
        dirs.map(|(&id, _)| id).collect()
    }

    /// The names under which nodes were served in `dir`.
    pub fn names_in(&self, dir: NodeId) -> Vec<NameBuf> {
        let ids = self
            .names
            .range((dir, 0, NodeId(0))..=(dir, u64::MAX, NodeId(u64::MAX)));
        let places = ids
            .filter_map(|(_, _, id)| self.nodes.get(id))
            .flat_map(|node| &node.places);
        places
            .filter(|place| place.parent == dir)
            .map(|place| place.name.clone())
            .collect()
    }

    /// Every path at which `id` is known.
    pub fn paths(&self, id: NodeId) -> SmallVec<[RelPath; 1]> {
        let mut paths = SmallVec::new();
        if id == NodeId::ROOT {
            paths.push(RelPath::default());
        }
        for place in self.node(id).map(Node::places).unwrap_or_default() {
            if let Ok(mut path) = self.path(place.parent) {
                path.push(place.name.as_name());
                paths.push(path);
            }
        }
        paths
    }
}
