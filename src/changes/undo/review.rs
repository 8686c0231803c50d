//! The changes since a checkpoint as a reader wants them: from then to now, with each move as one entry.

use foldhash::HashSet;

use super::Rewind;
use crate::changes::diff::{ChangeKind, Contents, DiffEntry, Item, PathChange, SourceLayer, Texts};
use crate::changes::plan::Source;
use crate::sys::path::RelPath;

impl Rewind {
    /// Leaves out what the rules hide, what is skipped, and files that only have a new time.
    pub fn entries(&self) -> Vec<DiffEntry<'_>> {
        let is_shown = |change: &&PathChange| {
            let is_left_out = |item: &Item| self.policy.is_hidden(item) || self.is_skipped(item);
            !change.old.iter().chain(&change.new).any(is_left_out)
                && !self.is_only_time(change, &self.origins[&change.path])
        };
        let shown = || self.changes.iter().filter(is_shown);
        // A name that is gone is half of a move, if it has gone to where there was nothing.
        let moved_to = |change: &PathChange| {
            let now_at = self.origins[&change.path]
                .now_at
                .as_ref()
                .filter(|_| change.old.is_none())?;
            self.change_at(now_at)
                .filter(|there| there.new.is_none() && is_shown(there))
        };
        let arrivals: HashSet<&RelPath> = shown().filter_map(moved_to).map(|there| &there.path).collect();
        let mut entries = Vec::new();
        for change in shown().filter(|change| !arrivals.contains(&change.path)) {
            let there = moved_to(change);
            let (old, new) = (change.new.as_ref(), there.unwrap_or(change).old.as_ref());
            entries.push(DiffEntry {
                status: there.map_or(ChangeKind::between(old, new), |_| ChangeKind::Renamed),
                path: &there.unwrap_or(change).path,
                conflict: change.conflict.or(there.and_then(|there| there.conflict)),
                old,
                new,
            });
        }
        entries.sort_by_key(|entry| entry.path);
        entries
    }

    pub(super) fn read(&self, item: &Item, limit: u64) -> rustix::io::Result<Vec<u8>> {
        let source = match item.layer {
            SourceLayer::Root => Some(Source::of(self.root.dir(), item)),
            SourceLayer::Upper => self.origins.get(&item.at).and_then(|origin| self.source(origin)),
        };
        Source::read(source.as_ref(), item, limit)
    }
}

impl Contents for Rewind {
    fn texts(&self, old: Option<&Item>, new: Option<&Item>) -> Result<Texts, String> {
        let survivor = old.and_then(|old| self.origins.get(&old.at)?.survivor.as_ref());
        if survivor
            .zip(new)
            .is_some_and(|(survivor, new)| survivor.stat.identity == new.stat.identity)
        {
            return Ok(Texts::default());
        }
        Texts::read(old, new, |item, limit| self.read(item, limit))
    }

    fn has_owners(&self) -> bool {
        self.privileged
    }
}
