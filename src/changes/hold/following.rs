//! A held file that equals its commit belongs to its branch. Once the host has switched away, it is forgotten, so that the next
//! `git add -A` in a mount does not commit it to another. The commit still has it, and the branch is named until it is reviewed.

use std::collections::BTreeMap;

use gix_hash::ObjectId;
use gix_object::Kind as ObjectKind;
use rustix::io::Result;
use serde::{Deserialize, Serialize};

use super::entries::Entries;
use super::record::{FileId, HeldEntry, HostVersion};
use super::work_tree::WorkTree;
use crate::git::FileVersion;
use crate::git::refs::HEAD;
use crate::sys::path::RelPath;

/// The part of the record with [`CommittedFiles`].
const COMMITTED: &str = "committed held files";

/// What was so when a caller last changed the index or `HEAD`. So if it is no longer so, that is the host's doing.
#[derive(Serialize, Deserialize)]
struct CommittedFiles {
    branch: RelPath,
    /// By their escaped paths in the work tree. A removal has neither a file nor a version.
    files: BTreeMap<String, (Option<FileId>, Option<FileVersion>)>,
}

impl Entries {
    /// Notes which held files of `work_tree` are just as its commit `head` has them.
    pub(super) fn note_committed(&self, work_tree: &WorkTree, head: Option<ObjectId>) -> Result<()> {
        let mut files = BTreeMap::new();
        let mut removed = Vec::<RelPath>::new();
        // What lies in a directory comes before the directory.
        for (path, entry) in self.store.entries_beneath(&work_tree.top)?.into_iter().rev() {
            let inside = path.below(&work_tree.top);
            let is_committed_removal = || match entry.host {
                HostVersion::Directory => removed.iter().any(|file| file.starts_with(&inside)),
                _ => work_tree.trust.is_removed_by_run(&inside),
            };
            if self.is_trackable(&path, &entry)
                && !self.store.is_unchanged(&entry)
                && let Some(version) = self.held_version(work_tree, &entry)
                && (version.is_some() || is_committed_removal())
                && work_tree.file_in(head, &path) == Some(version)
            {
                files.insert(inside.to_string(), (entry.file, version));
                removed.extend(version.is_none().then_some(inside));
            }
        }
        let mut committed = None;
        if !files.is_empty() {
            let branch = work_tree.repository.refs()?.current();
            // No ref keeps the commit of a detached `HEAD`.
            committed = (branch.bytes() != HEAD.as_bytes()).then_some(CommittedFiles { branch, files });
        }
        work_tree.trust.set_part(&work_tree.part(COMMITTED)?, &committed)
    }

    /// Forgets `entry` if the host has left the branch that has it. Returns whether it did.
    pub(super) fn follow_branch(&self, path: &RelPath, entry: &HeldEntry) -> Result<bool> {
        let Some(work_tree) = self
            .is_trackable(path, entry)
            .then(|| self.host.work_tree_of(path))
            .flatten()
        else {
            return Ok(false);
        };
        if !self.is_left_behind(&work_tree, path, entry).unwrap_or(false) {
            return Ok(false);
        }
        // No caller can open the file for writing while the store is locked.
        let editing = self.edit()?;
        let is_same = self.store.entry(path)?.as_ref() == Some(entry) && !self.store.is_being_written(entry);
        if !is_same || !self.is_left_behind(&work_tree, path, entry).unwrap_or(false) {
            return Ok(false);
        }
        editing.log.put(path, None)?;
        self.host.touch_parent(path);
        Ok(true)
    }

    /// A commit has no directories of its own. So the removal of the one at `path` stands while that of all its files does.
    fn stays_empty(&self, work_tree: &WorkTree, path: &RelPath, entry: &HeldEntry) -> Option<bool> {
        let comes_back = |(file, entry): &(RelPath, HeldEntry)| {
            entry.host != HostVersion::Directory && self.is_left_behind(work_tree, file, entry) == Some(true)
        };
        let is_empty = self.host_still_has(path, &entry.host, self.host.stat(path).ok()?.as_ref());
        Some(is_empty && !self.store.entries_beneath(path).ok()?.iter().any(comes_back))
    }

    /// `None` for no answer.
    fn is_left_behind(&self, work_tree: &WorkTree, path: &RelPath, entry: &HeldEntry) -> Option<bool> {
        let committed: CommittedFiles = work_tree.trust.part(&work_tree.part(COMMITTED).ok()?).ok()??;
        let (file, version) = committed.files.get(&path.below(&work_tree.top).to_string())?;
        let is_in_head = match entry.host {
            HostVersion::Directory => self.stays_empty(work_tree, path, entry)?,
            _ => work_tree.file_in(work_tree.head(), path)? == *version,
        };
        if *file != entry.file || is_in_head || self.held_version(work_tree, entry)? != *version {
            return Some(false);
        }
        // After `git reset HEAD~` the branch no longer has it, and the file is uncommitted work again.
        let refs = work_tree.repository.refs().ok()?;
        let has_switched = refs.current() != committed.branch
            && refs
                .id(&committed.branch)
                .is_none_or(|tip| work_tree.file_in(Some(tip), path) == Some(*version));
        let mut objects = work_tree.repository.objects();
        Some(has_switched && version.is_none_or(|version| objects.read(version.id, ObjectKind::Blob).is_some()))
    }
}
