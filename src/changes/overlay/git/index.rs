//! Decides what the host's index becomes. An index belongs with a commit: beside any other, it stages the reversal of all
//! that lies between the two.

use super::GitSides;
use super::moves::RefMoves;
use crate::changes::overlay::apply::ApplyChoices;
use crate::changes::overlay::draft::Draft;
use crate::changes::{Conflict, Item};
use crate::git::{Repository, StagedFiles};
use crate::sys::backing::nanoseconds;

pub(super) const INDEX: &str = "index";

impl GitSides<'_> {
    pub(super) fn land_index(&self, draft: &mut Draft, moves: &RefMoves, choices: &ApplyChoices) {
        let path = self.path.with(INDEX);
        if moves.is_set_aside || (self.is_own_commit() && !moves.follows) {
            return draft.leave_out(&path);
        }
        // What cannot be read stays a change like any other.
        let change = draft.changes.get(&path);
        let Some((old, new)) = change.and_then(|it| it.old.clone().zip(it.new.clone())) else {
            return;
        };
        let Some((ours, theirs)) = self.staged_in(&self.upper).zip(self.staged_in(&self.host)) else {
            return;
        };
        if ours.differences(&theirs).is_empty() {
            return draft.leave_out(&path);
        }
        if !draft.has_conflict(&path) {
            return;
        }
        let base = match &self.snapshot {
            Some(snapshot) => self.staged_in(snapshot),
            // Nothing says that the overlay's index was made for the host's commit.
            None if moves.after.head_commit() == self.theirs.head_commit() => return draft.leave_out(&path),
            None => StagedFiles::of_commit(&mut self.objects(), self.theirs.head_commit()),
        };
        let Some(base) = base else { return };
        let (merged, clashes) = match moves.follows {
            true => theirs.merged(&base, &ours),
            // What the host has committed wins. The overlay's version of that file is in the work tree.
            false => (ours.merged(&base, &theirs).0, false),
        };
        if merged.differences(&theirs).is_empty() {
            return draft.leave_out(&path);
        }
        let Some(index) = index_file(&merged, &ours, &old, &new) else {
            return;
        };
        draft.resolve(&path, Some(index));
        if clashes
            && !choices.merge
            && let Some(change) = draft.changes.get_mut(&path)
        {
            change.conflict = Some(Conflict::Changed);
        }
    }

    /// What the index of `side` has. Where there is none, nothing is staged.
    pub(super) fn staged_in(&self, side: &Repository<'_>) -> Option<StagedFiles> {
        match side.index_file() {
            Err(rustix::io::Errno::NOENT) => Some(StagedFiles::default()),
            found => StagedFiles::read(&[self.upper.git_dir(), self.host.git_dir()], &found.ok()?),
        }
    }
}

/// The file for `merged`, which comes from the host's index `theirs` and the overlay's `ours`, with the entries `staged`.
pub(super) fn index_file(merged: &StagedFiles, staged: &StagedFiles, theirs: &Item, ours: &Item) -> Option<Item> {
    let mut index = theirs.with_content(&theirs.at, &merged.to_index(merged.hash().or(staged.hash())?)?);
    // Git distrusts an entry that is no older than its index. With a later time, it would miss an edit of that moment.
    index.stat.mtime = std::cmp::min_by_key(theirs.stat.mtime, ours.stat.mtime, |time| nanoseconds(*time));
    Some(index)
}
