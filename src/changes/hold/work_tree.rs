//! The git work tree in which a held path lies, with the record of what runs have brought into its repository.

use std::collections::BTreeMap;
use std::sync::Arc;

use gix_hash::{Kind as HashKind, ObjectId};
use rustix::io::Result;

use super::entries::Entries;
use super::host::Host;
use super::record::{Content, HeldEntry, HostVersion};
use super::{HeldChange, HeldReview};
use crate::changes::trust::{Trust, WorkTrees, part_prefix, version_of};
use crate::git::{FileVersion, Repository};
use crate::rules::HeldAs;
use crate::sys::backing::Kind;
use crate::sys::path::{RelPath, ancestors};

/// Changes that wait, each with its path in the root.
type Waiting = Vec<(RelPath, HeldEntry)>;

/// Says that what the store had from before the repository's record has been noted.
const ADOPTED: &str = "held files noted";

pub(super) struct WorkTree {
    /// In the root.
    pub top: RelPath,
    pub repository: Repository<'static>,
    pub hash: HashKind,
    pub trust: Arc<Trust>,
}

impl WorkTree {
    /// The name under which its record keeps `what` for this work tree alone.
    pub fn part(&self, what: &str) -> Result<String> {
        Ok(part_prefix(&self.repository)? + what)
    }

    /// `None` before the first commit, and if it cannot be told.
    pub fn head(&self) -> Option<ObjectId> {
        self.repository.head().ok()?
    }

    /// What `commit` has at `path` in the root. The outer `None` is for no answer.
    pub fn file_in(&self, commit: Option<ObjectId>, path: &RelPath) -> Option<Option<FileVersion>> {
        self.repository.objects().file_in(commit?, &path.below(&self.top)).ok()
    }
}

impl Host {
    /// The nearest one above `path`.
    pub(super) fn work_tree_of(&self, path: &RelPath) -> Option<WorkTree> {
        let records = self.trust.as_ref()?;
        let (top, repository) = ancestors(path).find_map(|top| {
            let repository = self
                .git_places
                .repository_at(&self.scope.root.concat(&top), &|_| false)?;
            Some((top, repository))
        })?;
        Some(WorkTree {
            top,
            hash: repository.hash().ok()?,
            trust: records.of(&repository).ok()?,
            repository,
        })
    }

    /// Has `work_tree` note the commits that have arrived.
    pub(super) fn catch_up(&self, work_tree: &WorkTree) -> Result<()> {
        let rules = self.guard.rules();
        let work_trees = WorkTrees::new(&rules, &self.root, vec![work_tree.top.clone()]);
        work_tree.trust.catch_up(&work_tree.repository, &work_trees)
    }
}

impl Entries {
    /// Whether `entry` is about a path that a commit can hold.
    pub(super) fn is_trackable(&self, path: &RelPath, entry: &HeldEntry) -> bool {
        let is_in_work_tree = |kind| matches!(self.host.held_as(path, kind), Some(HeldAs::Settings | HeldAs::Secret));
        !matches!(entry.host, HostVersion::Earlier | HostVersion::NewMode(_))
            && path.names().all(|name| name.bytes() != b".git")
            && (entry.host == HostVersion::Directory || is_in_work_tree(Kind::File) || is_in_work_tree(Kind::Link))
    }

    /// The changes that wait at paths which a commit can hold, by their work trees.
    pub(super) fn by_work_tree(&self) -> Result<Vec<(WorkTree, Waiting)>> {
        let mut groups = BTreeMap::<RelPath, (WorkTree, Vec<_>)>::new();
        for (path, entry) in self.store.entries_beneath(&RelPath::default())? {
            if self.is_trackable(&path, &entry)
                && self.needs_review(&path, &entry, self.host.find(&path)?.as_ref())
                && let Some(work_tree) = self.host.work_tree_of(&path)
            {
                let group = groups.entry(work_tree.top.clone()).or_insert((work_tree, Vec::new()));
                group.1.push((path, entry));
            }
        }
        Ok(groups.into_values().collect())
    }

    /// What git would make of the file of `entry`, or `None` for a removal. The outer `None` is for no answer.
    pub(super) fn held_version(&self, work_tree: &WorkTree, entry: &HeldEntry) -> Option<Option<FileVersion>> {
        let Some(id) = &entry.file else { return Some(None) };
        let (file, stat) = self.store.file(id).ok()?;
        version_of(&file, &stat, work_tree.hash).map(Some)
    }

    /// Notes all that waits as a run's, once for each repository. Version 0.1.0 kept no record, so its runs' commits pass for
    /// the host's.
    pub(super) fn adopt(&self) -> Result<()> {
        for (work_tree, waiting) in self.by_work_tree()? {
            if work_tree.trust.part(&work_tree.part(ADOPTED)?)? == Some(true) {
                continue;
            }
            for (path, entry) in waiting.iter().filter(|it| it.1.host != HostVersion::Directory) {
                let path = path.below(&work_tree.top);
                match self.held_version(&work_tree, entry) {
                    Some(Some(version)) => work_tree.trust.note_from_run(&path, version)?,
                    Some(None) => work_tree.trust.note_removal_by_run(&path)?,
                    None => {}
                }
            }
            work_tree.end_adoption()?;
        }
        Ok(())
    }
}

impl HeldReview {
    /// Tells the repository's record that the user has accepted `change`, which has landed.
    pub(super) fn note_accepted(&self, change: &HeldChange) -> Result<()> {
        let is_trackable = |entry| self.entries.is_trackable(&change.path, entry);
        let Some(work_tree) = self.host.work_tree_of(&change.path) else {
            return Ok(());
        };
        if !change.entry.as_ref().is_some_and(is_trackable) {
            return Ok(());
        }
        let path = change.path.below(&work_tree.top);
        let Some((file, stat)) = self.host.find(&change.path)? else {
            return work_tree.trust.accept_removal(&path);
        };
        // Lines that were appended to a secret make another file than the one that was shown.
        let is_as_shown = change
            .content
            .as_ref()
            .is_some_and(|it| it.is_same_for_git(&Content::of(&file, &stat)));
        match version_of(&file, &stat, work_tree.hash) {
            Some(version) if is_as_shown => work_tree.trust.accept(&path, version),
            _ => Ok(()),
        }
    }
}

impl WorkTree {
    /// From now on, the record sees for itself what runs do.
    pub fn end_adoption(&self) -> Result<()> {
        self.trust.set_part(&self.part(ADOPTED)?, &true)
    }
}
