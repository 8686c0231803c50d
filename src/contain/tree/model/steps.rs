//! The states of the model, and the steps between them.

use std::fmt;
use std::hash::BuildHasher;

use super::Bounds;
use super::daemon::{Daemon, Variant};
use super::host::{OnHost, TEXTS};
use super::kernel::{KernelModel, NAMES, NodeLabel, Notified, RenameRequest, Spot};
use crate::contain::tree::NodeId;
use crate::sys::backing::Kind;

#[derive(Clone)]
pub struct ModelState {
    pub daemon: Daemon,
    pub kernel: KernelModel,
}

#[derive(Clone, Copy)]
pub enum Step {
    /// A lookup whose answer the kernel has yet to act on.
    Ask(Spot, OnHost),
    /// The kernel acts on that answer.
    Cache {
        reply: usize,
        lucky: bool,
    },
    /// Both at once.
    Lookup(Spot, OnHost),
    /// A lookup of a cached name, which takes no lock.
    Revalidate(Spot, OnHost),
    Make(Spot, Option<&'static str>),
    Remove(Spot),
    RenameRequest {
        rename: RenameRequest,
        replaced: bool,
    },
    Finish(RenameRequest),
    /// The barrier passes, on this answer about a name if it had one to ask about.
    Barrier(Option<(Spot, Notified)>),
    /// A lookup, the watcher or `locate` finds that the host has taken a node from its place.
    Lose(NodeId),
    Evict(NodeId),
    Forget(NodeId),
}

/// A walker's directory, and how many `..` it has left.
pub enum Breach {
    Escape(NodeId, u32),
    /// The invariant is broken, although a larger tree may be needed to get out by it.
    LowFloor(NodeId, u32),
}

impl ModelState {
    pub fn new(variant: Variant) -> Self {
        Self {
            daemon: Daemon::new(variant),
            kernel: KernelModel::default(),
        }
    }

    /// Every step that the kernel's locks and the bounds allow.
    pub fn steps(&self, bounds: Bounds) -> Vec<Step> {
        let tree = &self.daemon.tree;
        let kernel = &self.kernel;
        let has_room = tree.node_count() <= bounds.nodes;
        let can_wait = kernel.pending() < bounds.pending;
        let texts = &TEXTS[..bounds.nodes];
        let mut finds = vec![OnHost::Same];
        if has_room {
            finds.extend([OnHost::NewDir, OnHost::NewFile]);
            finds.extend(texts.iter().map(|text| OnHost::NewLink(text)));
            finds.extend(kernel.directories().skip(1).map(OnHost::Moved));
        }
        let spots = self.spots();
        let mut steps = Vec::new();
        for &at in &spots {
            let is_cached = kernel.hashed(at).is_some();
            for &found in &finds[usize::from(tree.current(at.slot()).is_none())..] {
                steps.extend(kernel.can_share(at.dir).then_some(Step::Lookup(at, found)));
                steps.extend((kernel.can_share(at.dir) && can_wait).then_some(Step::Ask(at, found)));
                // It may have been sent before a rename took the dentry away.
                steps.push(Step::Revalidate(at, found));
            }
            if kernel.can_lock(at.dir) && has_room {
                steps.extend(
                    texts[1..]
                        .iter()
                        .copied()
                        .map(Some)
                        .chain([None])
                        .map(|text| Step::Make(at, text)),
                );
            }
            steps.extend((kernel.can_lock(at.dir) && is_cached).then_some(Step::Remove(at)));
            let destinations = if is_cached && can_wait { &spots[..] } else { &[] };
            for &to in destinations {
                let renames = [false, true].map(|exchange| RenameRequest { from: at, to, exchange });
                for rename in renames.into_iter().filter(|&rename| kernel.can_send(rename)) {
                    steps.extend([false, true].map(|replaced| Step::RenameRequest { rename, replaced }));
                }
            }
        }
        for (reply, &entry) in kernel.replies.iter().enumerate() {
            steps.push(Step::Cache { reply, lucky: false });
            steps.extend(kernel.is_alias(entry).then_some(Step::Cache { reply, lucky: true }));
        }
        steps.extend(kernel.renames.iter().copied().map(Step::Finish));
        steps.extend(tree.open_window().and_then(|_| self.barrier()));
        let mut placed: Vec<_> = tree
            .nodes
            .iter()
            .filter(|(_, node)| !node.places().is_empty())
            .collect();
        placed.sort_unstable_by_key(|(id, _)| **id);
        steps.extend(placed.into_iter().map(|(&id, _)| Step::Lose(id)));
        let unused = kernel.dentries.iter().filter(|dentry| kernel.can_evict(dentry));
        steps.extend(unused.map(|dentry| Step::Evict(dentry.entry.id)));
        steps.extend(kernel.forgets.iter().map(|&(id, _)| Step::Forget(id)));
        steps
    }

