//! Finds the branches and tags that putting files back would get wrong, because of what the host's git has done since.

use std::collections::{BTreeMap, BTreeSet};

use gix_hash::ObjectId;

use super::Rewind;
use crate::changes::Item;
use crate::git::refs::{HEAD, MAX_PACKED_REFS, PACKED_REFS, git_path};
use crate::git::{Repository, dot_git_above};
use crate::sys::path::{RelPath, ancestors};

const PACKED: &str = "your git has packed it, so it stays where the run left it; git reflog shows where it was";
const PRUNED: &str = "your git has pruned the commit that it named";
const IN_USE: &str = "you have checked it out since";

impl Rewind {
    /// Each with the reason. They count as conflicts.
    pub fn doubtful_refs(&self) -> Vec<(RelPath, &'static str)> {
        let steps = self.span.runs.iter().flat_map(|run| run.steps().map_while(Result::ok));
        // The refs that the runs have touched, by their git directory.
        let mut touched = BTreeMap::<RelPath, BTreeSet<RelPath>>::new();
        for path in steps.flat_map(|(_, step)| Vec::from_iter(step.paths().cloned())) {
            let path = &path;
            if self.selection.has(path)
                && dot_git_above(path).is_some()
                && let Some(refs) = ancestors(path).filter(|dir| dir.is_named("refs")).last()
            {
                touched
                    .entry(refs.parent())
                    .or_default()
                    .insert(path.below(&refs.parent()));
            }
        }
        let mut doubts = Vec::new();
        for (top, names) in touched {
            if let Ok(dir) = self.root.dir().descend(&top) {
                doubts.extend(self.doubts_in(&top, &Repository::at(dir), names));
            }
        }
        doubts
    }

    fn doubts_in(
        &self,
        top: &RelPath,
        repository: &Repository<'_>,
        names: BTreeSet<RelPath>,
    ) -> Vec<(RelPath, &'static str)> {
        let change_at = |inner: &RelPath| self.change_at(&top.concat(inner));
        // If that file is put back too, it has the refs as they were.
        let stays = |inner: &RelPath| change_at(inner).is_none();
        let packed = match repository.packed_refs() {
            Ok(Some(packed)) if stays(&git_path(PACKED_REFS)) => packed,
            _ => Default::default(),
        };
        let mut in_use = repository.branches_in_use();
        in_use.extend(repository.loose_refs().map(|refs| (refs.current(), git_path(HEAD))));
        // Before its first commit, a repository is rightly on a branch that does not exist.
        in_use.retain(|(_, file)| stays(file) && self.is_recent(&top.concat(file)));
        let is_repacked = self.is_recent(&top.with(PACKED_REFS));
        let objects_dir = top.with("objects");
        let mut restored = self.changes().filter(|change| change.new.is_some());
        let objects_return = restored.any(|change| change.path.starts_with(&objects_dir));
        let borrows = repository.borrows_objects();
        let mut objects = repository.objects();

        let doubt = |name: RelPath| {
            let why = match change_at(&name).map(|change| change.new.as_ref()) {
                None if packed.get(&name).is_some() && repository.git_dir().inspect(&name).is_err() && is_repacked => {
                    PACKED
                }
                Some(None)
                    if packed.get(&name).is_none()
                        && stays(&git_path(PACKED_REFS))
                        && in_use.iter().any(|(it, _)| *it == name) =>
                {
                    IN_USE
                }
                Some(Some(then)) if name.starts_with(&git_path("refs/heads")) && !objects_return && !borrows => {
                    self.id_in(then).filter(|&id| !objects.has_commit(id)).map(|_| PRUNED)?
                }
                _ => return None,
            };
            Some((top.concat(&name), why))
        };
        names.into_iter().filter_map(doubt).collect()
    }

    fn id_in(&self, then: &Item) -> Option<ObjectId> {
        ObjectId::from_hex(self.read(then, MAX_PACKED_REFS).ok()?.trim_ascii()).ok()
    }
}
