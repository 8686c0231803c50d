//! Decides what the host's index becomes. An index belongs with a commit: beside any other, it stages the reversal of all
//! that lies between the two.

use gix_hash::ObjectId;

use super::GitSides;
use super::moves::RefMoves;
use crate::changes::Conflict;
use crate::changes::overlay::apply::ApplyChoices;
use crate::changes::overlay::draft::Draft;
use crate::git::{Index, Repository};

pub(super) const INDEX: &str = "index";

impl GitSides<'_> {
    pub(super) fn land_index(&self, draft: &mut Draft, moves: &RefMoves, choices: &ApplyChoices) {
        let path = self.path.with(INDEX);
        if moves.is_set_aside || (self.is_own_commit() && !moves.follows) {
            return draft.leave_out(&path);
        }
        // What cannot be read stays a change like any other.
        let change = draft.changes.get(&path);
        let Some(old) = change.filter(|it| it.new.is_some()).and_then(|it| it.old.clone()) else {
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
            None => self.staged_at(self.theirs.head_commit()),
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
        draft.resolve(&path, Some(old.with_content(&path, &merged.to_bytes())));
        if clashes
            && !choices.merge
            && let Some(change) = draft.changes.get_mut(&path)
        {
            change.conflict = Some(Conflict::Changed);
        }
    }

    /// What the index of `side` has. Where there is none, nothing is staged.
    pub(super) fn staged_in(&self, side: &Repository<'_>) -> Option<Index> {
        let file = match side.index_file() {
            Err(rustix::io::Errno::NOENT) => return self.staged_at(None),
            found => found.ok()?,
        };
        // The other half of a split index may be on either side.
        let mut index =
            Index::of_file(self.upper.git_dir(), &file).or_else(|| Index::of_file(self.host.git_dir(), &file))?;
        index.expand_sparse(&mut self.objects()).ok()?;
        Some(index)
    }

    /// What is staged just after `commit` was checked out.
    pub(super) fn staged_at(&self, commit: Option<ObjectId>) -> Option<Index> {
        Index::of_commit(&mut self.objects(), self.host.hash().ok()?, commit)
    }
}
