//! Floors: the rule that keeps a served link inside the mount while directories move.
//!
//! The kernel reads a link's text and walks it later, so a link with `k` leading `..` is contained only as long
//! as its directory stays at least `k` deep. Each node therefore has a floor, and this module maintains:
//!
//! > for every parent P that the kernel may hold for X: floor(P) ≥ floor(X) − 1, and floor(root) = 0.
//!
//! A link's floor is `k + 1`. Floors never sink: a walker may hold the text of a link that is gone.
//!
//! For example, serving `a/b/l -> ../../x` gives `b` the floor 2. Even after `l` is removed, `mv a/b b` is
//! refused until the kernel forgets `b`. A volatile link that is moved itself is the one exception: it is retired instead.

use smallvec::SmallVec;

use super::{Denied, Node, NodeId, Place, Slot, Tree};
use crate::contain::link::Verdict;
use crate::sys::backing::{Identity, Kind};

/// Names one rename between directories.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Ticket(u64);

/// The time between answering a rename and the kernel moving its dentries, when a moved directory has two
/// possible parents.
///
/// The kernel runs one rename between directories at a time, so there is at most one window, and the arrival
/// of the next such rename proves it closed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Window {
    ticket: Ticket,
    /// (moved directory, its old parent). An exchange has two.
    old_parents: SmallVec<[(NodeId, NodeId); 2]>,
}

/// A rename, with what the backing store holds under its names.
#[derive(Clone, Copy)]
pub struct Move<'a> {
    pub from: Slot<'a>,
    pub to: Slot<'a>,
    pub moved: Identity,
    /// For an exchange, what moves the other way.
    pub exchanged: Option<Identity>,
}

impl<'a> Move<'a> {
    fn legs(&self) -> impl Iterator<Item = (Slot<'a>, Slot<'a>, Identity)> {
        let back = self.exchanged.map(|identity| (self.to, self.from, identity));
        std::iter::once((self.from, self.to, self.moved)).chain(back)
    }
}

impl Tree {
    /// Whether a link that climbs `climb` levels may be served in `dir`.
    pub fn check_link(&self, dir: NodeId, climb: u32) -> Result<(), Denied> {
        let mut id = dir;
        let mut depth = 0;
        let mut unsettled = false;
        while id != NodeId::ROOT {
            depth += 1;
            if let Some(old_parent) = self.old_parent(id) {
                let needed = climb.saturating_sub(depth) as usize;
                unsettled |= needed > 0 && !self.path(old_parent).is_ok_and(|path| path.depth() >= needed);
            }
            id = self.node(id)?.places().first().ok_or(Denied::Stale)?.parent;
        }
        match (climb <= depth, unsettled) {
            (false, _) => Err(Denied::Floor),
            (true, true) => Err(Denied::Unsettled),
            (true, false) => Ok(()),
        }
    }

    pub(super) fn admit_link(&mut self, dir: NodeId, climb: u32) -> Result<(), Denied> {
        self.check_link(dir, climb)?;
        self.raise(dir, climb);
        Ok(())
    }

    /// Whether a rename that the kernel has just requested may go ahead.
    pub fn check_move(&mut self, rename: Move<'_>) -> Result<(), Denied> {
        if rename.from.parent != rename.to.parent {
            self.settle(self.window.ticket);
        }
        for (from, _, identity) in rename.legs() {
            // A request carries names, but the kernel will move the dentry that it has cached.
            self.path(from.parent)?;
            self.current(from)
                .filter(|(_, node)| node.identity == identity)
                .ok_or(Denied::Stale)?;
        }
        for (from, to, _) in rename.legs().filter(|(from, to, _)| from.parent != to.parent) {
            // That dentry may belong to any node ever served under the name, so all of them must fit.
            self.check_link(to.parent, self.demand(from))?;
            if self.lies_beneath(to.parent, from) {
                return Err(Denied::Stale);
            }
        }
        Ok(())
    }