    /// The barrier's step, if the kernel can now give an answer that the daemon takes for proof.
    fn barrier(&self) -> Option<Step> {
        let Some(at) = self.daemon.barrier_spot(&self.kernel) else {
            return Some(Step::Barrier(None));
        };
        let served = self.daemon.tree.current(at.slot()).map(|(id, _)| id);
        let proof = self
            .kernel
            .notify(at, served)
            .find(|&answer| self.daemon.is_proof(answer))?;
        Some(Step::Barrier(Some((at, proof))))
    }

    /// In each directory that the daemon still serves: the names in use, and one that is not.
    fn spots(&self) -> Vec<Spot> {
        let tree = &self.daemon.tree;
        let kernel = &self.kernel;
        let entries = kernel
            .dentries
            .iter()
            .map(|dentry| &dentry.entry)
            .chain(&kernel.replies);
        let mut used: Vec<_> = entries
            .map(|entry| entry.at)
            .chain(self.names().map(|(at, _)| at))
            .collect();
        used.extend(kernel.renames.iter().flat_map(|rename| [rename.from, rename.to]));
        let mut spots = Vec::new();
        for dir in kernel.directories().filter(|&dir| tree.path(dir).is_ok()) {
            let all = (0..NAMES.len() as u8).map(|name| Spot { dir, name });
            spots.extend(all.clone().filter(|at| used.contains(at)));
            spots.extend(all.clone().find(|at| !used.contains(at)));
        }
        spots
    }

    /// The tree's index of names.
    pub fn names(&self) -> impl Iterator<Item = (Spot, NodeId)> {
        let tree = &self.daemon.tree;
        tree.names.iter().map(|&(dir, hash, id)| {
            let mut all = (0..NAMES.len() as u8).map(|name| Spot { dir, name });
            (
                all.find(|at| tree.hasher.hash_one(at.slot().name.bytes()) == hash)
                    .unwrap(),
                id,
            )
        })
    }

    /// A request that is refused changes nothing in the kernel.
    pub fn take(&mut self, step: Step) {
        let Self { daemon, kernel } = self;
        match step {
            Step::Ask(at, found) => kernel.replies.extend(daemon.lookup(at, found)),
            Step::Cache { reply, lucky } => {
                let entry = kernel.replies.remove(reply);
                kernel.splice(entry, lucky);
            }
            Step::Lookup(at, found) => daemon
                .lookup(at, found)
                .into_iter()
                .for_each(|new| kernel.splice(new, false)),
            Step::Revalidate(at, found) => daemon
                .lookup(at, found)
                .into_iter()
                .for_each(|new| kernel.revalidated(new)),
            Step::Make(at, text) => daemon
                .make(at, text)
                .into_iter()
                .for_each(|new| kernel.splice(new, false)),
            Step::Remove(at) => daemon.remove(at).into_iter().for_each(|()| kernel.unhash(at)),
            Step::RenameRequest { rename, replaced } => {
                kernel.renames.extend(daemon.rename(rename, replaced).map(|()| rename))
            }
            Step::Finish(rename) => kernel.finish(rename),
            Step::Barrier(_) => daemon.pass_barrier(),
            Step::Lose(id) => {
                let place = daemon.tree.nodes[&id].places[0].clone();
                daemon.tree.displace(id, place.slot());
            }
            Step::Evict(id) => kernel.evict(id),
            Step::Forget(id) => self.deliver_forgets(|_, forgotten| forgotten == id),
        }
        // These only lower a count, so it cannot matter when they arrive.
        self.deliver_forgets(|kernel, id| kernel.dentry(id).is_some());
        for id in self.daemon.tree.take_dropped() {
            let in_reply = self.kernel.replies.iter().any(|reply| reply.id == id);
            let in_queue = self.kernel.forgets.iter().any(|&(queued, _)| queued == id);
            assert!(
                self.kernel.dentry(id).is_none() && !in_reply && !in_queue,
                "an id was freed before its FORGET"
            );
        }
    }

    fn deliver_forgets(&mut self, is_due: impl Fn(&KernelModel, NodeId) -> bool) {
        while let Some(index) = self.kernel.forgets.iter().position(|&(id, _)| is_due(&self.kernel, id)) {
            let (id, lookups) = self.kernel.forgets.remove(index);
            self.daemon.tree.forget(id, lookups);
        }
    }

