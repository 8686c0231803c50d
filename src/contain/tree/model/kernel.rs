//! The kernel's side of the mount, after `fs/namei.c`, `fs/dcache.c` and `fs/fuse`.
//!
//! Where it differs, it allows more. A dentry stays hashed until another takes its name, since the kernel may act
//! on a failed revalidation arbitrarily late. That also covers a RENAME which waits in the queue with its dentries
//! chosen: it can choose the same ones when it is served. A rename locks only the two parents, and every directory
//! is someone's working directory.

use std::fmt;

use smallvec::SmallVec;

use crate::contain::tree::{NodeId, Slot};
use crate::sys::backing::Kind;
use crate::sys::path::Name;

pub const NAMES: &[u8] = b"abcdefghijkl";

/// A name in a directory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Spot {
    pub dir: NodeId,
    pub name: u8,
}

impl Spot {
    pub fn of(slot: Slot<'_>) -> Self {
        let name = NAMES.iter().position(|name| [*name] == slot.name.bytes()).unwrap();
        Self {
            dir: slot.parent,
            name: name as u8,
        }
    }

    pub fn slot(self) -> Slot<'static> {
        Slot {
            parent: self.dir,
            name: Name::new(&NAMES[self.name.into()..][..1]).unwrap(),
        }
    }
}

impl fmt::Display for Spot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}/{}",
            NodeLabel(self.dir),
            char::from(NAMES[usize::from(self.name)])
        )
    }
}

/// A node in a trace: its inode number, and a serial number if that was taken.
pub struct NodeLabel(pub NodeId);

impl fmt::Display for NodeLabel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.0.0 as u32, (self.0.0 >> 32) as u16) {
            (1, 0) => write!(f, "root"),
            (ino, 0) => write!(f, "#{ino}"),
            (ino, serial) => write!(f, "#{ino}.{serial}"),
        }
    }
}

/// One counted lookup, on its way to the kernel.
#[derive(Clone, Copy)]
pub struct EntryReply {
    pub id: NodeId,
    pub at: Spot,
    pub kind: Kind,
    /// The leading `..` of a link's text.
    pub climb: u32,
    /// Every walk must look it up again.
    pub volatile: bool,
}

/// An inode and its one dentry.
#[derive(Clone, Copy)]
pub struct Dentry {
    pub entry: EntryReply,
    pub hashed: bool,
    pub lookups: u64,
    /// The most `..` that a walker which stands in this directory has left.
    pub walker: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct RenameRequest {
    pub from: Spot,
    pub to: Spot,
    pub exchange: bool,
}

impl RenameRequest {
    pub fn crosses(&self) -> bool {
        self.from.dir != self.to.dir
    }
}

/// How `fuse_reverse_inval_entry` returns.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Notified {
    /// Success, which every kernel gives under the directory's lock.
    Found,
    /// `ENOENT` under the lock. Only where the kernel is known to give no other does the daemon tell it from the next.
    MissingUnderLock,
    /// `ENOENT` from Linux 6.19 to 7.1.3, which look for a hashed entry first, and lock only if there is one.
    MissingWithoutLock,
}

#[derive(Clone, Default)]
pub struct KernelModel {
    pub dentries: SmallVec<[Dentry; 4]>,
    /// Answered, with the dentries not yet moved. Each holds its parents' locks.
    pub renames: SmallVec<[RenameRequest; 2]>,
    /// Answers to LOOKUP or READDIRPLUS that are not yet in the cache. Each holds its directory's lock, shared.
    pub replies: SmallVec<[EntryReply; 2]>,
    pub forgets: SmallVec<[(NodeId, u64); 4]>,
}

impl KernelModel {
    pub fn dentry(&self, id: NodeId) -> Option<&Dentry> {
        self.dentries.iter().find(|dentry| dentry.entry.id == id)
    }

    fn dentry_mut(&mut self, id: NodeId) -> Option<&mut Dentry> {
        self.dentries.iter_mut().find(|dentry| dentry.entry.id == id)
    }

    pub fn hashed(&self, at: Spot) -> Option<NodeId> {
        self.dentries
            .iter()
            .find(|dentry| dentry.hashed && dentry.entry.at == at)
            .map(|dentry| dentry.entry.id)
    }

    pub fn directories(&self) -> impl Iterator<Item = NodeId> {
        let entries = self.dentries.iter().map(|dentry| dentry.entry);
        std::iter::once(NodeId::ROOT).chain(entries.filter(|entry| entry.kind == Kind::Dir).map(|entry| entry.id))
    }

    /// `id` and the directories above it.
    pub fn ancestry(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(Some(id), |&id| Some(self.dentry(id)?.entry.at.dir))
    }

    pub fn pending(&self) -> usize {
        self.renames.len() + self.replies.len()
    }

    pub fn can_share(&self, dir: NodeId) -> bool {
        !self
            .renames
            .iter()
            .any(|rename| rename.from.dir == dir || rename.to.dir == dir)
    }

    pub fn can_lock(&self, dir: NodeId) -> bool {
        self.can_share(dir) && !self.replies.iter().any(|reply| reply.at.dir == dir)
    }

    pub fn is_crossing(&self) -> bool {
        self.renames.iter().any(RenameRequest::crosses)
    }

