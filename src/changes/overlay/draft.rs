//! An overlay's changes while they are turned into what will land: some are left out, and some get other content.

use std::collections::{BTreeMap, BTreeSet};

use crate::changes::change::beneath;
use crate::changes::{Change, Conflict, Item};
use crate::sys::path::{RelPath, ancestors};

#[derive(Default)]
pub struct Draft {
    pub changes: BTreeMap<RelPath, Change>,
    /// What must not land, and why.
    pub refusals: Vec<(RelPath, String)>,
    /// The refs in conflict that have no file of their own, by the path that such a file would have.
    pub conflicts: Vec<(RelPath, Conflict)>,
    /// Where the root is to show through once all has landed, although the upper layer differs from it.
    pub settled: Vec<RelPath>,
    /// What must land with any selection.
    pub required: Vec<RelPath>,
    /// For the user, once all has landed.
    pub notes: Vec<String>,
    /// The changes that were left out since [`Self::mend_directories`] last ran.
    left_out: Vec<Change>,
}

impl Draft {
    pub fn new(changes: Vec<Change>) -> Self {
        let changes = BTreeMap::from_iter(changes.into_iter().map(|change| (change.path.clone(), change)));
        Self {
            changes,
            ..Self::default()
        }
    }

    /// The paths of the changes beneath `top`.
    pub fn beneath(&self, top: &RelPath) -> Vec<RelPath> {
        beneath(&self.changes, top).map(|(path, _)| path.clone()).collect()
    }

    pub fn has_conflict(&self, path: &RelPath) -> bool {
        self.changes.get(path).is_some_and(|change| change.conflict.is_some())
    }

    /// Lets the change at `path` land whatever the host has done, with `new` in place of the overlay's version.
    pub fn resolve(&mut self, path: &RelPath, new: Option<Item>) {
        if let Some(change) = self.changes.get_mut(path) {
            change.new = new.or(change.new.take());
            change.conflict = None;
        }
    }

    pub fn leave_out(&mut self, path: &RelPath) {
        self.left_out.extend(self.changes.remove(path));
    }

    /// Leaves out what made sense only with what was left out: the deletion of a directory that is not emptied, and the
    /// addition of one that gets nothing. Returns the paths of all that was left out, parents first.
    pub fn mend_directories(&mut self) -> BTreeSet<RelPath> {
        let mut gone = std::mem::take(&mut self.left_out);
        gone.retain(|change| !self.changes.contains_key(&change.path));
        let affected = BTreeSet::from_iter(gone.iter().flat_map(|change| ancestors(&change.path)));
        let staying = gone.iter().filter(|change| change.old.is_some());
        // The directories that will hold something: a file that stays or comes, or a directory that is not in doubt.
        let fills =
            |change: &&Change| change.new.is_some() && !(change.leaves_dir() && affected.contains(&change.path));
        let coming = self.changes.values().filter(fills);
        let filled = BTreeSet::from_iter(staying.chain(coming).flat_map(|change| ancestors(&change.path)));

        let mut paths = BTreeSet::from_iter(gone.into_iter().map(|change| change.path));
        for dir in affected {
            let is_pointless = |change: &Change| match (&change.old, &change.new) {
                (Some(old), None) => old.is_dir() && filled.contains(&dir),
                (None, Some(new)) => new.is_dir() && !filled.contains(&dir),
                _ => false,
            };
            if self.changes.get(&dir).is_some_and(is_pointless) {
                self.changes.remove(&dir);
                paths.insert(dir);
            }
        }
        paths
    }
}
