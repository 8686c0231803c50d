//! An overlay's changes as a reader wants them, with each move as one entry.

use foldhash::HashSet;

use super::Overlay;
use crate::changes::diff::{ChangeKind, Contents, DiffEntry, Item, PathChange, Texts};

impl Overlay {
    /// One entry for each change, except that a deletion which is half of a move goes into the entry of the addition.
    pub fn entries<'a>(&self, changes: impl IntoIterator<Item = &'a PathChange>) -> Vec<DiffEntry<'a>> {
        let changes = Vec::from_iter(changes);
        let renames = self.renames(&changes);
        let moved: HashSet<_> = renames.values().collect();
        let entry = |(index, change): (usize, &'a PathChange)| {
            let source = renames.get(&index).map(|&source| changes[source]);
            let (old, new) = (source.unwrap_or(change).old.as_ref(), change.new.as_ref());
            DiffEntry {
                status: source.map_or(ChangeKind::between(old, new), |_| ChangeKind::Renamed),
                path: &change.path,
                old,
                new,
                conflict: change.conflict.or(source.and_then(|source| source.conflict)),
            }
        };
        changes
            .iter()
            .copied()
            .enumerate()
            .filter(|(index, _)| !moved.contains(index))
            .map(entry)
            .collect()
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
