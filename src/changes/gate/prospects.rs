//! Tells whether going on with an unfinished command would write unreviewed content to a guarded path.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeSet;

use gix_hash::ObjectId;

use super::unfinished::{Prospects, Use};
use crate::changes::trust::{Trust, WorkTrees};
use crate::contain::door::Root;
use crate::git::{FileVersion, ObjectReader, Repository};
use crate::rules::{GitFile, Rules, guard, ruling_by_name};
use crate::sys::backing::Kind;
use crate::sys::path::RelPath;

/// For one who cannot read the commits. It takes any stash for harmful.
pub struct NamesOnly<'a> {
    rules: &'a Rules,
    root: &'a Root,
    /// The directory that has the `.git` in which the file lies.
    top: RelPath,
}

impl<'a> NamesOnly<'a> {
    pub fn new(rules: &'a Rules, root: &'a Root, file: &GitFile) -> Self {
        let top = file
            .git_dir
            .names()
            .take_while(|name| name.bytes() != b".git")
            .collect();
        Self { rules, root, top }
    }
}

impl Prospects for NamesOnly<'_> {
    fn is_guarded(&self, path: &RelPath) -> bool {
        let in_root = self.top.concat(path);
        let is_guarded = |kind| {
            ruling_by_name(path, kind).is_some()
                || guard::ruling(self.rules, self.root, &in_root, kind, || false).is_some()
                || self.rules.held_as(&in_root, kind, || true).is_some()
        };
        is_guarded(Kind::File) || is_guarded(Kind::Link)
    }

    fn brings_unreviewed(&self, _: Option<ObjectId>, how: Use) -> bool {
        how == Use::Stash
    }
}

/// Reads the commits, and knows which versions of guarded files have come from runs.
pub struct Commits<'a> {
    names: NamesOnly<'a>,
    work_trees: WorkTrees<'a>,
    repository: &'a Repository<'a>,
    objects: RefCell<ObjectReader<'a>>,
    /// Without a record, every version that the host's file does not have counts as unreviewed.
    trust: Option<&'a Trust>,
    suspects: OnceCell<Option<BTreeSet<RelPath>>>,
}

impl<'a> Commits<'a> {
    pub fn new(
        names: NamesOnly<'a>,
        work_trees: WorkTrees<'a>,
        repository: &'a Repository<'a>,
        trust: Option<&'a Trust>,
    ) -> Self {
        Self {
            work_trees,
            names,
            repository,
            objects: RefCell::new(repository.objects()),
            trust,
            suspects: OnceCell::new(),
        }
    }

    /// The guarded paths at which some commit may have unreviewed content. `None` if they are not known.
    fn suspects(&self) -> Option<&BTreeSet<RelPath>> {
        let find = || {
            let trust = self.trust?;
            trust.catch_up(self.repository, &self.work_trees).ok()?;
            trust.suspects(&self.repository.index().ok()?).ok()
        };
        self.suspects.get_or_init(find).as_ref()
    }

    fn is_unreviewed(&self, path: &RelPath, version: FileVersion) -> bool {
        let is_suspect = self.suspects().is_some_and(|paths| paths.contains(path));
        (is_suspect || self.is_guarded(path))
            && !self.work_trees.host_has(path, version)
            && self.trust.is_none_or(|trust| trust.is_unreviewed(path, version))
    }

    /// The versions that using `id` could write, as far as they matter. `None` if that cannot be read.
    fn versions(&self, id: ObjectId, how: Use) -> Option<Vec<(RelPath, FileVersion)>> {
        let suspects = Vec::from_iter(self.suspects().into_iter().flatten().cloned());
        let objects = &mut *self.objects.borrow_mut();
        let commit = objects.commit_at(id)?;
        if how == Use::Checkout {
            let files = objects.files_at(id, &suspects).ok()?.into_iter();
            return Some(
                files
                    .map(|(path, (mode, id))| (path, FileVersion::new(mode, id)))
                    .collect(),
            );
        }
        let parents = commit
            .parents
            .iter()
            .map(|&parent| Some(objects.commit_at(parent)?.tree));
        let parents: Vec<_> = parents.collect::<Option<_>>()?;
        let (base, others) = parents.split_at(parents.len().min(1));
        let mut versions = Vec::new();
        let mut add = |tree, base: &[ObjectId]| {
            objects
                .each_new_file(tree, base, |path, it| versions.push((path, it)))
                .ok()
        };
        add(commit.tree, base)?;
        // The further parents of a stash have what was staged, and the untracked files.
        others.iter().try_for_each(|&tree| add(tree, base))?;
        if how == Use::Pick {
            base.iter().try_for_each(|&tree| add(tree, &[commit.tree]))?;
        }
        Some(versions)
    }
}

impl Prospects for Commits<'_> {
    fn is_guarded(&self, path: &RelPath) -> bool {
        self.names.is_guarded(path)
    }

    fn brings_unreviewed(&self, commit: Option<ObjectId>, how: Use) -> bool {
        // Most repositories have nothing unreviewed, so a rebase of many commits compares none of them here.
        let has_suspects = self.suspects().map(|paths| !paths.is_empty());
        match commit {
            None => has_suspects == Some(true),
            Some(id) if how == Use::PickIfPresent => {
                let is_present = self.objects.borrow_mut().has_commit(id);
                is_present && self.brings_unreviewed(commit, Use::Pick)
            }
            // One that is missing could come later.
            Some(id) if how != Use::Stash && has_suspects == Some(false) => !self.objects.borrow_mut().has_commit(id),
            Some(id) => {
                let versions = self.versions(id, how);
                versions.is_none_or(|all| all.iter().any(|(path, version)| self.is_unreviewed(path, *version)))
            }
        }
    }
}
