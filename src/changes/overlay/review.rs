//! An overlay's changes as a reader wants them, with each move as one entry.

use super::Overlay;
use crate::changes::diff::{Contents, DiffEntry, Texts, join_moves};
use crate::changes::{Change, Item};

impl Overlay {
    /// One entry for each change, except that a deletion which is half of a move goes into the entry of the addition.
    pub fn entries<'a>(&self, changes: impl IntoIterator<Item = &'a Change>) -> Vec<DiffEntry<'a>> {
        let changes = Vec::from_iter(changes);
        let entries = changes.iter().copied().map(DiffEntry::of).collect();
        join_moves(entries, self.renames(&changes))
    }
}

impl Contents for Overlay {
    fn texts(&self, old: Option<&Item>, new: Option<&Item>) -> Result<Texts, String> {
        if old.zip(new).is_some_and(|(old, new)| self.has_same_content(old, new)) {
            return Ok(Texts::default());
        }
        Texts::read(old, new, |item, limit| self.read(item, limit))
    }

    fn has_owners(&self) -> bool {
        self.privileged
    }
}
