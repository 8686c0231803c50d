//! The nodes that the kernel holds, and the names under which each was served. Pure data.
//!
//! This tree is not the kernel's dentry tree, nor the backing store's: the kernel lags behind it and the host
//! runs ahead of it. `floors` keeps served links inside the mount in spite of both.

mod copies;
mod floors;
mod ids;
#[cfg(test)]
mod model;
mod notes;
mod places;

use std::collections::BTreeSet;
use std::hash::BuildHasher;

use foldhash::{HashMap, fast::RandomState};
use smallvec::SmallVec;

pub use floors::{Move, Ticket};
pub use ids::NodeId;
pub use notes::Stamps;
pub use places::Mark;

use crate::contain::link::Verdict;
use crate::refusals::Error;
use crate::sys::backing::{Identity, Kind};
use crate::sys::path::{Name, NameBuf, RelPath};

/// Why the tree cannot serve or move a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Denied {
    /// The kernel asks about something that is no longer where it was served.
    Stale,
    /// A link would climb out of the mount.
    Floor,
    /// A link is contained only if the last rename is over in the kernel.
    Unsettled,
}

impl From<Denied> for Error {
    fn from(denied: Denied) -> Self {
        match denied {
            Denied::Unsettled => Self::Unsettled,
            // Verdicts are made for the tree's own depth, so only a rename meets a floor, and it says so itself.
            Denied::Stale | Denied::Floor => Self::STALE,
        }
    }
}

/// A name in a directory node.
#[derive(Clone, Copy, Debug)]
pub struct Slot<'a> {
    pub parent: NodeId,
    pub name: Name<'a>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub parent: NodeId,
    pub name: NameBuf,
}

impl<'a> Slot<'a> {
    pub fn new(parent: NodeId, name: Name<'a>) -> Self {
        Self { parent, name }
    }

    pub fn to_place(self) -> Place {
        Place {
            parent: self.parent,
            name: self.name.to_buf(),
        }
    }
}

impl Place {
    pub fn slot(&self) -> Slot<'_> {
        Slot::new(self.parent, self.name.as_name())
    }

    fn is(&self, slot: Slot<'_>) -> bool {
        self.parent == slot.parent && self.name.as_name() == slot.name
    }
}

/// What was found under a name on the backing store.
pub struct Sighting {
    pub identity: Identity,
    /// Set for symlinks.
    pub link: Option<Verdict>,
    /// The object was made by this request, so no node that merely shares its identity can stand for it.
    pub created: bool,
}

#[derive(Clone, Debug)]
pub struct Node {
    identity: Identity,
    /// Directories and links have at most one place, which only a rename changes. Files have one per known
    /// hard link.
    places: places::Places,
    /// A link's verdict, fixed at birth because the kernel caches its text.
    link: Option<Box<Verdict>>,
    lookups: u64,
    /// How many places name this node as their parent.
    children: u32,
    /// The least depth that this node must keep.
    floor: u32,
    /// A retired node is never served again, and nothing beneath it is. Its floor is frozen.
    retired: bool,
    notes: notes::Notes,
}

impl Node {
    fn new(identity: Identity, link: Option<Verdict>) -> Box<Self> {
        let floor = link.as_ref().map_or(0, |link| link.climb().saturating_add(1));
        let (places, notes) = Default::default();
        let link = link.map(Box::new);
        Box::new(Self {
            identity,
            places,
            link,
            lookups: 0,
            children: 0,
            floor,
            retired: false,
            notes,
        })
    }

    pub fn identity(&self) -> Identity {
        self.identity
    }

    /// Where the node may be found: the last eight names that were served, latest first. Empty once it is retired.
    pub fn places(&self) -> &[Place] {
        if self.retired { &[] } else { &self.places }
    }

    pub fn link(&self) -> Option<&Verdict> {
        self.link.as_deref()
    }
}

#[derive(Clone)]
pub struct Tree {
    nodes: HashMap<NodeId, Box<Node>>,
    /// (parent, hash of the name, node) for every place, and for every name in `lost`.
    names: BTreeSet<(NodeId, u64, NodeId)>,
    /// (file, parent, hash of the name) for the names that the host has taken from unforgotten files.
    lost: BTreeSet<(NodeId, NodeId, u64)>,
    hasher: RandomState,
    ids: ids::Ids,
    window: floors::Window,
    dropped: Vec<NodeId>,
}

