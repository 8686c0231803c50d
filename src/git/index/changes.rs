//! What differs between two indexes, path by path and in a form that can be stored.

use gix_hash::ObjectId;
use gix_index::entry::Flags;
use serde::{Deserialize, Serialize};

use super::{Index, layout, meaning_of, new_entry};
use crate::git::ObjectReader;
use crate::git::refs::hexadecimal;
use crate::sys::path::RelPath;

/// What an entry has for a device and an inode if its `skip-worktree` bit is rootbound's. Git never refreshes an entry with
/// the bit, so these stay, also in the copies that undo and overlays keep. And no file has them, so git takes none for unchanged.
pub const MARK_SIGNATURE: (u32, u32) = (u32::from_be_bytes(*b"root"), u32::from_be_bytes(*b"bond"));

/// An entry, less what git changes when it only refreshes an index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Staged {
    pub mode: u32,
    #[serde(with = "hexadecimal")]
    pub id: ObjectId,
    flags: u32,
}

/// A path has several entries while it has a merge conflict, and none if it is not tracked.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StagedChange {
    pub path: RelPath,
    pub before: Vec<Staged>,
    pub after: Vec<Staged>,
}

impl Staged {
    pub fn new(mode: u32, id: ObjectId) -> Self {
        Self { mode, id, flags: 0 }
    }

    pub fn skips_worktree(&self) -> bool {
        self.flags & Flags::SKIP_WORKTREE.bits() != 0
    }

    #[must_use]
    pub fn skipping_worktree(self, skips: bool) -> Self {
        let mut flags = Flags::from_bits_retain(self.flags);
        flags.set(Flags::SKIP_WORKTREE, skips);
        let flags = flags.bits();
        Self { flags, ..self }
    }
}

impl Index {
    /// What is staged just after `commit` was checked out.
    pub fn of_commit(objects: &mut ObjectReader<'_>, hash: gix_hash::Kind, commit: Option<ObjectId>) -> Option<Self> {
        let mut index = Self::empty(hash);
        if let Some(commit) = commit {
            let add = |path: &[u8], mode, id| index.entries.push((path.into(), new_entry(mode, id)));
            objects.each_file(commit, add).ok()?;
        }
        index.entries.sort_by(super::order);
        Some(index)
    }

    pub fn staged(&self, path: &[u8]) -> Vec<Staged> {
        let staged = |(_, entry): &super::NamedEntry| {
            let (mode, flags) = meaning_of(entry);
            let staged = Staged {
                mode,
                id: entry.id,
                flags,
            };
            // Each plan sets rootbound's own bits anew. Without its signature, one would pass for the user's.
            staged.skipping_worktree(staged.skips_worktree() && (entry.stat.dev, entry.stat.ino) != MARK_SIGNATURE)
        };
        self.at(path).iter().map(staged).collect()
    }

    pub fn stage(&mut self, path: &[u8], staged: &[Staged]) {
        let entry = |staged: &Staged| {
            let mut entry = new_entry(staged.mode, staged.id);
            entry.flags = Flags::from_bits_retain(staged.flags);
            entry
        };
        self.set(path, staged.iter().map(entry));
    }

    pub fn changes_to(&self, after: &Self) -> Vec<StagedChange> {
        let change = |path: RelPath| StagedChange {
            before: self.staged(path.bytes()),
            after: after.staged(path.bytes()),
            path,
        };
        let paths = self.differences(after).into_iter();
        let changes = paths.filter_map(|path| RelPath::parse(path).ok()).map(change);
        changes.filter(|change| change.before != change.after).collect()
    }

    /// This index, with what `other` has changed since `base`. Also returns whether both have changed one path in
    /// different ways. There `other` wins.
    pub fn merged(&self, base: &Self, other: &Self) -> (Self, bool) {
        let own = base.differences(self);
        let mut merged = self.clone();
        let mut clashes = false;
        for path in base.differences(other).intersection(&self.differences(other)) {
            clashes |= own.contains(path);
            merged.set_as_in(path, other);
        }
        // One side may have a file where the other has a directory, and then one of the two has been displaced.
        clashes |= own.iter().any(|path| merged.staged(path) != self.staged(path));
        (merged, clashes)
    }
}

/// Whether the two files surely have the same staged, as before and after a `git status`. This is much faster than reading
/// them, and may err towards no.
pub fn is_only_refreshed(before: &[u8], after: &[u8], hash: gix_hash::Kind) -> bool {
    let meaning = |content| layout::without_file_times(content, hash.len_in_bytes());
    meaning(before).is_some_and(|before| meaning(after) == Some(before))
}
