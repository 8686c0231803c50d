//! Reduces a state to what decides its future.
//!
//! Nodes are numbered by their properties and names by their first use, so most states that differ only in those
//! get one key. Lookup counts, tickets and inode numbers are left out: the host can offer any identity anyway.

use std::hash::BuildHasher;

use smallvec::SmallVec;

use super::kernel::Spot;
use super::steps::ModelState;
use crate::contain::link::Verdict;
use crate::contain::tree::NodeId;

pub const MAX_NODES: usize = 5;
pub const MAX_PENDING: usize = 3;

/// One word for each node, and one for each pending answer.
pub type Key = [u32; MAX_NODES + MAX_PENDING];

/// Seven bits: a directory's number, and the number of a name in it.
type Label = u32;

struct Labels {
    nodes: SmallVec<[NodeId; 8]>,
    spots: SmallVec<[Spot; 16]>,
}

impl Labels {
    /// Three bits, all set for a node that is gone.
    fn node(&self, id: NodeId) -> u32 {
        self.nodes.iter().position(|&known| known == id).unwrap_or(7) as u32
    }

    fn spot(&mut self, at: Option<Spot>) -> Label {
        let Some(at) = at else { return 0 };
        if !self.spots.contains(&at) {
            self.spots.push(at);
        }
        let name = self
            .spots
            .iter()
            .filter(|known| known.dir == at.dir)
            .position(|&known| known == at)
            .unwrap();
        self.node(at.dir) << 4 | (name as u32 + 1)
    }
}

impl ModelState {
    pub fn key(&self) -> Key {
        let tree = &self.daemon.tree;
        let kernel = &self.kernel;
        let names: SmallVec<[_; 8]> = self.names().collect();
        let served_at = |id| names.iter().find(|&&(_, named)| named == id).map(|&(at, _)| at);
        let cached_at = |id| kernel.dentry(id).map(|dentry| dentry.entry.at);

        let ids = tree.nodes.keys().filter(|&&id| id != NodeId::ROOT);
        let traits: SmallVec<[_; 8]> = ids.map(|&id| (id, self.traits(id))).collect();
        let traits_of = |id| {
            traits
                .iter()
                .find(|&&(known, _)| known == id)
                .map_or(0, |&(_, traits)| traits)
        };
        let mut order = traits.clone();
        order.sort_by_cached_key(|&(id, own)| {
            let above = [served_at(id), cached_at(id)].map(|at| at.map(|at| traits_of(at.dir)));
            let children = names
                .iter()
                .filter(|(at, _)| at.dir == id)
                .map(|&(_, child)| traits_of(child));
            let moves = kernel.renames.iter().map(|rename| {
                [rename.from, rename.to].map(|at| (at.dir == id, Some(at) == cached_at(id), Some(at) == served_at(id)))
            });
            let moves = moves
                .map(|role| foldhash::fast::FixedState::default().hash_one(role))
                .max();
            let replies = kernel
                .replies
                .iter()
                .map(|reply| (reply.id == id, reply.at.dir == id))
                .max();
            (own, above, children.sum::<u32>(), moves, replies, id)
        });

        let nodes = std::iter::once(NodeId::ROOT)
            .chain(order.iter().map(|&(id, _)| id))
            .collect();
        let mut labels = Labels {
            nodes,
            spots: SmallVec::new(),
        };
        let mut key = Key::default();
        let (for_nodes, for_pending) = key.split_at_mut(MAX_NODES);
        for (word, &(id, traits)) in for_nodes.iter_mut().zip(&order) {
            let old_parent = tree.old_parent(id).map_or(7, |parent| labels.node(parent));
            *word = traits << 17 | old_parent << 14 | labels.spot(served_at(id)) << 7 | labels.spot(cached_at(id));
        }
        let mut words = for_pending.iter_mut();
        for (rename, word) in kernel.renames.iter().zip(&mut words) {
            let spots = labels.spot(Some(rename.from)) << 7 | labels.spot(Some(rename.to));
            *word = 1 << 15 | u32::from(rename.exchange) << 14 | spots;
        }
        for (reply, word) in kernel.replies.iter().zip(words) {
            *word = labels.node(reply.id) << 7 | labels.spot(Some(reply.at));
        }
        for_pending.sort_unstable();
        key
    }

    /// Fifteen bits: all about a node that does not refer to another.
    fn traits(&self, id: NodeId) -> u32 {
        let node = &self.daemon.tree.nodes[&id];
        let dentry = self.kernel.dentry(id);
        // Only links climb, and only directories hold walkers.
        let climb = node
            .link()
            .map_or(dentry.map_or(0, |dentry| dentry.walker), Verdict::climb);
        let flags = [
            node.retired,
            node.places.is_empty(),
            node.link().is_some_and(Verdict::is_volatile),
            node.lookups > 0,
            dentry.is_some(),
            dentry.is_some_and(|dentry| dentry.hashed),
            self.kernel.forgets.iter().any(|&(queued, _)| queued == id),
        ];
        let numbers = (node.identity.kind as u32) << 6 | node.floor << 3 | climb;
        flags
            .into_iter()
            .fold(numbers, |bits, flag| bits << 1 | u32::from(flag))
    }
}
