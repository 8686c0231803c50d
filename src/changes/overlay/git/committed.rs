//! With `--branch`, what the overlay has committed reaches the host through that branch alone. If the files landed too,
//! they would stand in the way of `git merge`.

use std::collections::BTreeSet;

use super::moves::RefMoves;
use super::{GIT_DIR, GitSides};
use crate::changes::overlay::draft::Draft;
use crate::changes::{Change, Item};
use crate::git::index::Staged;
use crate::git::is_blob;
use crate::sys::path::{RelPath, Subtrees};

/// A larger file lands as if it were not committed.
const MAX_HASHED: u64 = 256 << 20;

impl GitSides<'_> {
    pub(super) fn leave_committed_files_out(&self, draft: &mut Draft, moves: &RefMoves) -> Option<()> {
        if !moves.is_set_aside || !self.path.is_named(GIT_DIR) {
            return None;
        }
        let start = self.base.as_ref().unwrap_or(&self.theirs).head_commit();
        let before = self.staged_at(start)?;
        let after = self.staged_at(self.ours.head_commit())?;
        let if_committed = |path: &[u8]| {
            let change = draft
                .changes
                .get(&self.path.parent().concat(&RelPath::parse(path).ok()?))?;
            let is_committed = match (
                after.staged(path).first(),
                change.new.as_ref().filter(|new| !new.is_dir()),
            ) {
                (Some(file), Some(new)) => self.is_blob(new, file),
                (file, new) => file.is_none() && new.is_none(),
            };
            is_committed.then(|| change.path.clone())
        };
        let committed = BTreeSet::from_iter(before.differences(&after).into_iter().filter_map(if_committed));

        // Where a file and a directory trade places, all of it lands unless all of it is committed.
        let is_all_committed = |top: &RelPath| {
            let is_dir = |change: &Change| change.old.iter().chain(&change.new).all(Item::is_dir);
            let is_done = |path: &RelPath| committed.contains(path) || is_dir(&draft.changes[path]);
            committed.contains(top) && draft.beneath(top).iter().all(is_done)
        };
        let must_land = |change: &&Change| match (&change.old, &change.new) {
            (Some(old), Some(new)) => old.is_dir() != new.is_dir() && !is_all_committed(&change.path),
            _ => false,
        };
        let landing = Subtrees::from_iter(draft.changes.values().filter(must_land).map(|it| it.path.clone()));
        for path in committed.iter().filter(|path| !landing.has(path)) {
            draft.leave_out(path);
        }
        let left_out = draft.mend_directories();
        draft.settled.extend(left_out);
        Some(())
    }

    fn is_blob(&self, item: &Item, &Staged { mode, id, .. }: &Staged) -> bool {
        let own_mode = match item.link {
            Some(_) => 0o120000,
            None if item.stat.mode & 0o100 != 0 => 0o100755,
            None => 0o100644,
        };
        own_mode == mode && matches!(self.overlay.read(item, MAX_HASHED), Ok(content) if is_blob(id, &content))
    }
}
