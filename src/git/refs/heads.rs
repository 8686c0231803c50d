//! Which commit each worktree has checked out, now or after some refs have moved.

use gix_hash::ObjectId;

use super::{
    HEAD, MAX_HOPS, MAX_REF, RefError, RefMove, git_path, holds_refs, is_per_worktree, split_worktree, symbolic_target,
};
use crate::git::Repository;
use crate::sys::path::RelPath;

/// If `HEAD` leads nowhere, `git reset --hard` takes it for a short name, and tries these.
const NAMES_FOR_HEAD: [&str; 6] = [
    HEAD,
    "refs/HEAD",
    "refs/tags/HEAD",
    "refs/heads/HEAD",
    "refs/remotes/HEAD",
    "refs/remotes/HEAD/HEAD",
];

impl Repository<'_> {
    /// The object that git would take `HEAD` for after `moves`, in this worktree, which is at `place` in the common directory.
    pub fn head_after(&self, place: &RelPath, moves: &[RefMove]) -> Result<Option<ObjectId>, RefError> {
        let table = self.uses_reftable()?.then(|| self.refs()).transpose()?;
        let value_of = |name: &RelPath| {
            let full_name = if is_per_worktree(name) {
                &place.concat(name)
            } else {
                name
            };
            match (moves.iter().find(|moved| moved.name == *full_name), &table) {
                (Some(moved), _) => moved.new.clone(),
                (None, Some(table)) => table.get(name).map(Vec::from),
                // What is no regular file, such as a directory of other refs, leaves the packed value in force.
                (None, None) => self.value_of(name).or_else(|_| self.packed_value(name)).ok()?,
            }
        };
        let resolve = |name: &&str| {
            let values = std::iter::successors(value_of(&git_path(name)), |value| value_of(&symbolic_target(value)?));
            ObjectId::from_hex(values.take(MAX_HOPS).last()?.trim_ascii()).ok()
        };
        Ok(NAMES_FOR_HEAD.iter().find_map(resolve))
    }

    /// False if no change to the file at `path` in the common directory can change [`Self::head_after`]. A fetch writes
    /// thousands of refs, so this reads as little as it can.
    pub fn head_may_depend_on(&self, place: &RelPath, path: &RelPath) -> bool {
        let (owner, name) = split_worktree(path);
        if !holds_refs(path) || (is_per_worktree(&name) && owner != *place) {
            return false;
        }
        if !name.bytes().starts_with(b"refs/") {
            return true;
        }
        // Only a ref with a file of its own can be symbolic.
        let next = |name: &RelPath| {
            let dir = if is_per_worktree(name) { &self.own } else { &self.common };
            symbolic_target(&dir.read(name.bytes(), MAX_REF).ok()??)
        };
        let way_from = |start| std::iter::successors(Some(git_path(start)), next).take(MAX_HOPS);
        NAMES_FOR_HEAD.into_iter().flat_map(way_from).any(|step| step == name)
    }
}