    /// Carries out a move that [`Self::check_move`] has just passed. If it opens a window, returns the ticket
    /// to [`Self::settle`] once the kernel has finished.
    pub fn apply_move(&mut self, rename: Move<'_>) -> Option<Ticket> {
        rename.legs().for_each(|(from, _, _)| self.retire_if_contested(from));
        let legs: SmallVec<[_; 2]> = rename
            .legs()
            .map(|(from, to, _)| (from, to, self.under(from), self.demand(from)))
            .collect();
        let parents = [rename.from.parent, rename.to.parent];
        parents.into_iter().for_each(|parent| self.hold(parent));
        if rename.exchanged.is_none() {
            self.remove(rename.to);
        }
        for (from, _, ids, _) in &legs {
            ids.iter().for_each(|&id| self.detach(id, *from));
        }
        let mut old_parents = SmallVec::new();
        for (from, to, ids, demand) in legs {
            self.raise(to.parent, demand);
            for id in ids {
                self.attach(id, to);
                let Some(node) = self.nodes.get_mut(&id) else { continue };
                node.retired |= node.is_volatile_link() && from.parent != to.parent;
                if node.identity.kind == Kind::Dir && !node.retired && from.parent != to.parent {
                    self.hold(from.parent);
                    old_parents.push((id, from.parent));
                }
            }
        }
        parents.into_iter().for_each(|parent| self.release(parent));
        if old_parents.is_empty() {
            return None;
        }
        self.window = Window {
            ticket: Ticket(self.window.ticket.0 + 1),
            old_parents,
        };
        Some(self.window.ticket)
    }

    /// Closes the window of `ticket`, if it is still open.
    pub fn settle(&mut self, ticket: Ticket) {
        if self.window.ticket == ticket {
            for (_, old_parent) in std::mem::take(&mut self.window.old_parents) {
                self.release(old_parent);
            }
        }
    }

    pub fn open_window(&self) -> Option<Ticket> {
        (!self.window.old_parents.is_empty()).then_some(self.window.ticket)
    }

    /// The present name of a directory that the open window is about. It is in one of the two directories that the
    /// rename keeps locked, since a move to any other would have closed the window. Without one the window guards
    /// nothing, because no link is served beneath a directory that is retired or gone.
    pub fn moved_to(&self) -> Option<&Place> {
        let moved = self.window.old_parents.iter().filter_map(|&(id, _)| self.node(id).ok());
        moved
            .filter(|node| !node.retired)
            .find_map(|node| node.places().first())
    }

    pub(super) fn old_parent(&self, id: NodeId) -> Option<NodeId> {
        self.window
            .old_parents
            .iter()
            .find(|(moved, _)| *moved == id)
            .map(|&(_, parent)| parent)
    }

    /// The kernel moves one dentry of a name, and a READDIRPLUS answer that it caches late can make that an older
    /// node's. The current directory then stays behind as someone's working directory, so its depth is unknown.
    fn retire_if_contested(&mut self, slot: Slot<'_>) {
        if let Some((dir, node)) = self.current(slot)
            && node.identity.kind == Kind::Dir
            && self.is_contested(slot)
        {
            self.displace(dir, slot);
        }
    }

    /// Whether a rename of `slot` would retire the directory there.
    pub fn is_contested(&self, slot: Slot<'_>) -> bool {
        self.claimants(slot).count() > 1
    }

    /// The floor that the nodes under `slot` demand of their parent.
    fn demand(&self, slot: Slot<'_>) -> u32 {
        let nodes = self.under(slot).into_iter().filter_map(|id| self.node(id).ok());
        nodes
            .filter(|node| !node.is_volatile_link())
            .map(|node| node.floor.saturating_sub(1))
            .max()
            .unwrap_or(0)
    }

    fn lies_beneath(&self, dir: NodeId, slot: Slot<'_>) -> bool {
        let place = |id: NodeId| self.node(id).ok()?.places.first();
        std::iter::successors(place(dir), |above| place(above.parent)).any(|above| above.is(slot))
    }

    /// Raises the floor of `dir`, and of every parent that the kernel may hold for it.
    fn raise(&mut self, dir: NodeId, floor: u32) {
        let mut pending = SmallVec::<[(NodeId, u32); 2]>::from_elem((dir, floor), 1);
        while let Some((id, floor)) = pending.pop() {
            let old_parent = self.old_parent(id);
            let Some(node) = self.nodes.get_mut(&id).filter(|node| node.floor < floor) else {
                continue;
            };
            node.floor = floor;
            let parents = node
                .places
                .first()
                .map(|place| place.parent)
                .into_iter()
                .chain(old_parent);
            pending.extend(parents.map(|parent| (parent, floor - 1)));
        }
    }
}

impl Node {
    /// The kernel looks such a link up anew on every walk. Retiring it when it moves to another directory is therefore
    /// enough to keep its text from being walked in the new place.
    fn is_volatile_link(&self) -> bool {
        self.link().is_some_and(Verdict::is_volatile)
    }
}
