//! Keeps the names of a file that was linked in the overlay together as one file.
//!
//! overlayfs lets a copy keep its original's inode number. Without privilege it does so only under the name by which the
//! file was copied, and a new hard link shows the copy's own number. The mount would serve the two as separate files,
//! each with cached pages and a size that writes to the other do not update.

use foldhash::HashMap;
use parking_lot::RwLock;
use rustix::io::Result;

use crate::contain::door::{LowerFile, Object};
use crate::sys::backing::{Identity, Stat};

/// An inode number with the birth time, since numbers are reused.
type CopyKey = (u64, Option<(i64, i64)>);

/// For each such copy, the identity that the file had before it was linked. Every copy has a record in the ledger,
/// whose limit therefore holds here too.
#[derive(Default)]
pub(super) struct LinkedCopies(RwLock<HashMap<CopyKey, Identity>>);

impl LinkedCopies {
    /// A file that showed as `before` has got a name, under which the upper layer has `copy`.
    pub fn note(&self, before: &Stat, copy: &Stat) {
        if before.identity.ino != copy.identity.ino {
            self.0.write().entry(key(copy)).or_insert(before.identity);
        }
    }

    pub fn identity_of(&self, shown: &Stat) -> Option<Identity> {
        self.0.read().get(&key(shown)).copied()
    }
}

fn key(stat: &Stat) -> CopyKey {
    (stat.identity.ino, stat.btime.map(|time| (time.tv_sec, time.tv_nsec)))
}

/// Goes with an object whose identity [`LinkedCopies`] knows better than overlayfs.
pub(super) struct Renumbered(pub Identity);

impl LowerFile for Renumbered {
    fn identity(&self, _: Identity) -> Identity {
        self.0
    }

    fn before_copy_up(&self, _: &Object) -> Result<()> {
        Ok(())
    }

    fn is_in_place(&self, _: &Stat) -> bool {
        false
    }
}
