//! Marks what a `HEAD` leads to, whenever that changes: as a ref moves, as its objects arrive, or as a git directory is renamed.
//!
//! A `HEAD` may lead to objects that are yet to come, as while `cp -r` copies a repository. Those are *awaited*.

use std::collections::BTreeSet;

use gix_hash::ObjectId;

use super::worktree::{Heads, Worktree};
use super::{MarkError, Marks, Result};
use crate::changes::trust::{Trust, WorkTrees};
use crate::git::{LookupError, ObjectRole};
use crate::sys::path::RelPath;

/// The part of the record with their ids. An id of zeros stands for any.
const AWAITED: &str = "awaited objects";

type Awaited = BTreeSet<String>;

/// Whether a file with that `role` may bring an object that is awaited.
pub fn may_bring_awaited(trust: &Trust, role: &ObjectRole) -> rustix::io::Result<bool> {
    Ok(trust.part::<Awaited>(AWAITED)?.is_some_and(|awaited| match role {
        ObjectRole::Loose(id) => [*id, id.kind().null()]
            .iter()
            .any(|id| awaited.contains(&id.to_string())),
        _ => matches!(role, ObjectRole::Pack | ObjectRole::PackIndex),
    }))
}

impl Marks<'_> {
    /// Marks all that each `HEAD` leads to. If it `is_moving`, the git directory is about to get another work tree.
    pub fn examine_heads(&self, work_trees: &WorkTrees<'_>, is_moving: bool) -> Result<()> {
        self.trust.note_places(work_trees)?;
        self.trust.catch_up(self.repository, work_trees)?;
        for worktree in self.worktrees()?.iter().filter(|it| is_moving || !it.is_bare()) {
            let heads = Heads {
                next: worktree.heads(&[])?.now,
                is_moving,
                ..Heads::default()
            };
            worktree.prepare_for(heads, true, work_trees)?;
        }
        Ok(())
    }

    /// The same if objects are awaited, and forgets those that have come.
    pub fn examine_awaited<'w>(&self, work_trees: &dyn Fn() -> WorkTrees<'w>) -> Result<()> {
        let Some(earlier) = self.trust.part::<Awaited>(AWAITED)? else {
            return Ok(());
        };
        self.examine_heads(&work_trees(), false)?;
        let _locked = self.trust.lock()?;
        let mut awaited: Awaited = self.trust.part(AWAITED)?.unwrap_or_default();
        // What has been added meanwhile may be for a ref that has yet to land.
        awaited.retain(|id| !earlier.contains(id));
        for worktree in self.worktrees()?.iter().filter(|it| !it.is_bare()) {
            awaited.extend(worktree.heads(&[])?.now.into_iter().flat_map(|id| self.lacking(id)));
        }
        let awaited = (!awaited.is_empty()).then_some(awaited);
        Ok(self.trust.set_part(AWAITED, &awaited)?)
    }

    /// The paths in the root at which the host's index has a file with the bit.
    pub fn files_with_bit(&self) -> Result<Vec<RelPath>> {
        let mut paths = Vec::new();
        for worktree in self.worktrees()? {
            let record = worktree.record()?;
            let mut files = record.with_bit().filter(|it| !it.1.is_submodule()).peekable();
            if let Some(top) = files.peek().and_then(|_| worktree.top()) {
                paths.extend(files.map(|(path, _)| top.concat(path)));
            }
        }
        Ok(paths)
    }

    /// The objects without which the files of `commit` cannot be listed.
    fn lacking(&self, commit: ObjectId) -> Awaited {
        let mut objects = self.repository.objects();
        let ids = match objects.commit_at(commit) {
            Some(commit) => objects.missing_trees(commit.tree),
            // It is a tag, which may lead to any.
            None if objects.lists(commit) => vec![commit.kind().null()],
            None => vec![commit],
        };
        ids.iter().map(ObjectId::to_string).collect()
    }
}

impl Worktree<'_> {
    /// Marks the index for the `next` of `heads`, which has to be wholly there unless it `may_be_incomplete`.
    pub(super) fn prepare_for(
        &self,
        mut heads: Heads,
        may_be_incomplete: bool,
        work_trees: &WorkTrees<'_>,
    ) -> Result<()> {
        let Marks { repository, trust, .. } = *self.marks;
        let Some(next) = heads.next else { return Ok(()) };
        let mut objects = repository.objects();
        let now = Vec::from_iter(heads.now.and_then(|id| Some(objects.commit_at(id)?.tree)));
        let mut files = Vec::new();
        let listed = objects.commit_at(next).ok_or(LookupError::Missing);
        let listed = listed.and_then(|it| objects.each_new_file(it.tree, &now, |path, new| files.push((path, new))));
        match listed {
            Ok(()) => {}
            Err(LookupError::Malformed) => return Err(MarkError::Malformed),
            Err(_) if may_be_incomplete || repository.borrows_objects() => self.await_objects_of(next)?,
            Err(_) => return Err(MarkError::Incomplete),
        }
        // The commit was examined when it arrived, but its trees may have come later, and from anybody.
        if trust.is_brought(next) {
            trust.note_checkout(repository, work_trees, &files)?;
        }
        heads.changed = files.into_iter().map(|(path, _)| path).collect();
        let mut suspects = trust.suspects_among(heads.changed.iter().map(RelPath::bytes))?;
        suspects.extend(self.record()?.with_bit().map(|(path, _)| path.clone()));
        if suspects.is_empty() {
            return Ok(());
        }
        if self.look_up(next, &Vec::from_iter(suspects)) == Err(LookupError::Malformed) {
            return Err(MarkError::Malformed);
        }
        self.update(&heads)
    }

    fn await_objects_of(&self, commit: ObjectId) -> Result<()> {
        let Marks { repository, trust, .. } = *self.marks;
        let mut lacking = self.marks.lacking(commit);
        // Git reads a tree that is too large to be read here.
        let mut objects = repository.objects();
        let mut ids = lacking.iter().flat_map(|id| ObjectId::from_hex(id.as_bytes()));
        if ids.any(|id| objects.lists(id) && objects.read_any(id).is_none()) {
            return Err(MarkError::Malformed);
        }
        let _locked = trust.lock()?;
        lacking.extend(trust.part::<Awaited>(AWAITED)?.unwrap_or_default());
        Ok(trust.set_part(AWAITED, &lacking)?)
    }
}
