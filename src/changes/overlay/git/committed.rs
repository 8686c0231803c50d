//! With `--branch`, what the overlay has committed reaches the host through that branch alone. If the files landed too,
//! they would stand in the way of `git merge`.

use gix_hash::ObjectId;

use super::GIT_DIR;
use super::GitSides;
use super::moves::RefMoves;
use crate::changes::overlay::draft::Draft;
use crate::changes::{Change, Item};
use crate::git::{StagedFiles, is_blob};
use crate::sys::path::{RelPath, Subtrees};

/// A larger file lands as if it were not committed.
const MAX_HASHED: u64 = 256 << 20;

impl GitSides<'_> {
    pub(super) fn leave_committed_files_out(&self, draft: &mut Draft, moves: &RefMoves) -> Option<()> {
        let (work_tree, _) = self
            .path
            .split_last()
            .filter(|(_, name)| moves.is_set_aside && name.bytes() == GIT_DIR.as_bytes())?;
        let (start, mut objects) = (self.base.as_ref().unwrap_or(&self.theirs).head_commit(), self.objects());
        let before = StagedFiles::of_commit(&mut objects, start)?;
        let after = StagedFiles::of_commit(&mut objects, self.ours.head_commit())?;
        let is_committed =
            |path: &[u8], change: &Change| match (after.file(path), change.new.as_ref().filter(|new| !new.is_dir())) {
                (Some(file), Some(new)) => self.is_blob(new, file),
                (file, new) => file.is_none() && new.is_none(),
            };
        let committed = before.differences(&after).into_iter().filter_map(|path| {
            let change = draft.changes.get(&work_tree.concat(&RelPath::parse(path).ok()?))?;
            is_committed(path, change).then(|| change.path.clone())
        });
        let committed = std::collections::BTreeSet::from_iter(committed);

        // Where a file and a directory trade places, all of it lands or none.
        let trades = |change: &&Change| {
            change
                .old
                .as_ref()
                .zip(change.new.as_ref())
                .is_some_and(|(old, new)| old.is_dir() != new.is_dir())
        };
        let is_whole = |top: &RelPath| {
            let is_file = |path: &RelPath| {
                [&draft.changes[path].old, &draft.changes[path].new]
                    .into_iter()
                    .flatten()
                    .any(|item| !item.is_dir())
            };
            committed.contains(top)
                && draft
                    .beneath(top)
                    .iter()
                    .all(|path| committed.contains(path) || !is_file(path))
        };
        let landing: Subtrees = draft
            .changes
            .values()
            .filter(trades)
            .map(|change| change.path.clone())
            .filter(|top| !is_whole(top))
            .collect();
        committed
            .iter()
            .filter(|path| !landing.has(path))
            .for_each(|path| draft.leave_out(path));
        let left_out = draft.mend_directories();
        draft.settled.extend(left_out);
        Some(())
    }

    fn is_blob(&self, item: &Item, (mode, id): (u32, ObjectId)) -> bool {
        let own_mode = match item.link {
            Some(_) => 0o120000,
            None if item.stat.mode & 0o100 != 0 => 0o100755,
            None => 0o100644,
        };
        own_mode == mode
            && self
                .overlay
                .read(item, MAX_HASHED)
                .is_ok_and(|content| is_blob(id, &content))
    }
}