    /// The ways in which a notification about `at` can return before the kernel does anything else. `served` is what a
    /// lookup of `at` would give. A walker that revalidates any other entry there unhashes it, and takes no lock for that.
    pub fn notify(&self, at: Spot, served: Option<NodeId>) -> impl Iterator<Item = Notified> {
        // A shorter hold on the lock is no obstacle: the notification may have had it before.
        let locks = |rename: &RenameRequest| rename.crosses() && [rename.from.dir, rename.to.dir].contains(&at.dir);
        let is_free = !self.renames.iter().any(locks);
        let entry = self.hashed(at);
        let under_lock = entry.map_or(Notified::MissingUnderLock, |_| Notified::Found);
        let can_be_missing = entry.is_none() || entry != served;
        [
            is_free.then_some(under_lock),
            can_be_missing.then_some(Notified::MissingWithoutLock),
        ]
        .into_iter()
        .flatten()
    }

    pub fn can_send(&self, rename: RenameRequest) -> bool {
        let RenameRequest { from, to, exchange } = rename;
        let movable = |from: Spot, to: Spot| {
            self.hashed(from)
                .is_some_and(|id| self.ancestry(to.dir).all(|up| up != id))
        };
        let locked = self.can_lock(from.dir) && self.can_lock(to.dir) && !(rename.crosses() && self.is_crossing());
        locked && from != to && movable(from, to) && (!exchange || movable(to, from))
    }

    /// `d_move` or `d_exchange`.
    pub fn finish(&mut self, rename: RenameRequest) {
        self.renames.retain(|other| *other != rename);
        let exchanged = if rename.exchange { self.hashed(rename.to) } else { None };
        let back = exchanged.map(|id| (id, rename.from));
        let forth = self.hashed(rename.from).map(|id| (id, rename.to));
        if !rename.exchange {
            self.unhash(rename.to);
        }
        for (id, at) in forth.into_iter().chain(back) {
            self.dentry_mut(id).unwrap().entry.at = at;
        }
    }

    /// Whether `entry` is of a directory that the kernel holds under another parent.
    pub fn is_alias(&self, entry: EntryReply) -> bool {
        self.dentry(entry.id)
            .is_some_and(|known| known.entry.at.dir != entry.at.dir)
    }

    /// `d_splice_alias`, in place of whatever has the name. Taking a directory from another parent needs locks
    /// that are only tried, and fails unless `lucky`.
    pub fn splice(&mut self, entry: EntryReply, lucky: bool) {
        if self.hashed(entry.at) != Some(entry.id) {
            self.unhash(entry.at);
        }
        let free = lucky && !self.is_crossing() && self.ancestry(entry.at.dir).all(|up| up != entry.id);
        let moves = !self.is_alias(entry) || free;
        let Some(known) = self.dentry_mut(entry.id) else {
            return self.dentries.push(Dentry {
                entry,
                hashed: true,
                lookups: 1,
                walker: 0,
            });
        };
        assert_eq!(
            (known.entry.kind, known.entry.climb),
            (entry.kind, entry.climb),
            "an id in use was given away"
        );
        assert!(
            entry.kind == Kind::Dir || known.entry.at == entry.at,
            "a link or file has a second dentry"
        );
        known.lookups += 1;
        if moves {
            (known.entry.at, known.hashed) = (entry.at, true);
        }
    }

    /// `fuse_dentry_revalidate`, which makes no dentry.
    pub fn revalidated(&mut self, entry: EntryReply) {
        match self.hashed(entry.at).filter(|&id| id == entry.id) {
            Some(id) => self.dentry_mut(id).unwrap().lookups += 1,
            None => self.forgets.push((entry.id, 1)),
        }
    }

    /// A directory stays usable as a working directory.
    pub fn unhash(&mut self, at: Spot) {
        let Some(dentry) = self.hashed(at).and_then(|id| self.dentry_mut(id)) else {
            return;
        };
        dentry.hashed = false;
        let EntryReply { id, kind, .. } = dentry.entry;
        if kind != Kind::Dir {
            self.evict(id);
        }
    }

    pub fn can_evict(&self, dentry: &Dentry) -> bool {
        let EntryReply { id, at, .. } = dentry.entry;
        let moving = dentry.hashed && self.renames.iter().any(|rename| rename.from == at || rename.to == at);
        !moving && self.can_lock(id) && self.dentries.iter().all(|child| child.entry.at.dir != id)
    }

    pub fn evict(&mut self, id: NodeId) {
        self.forgets.extend(self.dentry(id).map(|dentry| (id, dentry.lookups)));
        self.dentries.retain(|dentry| dentry.entry.id != id);
    }

    /// Starts a walker on every link that can be followed, and lets every walker climb. Each step leaves a copy
    /// behind, which stands for a walker that pauses there, so no schedule is missed.
    ///
    /// Returns the directory from which a walker climbs out of the mount, if one does.
    pub fn walk(&mut self, revalidates: impl Fn(NodeId) -> bool) -> Option<(NodeId, u32)> {
        let followed = |link: &&Dentry| link.entry.climb > 0 && (!link.entry.volatile || revalidates(link.entry.id));
        let starting = self
            .dentries
            .iter()
            .filter(followed)
            .map(|link| (link.entry.at.dir, link.entry.climb));
        let paused = self.dentries.iter().map(|dir| (dir.entry.id, dir.walker));
        for (start, climb) in starting.chain(paused).collect::<SmallVec<[_; 8]>>() {
            let mut here = start;
            for left in (1..=climb).rev() {
                let Some(dir) = self.dentry_mut(here) else {
                    return Some((start, climb));
                };
                dir.walker = dir.walker.max(left);
                here = dir.entry.at.dir;
            }
        }
        None
    }
}
