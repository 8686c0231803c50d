//! What git has checked out in repositories that were made through the mount.
//!
//! The preset lets those files be, or no project that tracks a `.vscode` or a test key could be cloned. The exemption
//! is for one object at one path. The host may put a secret of its own at that path, or move the object to a place
//! where its tools read it, and either ends the exemption.

use std::collections::BTreeMap;

use parking_lot::RwLock;
use rustix::fs::Timespec;

use crate::contain::door::Root;
use crate::sys::backing::{Identity, Kind};
use crate::sys::path::RelPath;

/// Beyond this many paths nothing more is exempted.
const MAX_PATHS: usize = 16_384;

/// An identity leaves out the birth time where that can change, as on overlayfs. Here a mismatch only ends an exemption,
/// and inode numbers are soon reused, so it counts.
type Incarnation = (Identity, Option<Timespec>);

#[derive(Clone, Copy)]
pub enum Made {
    /// A directory that was empty when it got this `.git`.
    WorkTree(Incarnation),
    CheckedOut(Incarnation),
}

#[derive(Default)]
pub struct Clones(RwLock<BTreeMap<RelPath, Made>>);

impl Clones {
    pub fn is_empty(&self) -> bool {
        self.0.read().is_empty()
    }

    /// Notes that the empty directory `path` has just got a `.git`.
    pub fn add_work_tree(&self, root: &Root, path: &RelPath) {
        if let Some(git_dir) = identity_at(root, &path.with(".git")) {
            self.insert(path, Made::WorkTree(git_dir));
        }
    }

    /// The work tree of the new repository that `path` lies in. `None` also if nothing more can be noted.
    pub fn work_tree_above(&self, root: &Root, path: &RelPath) -> Option<RelPath> {
        let made = self.0.read();
        let mut above = path.clone();
        while made.len() < MAX_PATHS && above.pop() {
            if let Some(&Made::WorkTree(git_dir)) = made.get(&above) {
                // The host may have replaced the whole clone with a repository of its own.
                return (identity_at(root, &above.with(".git")) == Some(git_dir)).then_some(above);
            }
        }
        None
    }

    /// Notes that git has just checked out `path`.
    pub fn add_checkout(&self, root: &Root, path: &RelPath) {
        if let Some(object) = identity_at(root, path) {
            self.insert(path, Made::CheckedOut(object));
        }
    }

    /// Whether `path` still holds what git checked out there.
    pub fn is_checked_out(&self, root: &Root, path: &RelPath) -> bool {
        let made = self.0.read().get(path).copied();
        matches!(made, Some(Made::CheckedOut(object)) if identity_at(root, path) == Some(object))
    }

    /// All that git has checked out, and that is still there.
    pub fn checkouts(&self, root: &Root) -> Vec<(RelPath, Kind)> {
        let made = self.0.read().clone();
        let still_there = made.into_iter().filter_map(|(path, made)| match made {
            Made::CheckedOut(object) if identity_at(root, &path) == Some(object) => Some((path, object.0.kind)),
            _ => None,
        });
        still_there.collect()
    }

    pub fn note_renamed(&self, root: &Root, old: &RelPath, new: &RelPath, exchange: bool) {
        let replaces_checkout = matches!(self.0.read().get(new), Some(Made::CheckedOut(_)));
        let moved = self.take(old);
        let replaced = self.take(new);
        for (below, made) in moved {
            self.insert(&new.concat(&below), made);
        }
        if exchange {
            for (below, made) in replaced {
                self.insert(&old.concat(&below), made);
            }
        }
        // An editor saves a file by renaming another onto it, and it should stay what it was.
        if replaces_checkout {
            self.add_checkout(root, new);
        }
    }

    fn insert(&self, path: &RelPath, entry: Made) {
        let mut made = self.0.write();
        if made.len() < MAX_PATHS {
            made.insert(path.clone(), entry);
        }
    }

    /// Removes `top` and all beneath it, and returns their paths below `top`.
    pub fn take(&self, top: &RelPath) -> Vec<(RelPath, Made)> {
        let mut made = self.0.write();
        // Paths sort by their bytes, and `0` follows `/`. So all beneath `a` comes before `a0`, as does `a-b`.
        let end = RelPath::parse(&[top.bytes(), b"0"].concat()).unwrap_or_default();
        let taken = made.extract_if(top.clone()..end, |path, _| path.starts_with(top));
        taken.map(|(path, entry)| (path.below(top), entry)).collect()
    }
}

fn identity_at(root: &Root, path: &RelPath) -> Option<Incarnation> {
    let (dir, name) = root.dir().descend_to_parent(path).ok()?;
    let stat = dir.stat(name).ok()?;
    Some((stat.identity, stat.btime))
}