impl Tree {
    pub fn new(root: Identity) -> Self {
        let mut nodes = HashMap::default();
        nodes.insert(NodeId::ROOT, Node::new(root, None));
        let (names, lost, hasher, window, dropped) = Default::default();
        Self {
            nodes,
            names,
            lost,
            hasher,
            ids: ids::Ids::new(root),
            window,
            dropped,
        }
    }

    pub fn node(&self, id: NodeId) -> Result<&Node, Denied> {
        self.nodes.get(&id).map(Box::as_ref).ok_or(Denied::Stale)
    }

    /// The path at which `id` was served. Stale if it or a directory above it is retired.
    pub fn path(&self, mut id: NodeId) -> Result<RelPath, Denied> {
        let mut names = SmallVec::<[Name<'_>; 16]>::new();
        while id != NodeId::ROOT {
            let place = self.node(id)?.places().first().ok_or(Denied::Stale)?;
            names.push(place.name.as_name());
            id = place.parent;
        }
        Ok(names.into_iter().rev().collect())
    }

    pub fn identity(&self, id: NodeId) -> Result<Identity, Denied> {
        Ok(self.node(id)?.identity)
    }

    /// The node that a lookup of `slot` last gave, unless it has been retired since.
    pub fn current(&self, slot: Slot<'_>) -> Option<(NodeId, &Node)> {
        self.under(slot)
            .into_iter()
            .filter_map(|id| Some((id, self.node(id).ok()?)))
            .find(|(_, node)| !node.retired)
    }

    /// The node that stands for a file, whatever its names.
    pub fn file(&self, identity: Identity) -> Option<NodeId> {
        if identity.kind != Kind::File {
            return None;
        }
        let stands = |id: &NodeId| {
            self.node(*id)
                .is_ok_and(|node| node.identity == identity && !node.retired)
        };
        self.ids.candidates(identity).find(stands)
    }

    /// Counts one lookup of what was seen at `slot`, and returns its node. A link's floor is in force on return.
    pub fn serve(&mut self, slot: Slot<'_>, seen: Sighting) -> Result<NodeId, Denied> {
        self.node(slot.parent)?;
        if let Some(link) = &seen.link {
            self.admit_link(slot.parent, link.climb())?;
        }
        let same = |node: &Node| node.identity == seen.identity && node.link() == seen.link.as_ref();
        let id = match self.current(slot).filter(|(_, node)| same(node)) {
            Some((id, _)) => id,
            None => {
                // A directory or link seen in a new place gets a new node: if the old one moved with it, the
                // kernel might keep it in the old place all the same.
                self.vacate(slot);
                let id = self.adopt(seen);
                self.attach(id, slot);
                id
            }
        };
        if let Some(node) = self.nodes.get_mut(&id) {
            node.lookups += 1;
            node.places.put_first(slot);
        }
        Ok(id)
    }

    /// Counts one lookup of a node that the backing store no longer has at `slot`, for an answer that is never cached.
    /// A file needs no floor, so it may show anywhere. A directory must stay where its floor is in force.
    pub fn serve_again(&mut self, id: NodeId, slot: Slot<'_>) -> bool {
        let may_show = |node: &&mut Box<Node>| node.identity.kind == Kind::File || node.places.has(slot);
        let node = self.nodes.get_mut(&id).filter(may_show);
        node.map(|node| node.lookups += 1).is_some()
    }

    /// Counts one lookup of a new file that has no name.
    pub fn serve_unnamed(&mut self, identity: Identity) -> NodeId {
        let id = self.adopt(Sighting {
            identity,
            link: None,
            created: true,
        });
        self.nodes.entry(id).and_modify(|node| node.lookups += 1);
        id
    }

    /// Records that `slot` no longer holds `id`.
    ///
    /// Directories and links stay under the name until they are forgotten, because the kernel may still move
    /// their dentries in a rename of it. A file may live on under another name, and leaves only a trace.
    pub fn displace(&mut self, id: NodeId, slot: Slot<'_>) {
        let Some(node) = self.nodes.get_mut(&id).filter(|node| node.places.has(slot)) else {
            return;
        };
        if node.identity.kind != Kind::File {
            node.retired = true;
            return;
        }
        self.detach(id, slot);
        let hash = self.hasher.hash_one(slot.name.bytes());
        self.names.insert((slot.parent, hash, id));
        self.lost.insert((id, slot.parent, hash));
    }

    /// Records that the kernel itself removes `slot`, so that none of its nodes can be renamed again.
    pub fn remove(&mut self, slot: Slot<'_>) {
        for id in self.under(slot) {
            self.nodes
                .entry(id)
                .and_modify(|node| node.retired |= node.identity.kind != Kind::File);
            self.detach(id, slot);
        }
    }

    pub fn forget(&mut self, id: NodeId, lookups: u64) {
        if let Some(node) = self.nodes.get_mut(&id) {
            node.lookups = node.lookups.saturating_sub(lookups);
            self.collect(id);
        }
    }

    /// The nodes that have left the tree since the last call. Their ids are free again.
    pub fn take_dropped(&mut self) -> Vec<NodeId> {
        std::mem::take(&mut self.dropped)
    }

    fn vacate(&mut self, slot: Slot<'_>) {
        self.under(slot).into_iter().for_each(|id| self.displace(id, slot));
    }

    /// Every unforgotten node that was served under `slot`, retired or not.
    fn under(&self, slot: Slot<'_>) -> SmallVec<[NodeId; 2]> {
        let is_there = |id: &NodeId| self.node(*id).is_ok_and(|node| node.places.has(slot));
        self.claimants(slot).filter(is_there).collect()
    }

    /// At least every node whose dentry the kernel may hold under `slot`.
    fn claimants(&self, slot: Slot<'_>) -> impl Iterator<Item = NodeId> {
        let hash = self.hasher.hash_one(slot.name.bytes());
        self.names
            .range((slot.parent, hash, NodeId(0))..=(slot.parent, hash, NodeId(u64::MAX)))
            .map(|&(_, _, id)| id)
    }

    /// Finds the node of a file that is known under another name, or makes a new node.
    fn adopt(&mut self, seen: Sighting) -> NodeId {
        match self.file(seen.identity) {
            Some(id) if !seen.created => return id,
            Some(id) => drop(self.nodes.entry(id).and_modify(|node| node.retired = true)),
            None => {}
        }
        let id = self.ids.assign(seen.identity, |id| self.nodes.contains_key(&id));
        self.nodes.insert(id, Node::new(seen.identity, seen.link));
        id
    }

    fn attach(&mut self, id: NodeId, slot: Slot<'_>) {
        let Some(node) = self.nodes.get_mut(&id) else { return };
        if node.places.put_first(slot) {
            self.names
                .insert((slot.parent, self.hasher.hash_one(slot.name.bytes()), id));
            self.hold(slot.parent);
        }
    }

    fn detach(&mut self, id: NodeId, slot: Slot<'_>) {
        let Some(node) = self.nodes.get_mut(&id) else { return };
        if node.places.remove(slot) {
            self.names
                .remove(&(slot.parent, self.hasher.hash_one(slot.name.bytes()), id));
            self.release(slot.parent);
        }
    }

    fn hold(&mut self, dir: NodeId) {
        self.nodes.entry(dir).and_modify(|node| node.children += 1);
    }

    fn release(&mut self, dir: NodeId) {
        self.nodes.entry(dir).and_modify(|node| node.children -= 1);
        self.collect(dir);
    }

    /// Drops `id` if neither the kernel nor a child holds it, and then its parents likewise.
    fn collect(&mut self, id: NodeId) {
        let mut pending = SmallVec::<[NodeId; 4]>::from_elem(id, 1);
        while let Some(id) = pending.pop() {
            if id == NodeId::ROOT || !self.node(id).is_ok_and(|node| node.lookups == 0 && node.children == 0) {
                continue;
            }
            let Some(node) = self.nodes.remove(&id) else { continue };
            self.ids.free(node.identity, id);
            self.dropped.push(id);
            let traces = (id, NodeId(0), 0)..=(id, NodeId(u64::MAX), u64::MAX);
            for (_, parent, hash) in self.lost.extract_if(traces, |_| true) {
                self.names.remove(&(parent, hash, id));
            }
            for place in node.places.all() {
                self.names
                    .remove(&(place.parent, self.hasher.hash_one(place.name.as_name().bytes()), id));
                self.nodes.entry(place.parent).and_modify(|parent| parent.children -= 1);
                pending.push(place.parent);
            }
        }
    }
}