    /// See [`KernelModel::walk`]. A volatile link passes its revalidation as long as any lookup could return it.
    pub fn walk(&mut self) -> Option<Breach> {
        let tree = &self.daemon.tree;
        let keeps_floors = self.daemon.variant.keeps_floors();
        if keeps_floors {
            // Assuming a walker for every floor leaves fewer states to tell apart.
            for dir in self
                .kernel
                .dentries
                .iter_mut()
                .filter(|dentry| dentry.entry.kind == Kind::Dir)
            {
                dir.walker = dir.walker.max(tree.nodes[&dir.entry.id].floor);
            }
        }
        if let Some((dir, left)) = self.kernel.walk(|id| !tree.nodes[&id].retired) {
            return Some(Breach::Escape(dir, left));
        }
        let exposed = self
            .kernel
            .dentries
            .iter()
            .find(|dir| keeps_floors && dir.walker > tree.nodes[&dir.entry.id].floor);
        exposed.map(|dir| Breach::LowFloor(dir.entry.id, dir.walker))
    }

    /// Lets the kernel forget everything, after which the tree must be as new.
    pub fn assert_drains(self) {
        let Self { mut daemon, kernel } = self;
        let held = kernel.dentries.iter().map(|dentry| (dentry.entry.id, dentry.lookups));
        let counts = held
            .chain(kernel.replies.iter().map(|reply| (reply.id, 1)))
            .chain(kernel.forgets);
        counts.for_each(|(id, lookups)| daemon.tree.forget(id, lookups));
        daemon.pass_barrier();
        let tree = &daemon.tree;
        let root = &daemon.tree.nodes[&NodeId::ROOT];
        assert_eq!(
            (tree.node_count(), tree.names.len(), tree.lost.len(), root.children),
            (1, 0, 0, 0),
            "the tree leaks"
        );
        assert_eq!(root.floor, 0);
    }

    /// Where the kernel and the tree have each node, for a trace.
    pub fn describe(&self) -> String {
        let dentries = self.kernel.dentries.iter().map(|dentry| {
            format!(
                " {}={}{}",
                dentry.entry.at,
                NodeLabel(dentry.entry.id),
                if dentry.hashed { "" } else { "(unhashed)" }
            )
        });
        let nodes = self.names().map(|(at, id)| match &self.daemon.tree.nodes[&id] {
            node if node.places().is_empty() => format!(" {at}={}(retired)", NodeLabel(id)),
            _ => format!(" {at}={}", NodeLabel(id)),
        });
        format!(
            "kernel:{}; tree:{}",
            dentries.collect::<String>(),
            nodes.collect::<String>()
        )
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Ask(at, found) => write!(f, "READDIRPLUS finds at {at} {found}; the answer is delayed"),
            Self::Cache { .. } => write!(f, "the kernel caches the delayed answer"),
            Self::Lookup(at, found) => write!(f, "LOOKUP {at} finds {found}"),
            Self::Revalidate(at, found) => write!(f, "a revalidating LOOKUP {at} finds {found}"),
            Self::Make(at, None) => write!(f, "MKDIR {at}"),
            Self::Make(at, Some(text)) => write!(f, "SYMLINK {at} -> {text}"),
            Self::Remove(at) => write!(f, "UNLINK or RMDIR {at}"),
            Self::RenameRequest {
                rename: RenameRequest { from, to, exchange },
                replaced,
            } => {
                let source = if replaced { ", which the host has replaced," } else { "" };
                write!(
                    f,
                    "RENAME {from}{source} {} {to} is answered",
                    if exchange { "in exchange for" } else { "to" }
                )
            }
            Self::Finish(RenameRequest { from, to, .. }) => write!(f, "the kernel moves {from} to {to}"),
            Self::Barrier(Some((at, Notified::MissingWithoutLock))) => {
                write!(
                    f,
                    "a walker unhashes {at}; the barrier finds no entry there, takes no lock, and passes"
                )
            }
            Self::Barrier(_) => write!(f, "the barrier passes"),
            Self::Lose(id) => write!(f, "the daemon finds that the host has taken {} away", NodeLabel(id)),
            Self::Evict(id) => write!(f, "the kernel evicts {}", NodeLabel(id)),
            Self::Forget(id) => write!(f, "FORGET {}", NodeLabel(id)),
        }
    }
}

impl fmt::Display for Breach {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Escape(dir, left) => write!(f, "a walker in {} with {left} `..` left gets out", NodeLabel(dir)),
            Self::LowFloor(dir, left) => write!(
                f,
                "a walker in {} has {left} `..` left, above its floor",
                NodeLabel(dir)
            ),
        }
    }
}
