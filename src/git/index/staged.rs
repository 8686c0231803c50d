//! What an index has staged, path by path, and the merge of two indexes that have one origin.

use std::collections::{BTreeMap, BTreeSet};

use gix_hash::ObjectId;
use gix_index::entry::{Flags, Mode, Stat};

use super::{Index, meaning_of};
use crate::contain::door::{Dir, Object};
use crate::git::ObjectReader;

#[derive(Clone)]
struct StagedEntry {
    id: ObjectId,
    mode: Mode,
    flags: Flags,
    /// Only a cache, by which git knows that it need not read the file.
    stat: Stat,
}

/// A path has several entries while it has a merge conflict.
#[derive(Clone, Default)]
pub struct StagedFiles(BTreeMap<Vec<u8>, Vec<StagedEntry>>);

impl StagedFiles {
    /// `None` if `index` cannot be read, or is sparse. The other half of a split index is looked for in `git_dirs`.
    pub fn read(git_dirs: &[&Dir], index: &Object) -> Option<Self> {
        let mut staged = Self::default();
        for (path, entry) in git_dirs.iter().find_map(|dir| Index::of_file(dir, index))?.entries {
            if entry.mode.is_sparse() {
                return None;
            }
            let mut flags = Flags::from_bits_retain(meaning_of(&entry).1);
            flags.set(
                Flags::EXTENDED,
                flags.intersects(Flags::INTENT_TO_ADD | Flags::SKIP_WORKTREE),
            );
            let gix_index::Entry { id, mode, stat, .. } = entry;
            let entries = staged.0.entry(path).or_default();
            entries.push(StagedEntry { id, mode, flags, stat });
        }
        Some(staged)
    }

    /// What is staged just after `commit` was checked out.
    pub fn of_commit(objects: &mut ObjectReader<'_>, commit: Option<ObjectId>) -> Option<Self> {
        let mut staged = Self::default();
        let add = |path: &[u8], mode, id| {
            let entry = StagedEntry {
                id,
                mode: Mode::from_bits_retain(mode),
                flags: Flags::empty(),
                stat: Stat::default(),
            };
            staged.0.insert(path.into(), vec![entry]);
        };
        if let Some(commit) = commit {
            objects.each_file(commit, add).ok()?;
        }
        Some(staged)
    }

    /// The mode and the id that `path` has.
    pub fn file(&self, path: &[u8]) -> Option<(u32, ObjectId)> {
        self.0.get(path)?.first().map(|entry| (entry.mode.bits(), entry.id))
    }

    /// The paths at which `other` has something else staged.
    pub fn differences<'a>(&'a self, other: &'a Self) -> BTreeSet<&'a [u8]> {
        let meaning = |staged: &Self, path: &[u8]| {
            let entries = staged.0.get(path).into_iter().flatten();
            Vec::from_iter(entries.map(|entry| (entry.id, entry.mode, entry.flags)))
        };
        let paths = self.0.keys().chain(other.0.keys()).map(Vec::as_slice);
        paths
            .filter(|path| meaning(self, path) != meaning(other, path))
            .collect()
    }

    /// These files, with what `other` has changed since `base`. Also returns whether both have changed one path in
    /// different ways. There `other` wins.
    pub fn merged(&self, base: &Self, other: &Self) -> (Self, bool) {
        let own = base.differences(self);
        let mut merged = self.clone();
        let mut clashes = false;
        for path in base.differences(other).intersection(&self.differences(other)) {
            clashes |= own.contains(path);
            match other.0.get(*path) {
                Some(entries) => merged.0.insert(path.to_vec(), entries.clone()),
                None => merged.0.remove(*path),
            };
        }
        // One side may have a file where the other has a directory, and no commit can hold both.
        let above = |path: &Vec<u8>| Vec::from_iter(memchr::memchr_iter(b'/', path).map(|end| path[..end].to_vec()));
        for dir in BTreeSet::from_iter(merged.0.keys().flat_map(above)) {
            clashes |= merged.0.remove(&dir).is_some();
        }
        (merged, clashes)
    }

    /// As an index file. `hash` is the repository's hash function.
    pub fn to_index(&self, hash: gix_hash::Kind) -> Option<Vec<u8>> {
        let mut state = gix_index::State::new(hash);
        for (path, entries) in &self.0 {
            for entry in entries {
                state.dangerously_push_entry(entry.stat, entry.id, entry.flags, entry.mode, path.as_slice().into());
            }
        }
        state.sort_entries();
        let mut content = Vec::new();
        let written = gix_index::File::from_state(state, "").write_to(&mut content, Default::default());
        written.ok().map(|_| content)
    }

    /// `None` if nothing is staged.
    pub fn hash(&self) -> Option<gix_hash::Kind> {
        self.0.values().flatten().next().map(|entry| entry.id.kind())
    }
}
