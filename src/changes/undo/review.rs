//! The changes since a checkpoint as a reader wants them: from then to now, with each move as one entry.

use super::Rewind;
use crate::changes::diff::{Contents, DiffEntry, Texts, join_moves};
use crate::changes::plan::{Patch, Source, Step, step_at};
use crate::changes::{Change, Conflict, Item, SourceLayer};

impl Rewind {
    /// Leaves out what the rules hide, what is skipped, and files that only have a new time.
    pub fn entries(&self) -> Vec<DiffEntry<'_>> {
        self.entries_of(&self.steps)
    }

    /// The same for the `steps` that have passed the check.
    pub fn entries_of<'a>(&'a self, steps: &'a [Step]) -> Vec<DiffEntry<'a>> {
        let is_shown = |step: &&Step| {
            let change = &step.change;
            let is_left_out = |item: &Item| self.policy.is_hidden(item) || self.is_skipped(item);
            self.git.is_listed(&change.path, &self.selection)
                && !change.old.iter().chain(&change.new).any(is_left_out)
                && !step.origin().is_some_and(|origin| origin.is_only_time)
        };
        let shown = steps.iter().filter(is_shown);
        let mut entries = Vec::from_iter(shown.filter_map(|step| self.entry_for(&step.change)));
        let mut moves = Vec::new();
        for gone in 0..entries.len() {
            // A name that is gone is half of a move, if renames have taken it to where there was nothing.
            if entries[gone].new.is_none()
                && let Some(now_at) = step_at(steps, entries[gone].path).and_then(|step| step.origin()?.now_at.as_ref())
                && let Ok(arrived) = entries.binary_search_by(|entry| entry.path.cmp(now_at))
                && entries[arrived].old.is_none()
            {
                // If both halves have a conflict, the one at the old path is told.
                entries[arrived].conflict = entries[gone].conflict.or(entries[arrived].conflict);
                moves.push((arrived, gone));
            }
        }
        join_moves(entries, moves)
    }

    /// The change leads from now to then, and a reader wants the other direction. In a conflict, the root has what the host
    /// has made of the file, and that is none of the run's doing.
    fn entry_for<'a>(&'a self, change: &'a Change) -> Option<DiffEntry<'a>> {
        let then = change.new.as_ref();
        let left = match change.conflict {
            Some(_) if let Some(left) = self.as_left.get(&change.path) => Some(left),
            Some(Conflict::Made) => None,
            Some(Conflict::Deleted) if change.leaves_dir() => return None,
            _ => change.old.as_ref(),
        };
        (then.is_some() || left.is_some()).then(|| DiffEntry::between(change, then, left))
    }

    pub(super) fn read(&self, item: &Item, limit: u64) -> rustix::io::Result<Vec<u8>> {
        let source = match item.layer {
            SourceLayer::Root => Some(Source::of(self.root.dir(), item)),
            SourceLayer::Upper => self.step_at(&item.at).and_then(|step| step.source.clone()),
        };
        match self.patch_for(item).zip(source.as_ref()) {
            Some((patch, base)) => patch.read(&base.open()?, limit),
            None => Source::read(source.as_ref(), item, limit),
        }
    }

    fn patch_for(&self, item: &Item) -> Option<&Patch> {
        let origin = self.step_at(&item.at)?.origin()?;
        origin.patch.as_deref().filter(|_| item.layer == SourceLayer::Upper)
    }
}

impl Contents for Rewind {
    fn texts(&self, old: Option<&Item>, new: Option<&Item>) -> Result<Texts, String> {
        let survivor = old.and_then(|old| self.step_at(&old.at)?.origin()?.survivor.as_ref());
        if let Some(patch) = old.and_then(|old| self.patch_for(old)).filter(|_| survivor.is_some()) {
            let texts = Texts::read(old, new, |item, limit| self.read(item, limit));
            return texts.map_err(|why| match patch.describe_reverse() {
                done if done.is_empty() => why,
                done => format!("{why}: {done}"),
            });
        }
        // A file that was only moved, or got other attributes, need not be read.
        if survivor.is_some_and(|survivor| new.is_some_and(|new| new.stat.identity == survivor.stat.identity)) {
            return Ok(Texts::default());
        }
        Texts::read(old, new, |item, limit| self.read(item, limit))
    }

    fn has_owners(&self) -> bool {
        self.policy.can_chown
    }
}
