//! Calls the tree as the door does. A [`Variant`] takes a defence out by undoing its effect on the tree.

use super::host::{self, OnHost, Targets};
use super::kernel::{EntryReply, KernelModel, Notified, RenameRequest, Spot};
use crate::contain::link::Verdict;
use crate::contain::tree::{Move, NodeId, Sighting, Ticket, Tree};
use crate::sys::backing::{Identity, Kind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variant {
    Real,
    /// A link is still checked against its depth when it is served, but leaves no floor.
    NoFloors,
    /// A moved directory loses its old parent as soon as the rename is answered.
    NoWindow,
    /// The barrier notifies the kernel about the old name, and passes whatever the answer is.
    AnyAnswerPasses,
    /// A directory that is seen in a new place keeps its node, if its floor fits there.
    LookupMoves,
    /// A rename checks and moves only the node of what the backing store holds, and goes ahead if there is none.
    RenameByBacking,
    /// A rename goes ahead whatever the backing store holds, but checks and moves every node of the name.
    NoIdentityCheck,
    /// A rename checks and moves only the node that was last served under the name.
    OneNodePerName,
    /// A renamed directory stays in service although the kernel may have moved an older file's dentry.
    ContestIgnored,
    /// The entries of rewritten links are cached like any other.
    VolatileCached,
}

impl Variant {
    /// The others must show an escape by a link that was really served.
    pub fn keeps_floors(self) -> bool {
        matches!(self, Self::Real | Self::NoIdentityCheck)
    }
}

#[derive(Clone)]
pub struct Daemon {
    pub tree: Tree,
    pub variant: Variant,
    last_ticket: Ticket,
}

impl Daemon {
    pub fn new(variant: Variant) -> Self {
        Self {
            tree: Tree::new(host::ROOT),
            variant,
            last_ticket: Ticket::default(),
        }
    }

    /// LOOKUP, or one name of READDIRPLUS.
    pub fn lookup(&mut self, at: Spot, found: OnHost) -> Option<EntryReply> {
        let (identity, text) = found.object(&self.tree, at)?;
        if let (Variant::LookupMoves, OnHost::Moved(id)) = (self.variant, found) {
            self.follow_host(id, at)?;
        }
        self.serve(at, identity, text.as_deref(), false)
    }

    /// MKDIR, or SYMLINK if there is a `text`.
    pub fn make(&mut self, at: Spot, text: Option<&str>) -> Option<EntryReply> {
        let Some(text) = text else {
            return self.serve(at, host::unused(&self.tree, Kind::Dir), None, true);
        };
        let verdict = host::scope().judge_new(&self.tree.path(at.dir).ok()?, text.as_bytes(), &Targets);
        self.tree.check_link(at.dir, verdict.climb()).ok()?;
        self.serve(at, host::unused(&self.tree, Kind::Link), Some(verdict.text()?), true)
    }

    fn serve(&mut self, at: Spot, identity: Identity, text: Option<&[u8]>, created: bool) -> Option<EntryReply> {
        let path = self.tree.path(at.dir).ok()?;
        let link = text.map(|text| host::scope().judge(&path, text, &Targets));
        let volatile = link.as_ref().is_some_and(Verdict::is_volatile) && self.variant != Variant::VolatileCached;
        let id = self
            .tree
            .serve(
                at.slot(),
                Sighting {
                    identity,
                    link,
                    created,
                },
            )
            .ok()?;
        if self.variant == Variant::NoFloors {
            self.tree.nodes.values_mut().for_each(|node| node.floor = 0);
        }
        // READLINK answers from the node.
        let climb = self.tree.node(id).unwrap().link().map_or(0, Verdict::climb);
        Some(EntryReply {
            id,
            at,
            kind: identity.kind,
            climb,
            volatile,
        })
    }

    /// UNLINK or RMDIR.
    pub fn remove(&mut self, at: Spot) -> Option<()> {
        self.tree.path(at.dir).ok()?;
        self.tree.remove(at.slot());
        Some(())
    }

    /// RENAME. If `replaced`, the host has put something under the old name that was never served.
    pub fn rename(&mut self, RenameRequest { from, to, exchange }: RenameRequest, replaced: bool) -> Option<()> {
        self.tree.path(from.dir).and(self.tree.path(to.dir)).ok()?;
        let served = |at: Spot| self.tree.current(at.slot()).map(|(id, node)| (id, node.identity()));
        let source = served(from);
        let target = if exchange { served(to) } else { None };
        let stranger = host::unused(&self.tree, Kind::File);
        let held = |served: Option<(NodeId, Identity)>| served.map_or(stranger, |(_, identity)| identity);
        let moved = if replaced { stranger } else { held(source) };
        let mut rename = Move {
            from: from.slot(),
            to: to.slot(),
            moved,
            exchanged: exchange.then(|| held(target)),
        };

        match self.variant {
            Variant::RenameByBacking if replaced => return Some(()),
            Variant::NoIdentityCheck => {
                rename.moved = self.pass_for_served(from);
                rename.exchanged = exchange.then(|| self.pass_for_served(to));
            }
            Variant::OneNodePerName => self.drop_superseded(from),
            Variant::ContestIgnored => self.drop_traces(),
            _ => {}
        }
        let checked = self.tree.check_move(rename).ok();
        if let Some(ticket) = checked.and_then(|()| self.tree.apply_move(rename)) {
            // The barrier of the rename before may pass only now.
            self.tree.settle(std::mem::replace(&mut self.last_ticket, ticket));
        }
        match self.variant {
            Variant::NoWindow => self.pass_barrier(),
            Variant::NoIdentityCheck => self.tree.forget(NodeId(STAND_IN), 2),
            _ => {}
        }
        checked
    }

    /// The name that the barrier notifies the kernel about. Without one it passes at once.
    pub fn barrier_spot(&self, kernel: &KernelModel) -> Option<Spot> {
        match self.variant {
            Variant::AnyAnswerPasses => kernel
                .renames
                .iter()
                .find(|rename| rename.crosses())
                .map(|rename| rename.from),
            _ => self.tree.moved_to().map(|place| Spot::of(place.slot())),
        }
    }

    pub fn is_proof(&self, answer: Notified) -> bool {
        answer != Notified::MissingWithoutLock || self.variant == Variant::AnyAnswerPasses
    }

    pub fn pass_barrier(&mut self) {
        self.tree.settle(self.last_ticket);
    }

    fn follow_host(&mut self, id: NodeId, to: Spot) -> Option<()> {
        let node = self.tree.node(id).ok()?;
        let from = node.places().first()?.clone();
        let moved = node.identity();
        let rename = Move {
            from: from.slot(),
            to: to.slot(),
            moved,
            exchanged: None,
        };
        // The tree cannot tell this from a rename, so it must not come while the window of a real one is open.
        if self.tree.open_window().is_some() || !self.tree.under(to.slot()).is_empty() {
            return None;
        }
        self.tree.check_move(rename).ok()?;
        self.tree
            .apply_move(rename)
            .into_iter()
            .for_each(|ticket| self.tree.settle(ticket));
        Some(())
    }

    fn drop_superseded(&mut self, at: Spot) {
        let mut ids = self.tree.under(at.slot());
        ids.retain(|id| self.tree.nodes[id].retired);
        ids.into_iter().for_each(|id| self.tree.detach(id, at.slot()));
    }

    fn drop_traces(&mut self) {
        for (id, parent, hash) in std::mem::take(&mut self.tree.lost) {
            self.tree.names.remove(&(parent, hash, id));
        }
    }

    /// An identity that passes the check at `at`. If no node is current there, a file stands in during the rename.
    fn pass_for_served(&mut self, at: Spot) -> Identity {
        if let Some((_, node)) = self.tree.current(at.slot()) {
            return node.identity();
        }
        let identity = Identity {
            ino: STAND_IN,
            kind: Kind::File,
            ..host::ROOT
        };
        self.serve(at, identity, None, false);
        identity
    }
}

const STAND_IN: u64 = 99;
