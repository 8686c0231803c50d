//! Node ids, which callers see as inode numbers.

use foldhash::HashMap;

use crate::sys::backing::{Identity, Kind};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NodeId(pub u64);

impl NodeId {
    pub const ROOT: Self = Self(1);

    /// An id that the tree never gives out.
    pub const fn made_up(number: u32) -> Self {
        Self(u64::MAX - number as u64)
    }
}

/// Gives each node the backing inode number if that is free, and otherwise an id with the same low 32 bits,
/// which are all that git compares.
#[derive(Clone)]
pub(super) struct Ids {
    home_dev: u32,
    /// The files that did not get their preferred id.
    pub displaced: HashMap<Identity, NodeId>,
    serial: u32,
}

impl Ids {
    pub fn new(root: Identity) -> Self {
        Self {
            home_dev: root.dev,
            displaced: HashMap::default(),
            serial: 0,
        }
    }

    /// The ids that a file with this identity may have.
    pub fn candidates(&self, identity: Identity) -> impl Iterator<Item = NodeId> {
        std::iter::once(self.preferred(identity)).chain(self.displaced.get(&identity).copied())
    }

    pub fn assign(&mut self, identity: Identity, taken: impl Fn(NodeId) -> bool) -> NodeId {
        let preferred = self.preferred(identity);
        let mut id = preferred;
        let mut tries = 0;
        while id.0 == 0 || id >= NodeId::made_up(u32::MAX) || taken(id) {
            // Below 2^53, so that programs which keep inode numbers in doubles can still tell them apart.
            self.serial = (self.serial + 1) % (1 << 20);
            // Only a million hard links to one symlink could use up the ids with these low bits.
            tries += 1;
            id = NodeId(1 << 52 | u64::from(self.serial) << 32 | identity.ino.wrapping_add(tries / 64) & 0xffff_ffff);
        }
        if id != preferred && identity.kind == Kind::File {
            self.displaced.insert(identity, id);
        }
        id
    }

    pub fn free(&mut self, identity: Identity, id: NodeId) {
        if self.displaced.get(&identity) == Some(&id) {
            self.displaced.remove(&identity);
        }
    }

    /// The inode number itself, with bits of the device mixed in for other filesystems than the root's.
    fn preferred(&self, identity: Identity) -> NodeId {
        let foreign = (identity.dev ^ self.home_dev).wrapping_mul(0x9e37_79b1) >> 16;
        NodeId(identity.ino ^ u64::from(foreign) << 36)
    }
}
