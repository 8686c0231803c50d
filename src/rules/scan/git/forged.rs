//! Finds indexes that name a path in `.git` or outside the work tree.
//!
//! Git checks a path when it adds it to the index, and trusts it from then on. A caller that writes the file by hand
//! can have the host's `git checkout -- .` write to any path, and its `git commit -a` read from any.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use gix_index::entry::Mode;

use super::GitScan;
use crate::git::config::object_hash;
use crate::git::index::is_valid_path;
use crate::git::{Index, Location, Pointer, may_be_git_dir};
use crate::rules::scan::{Finding, Problem};
use crate::sys::path::{Escaped, Name, RelPath, absolute_spelling};

/// Collects the git directories in and above a root.
pub struct GitDirSearch {
    root: PathBuf,
    /// The directories that have a `.git`.
    work_trees: Vec<PathBuf>,
    /// No `.git` in the root leads to the index of a linked worktree elsewhere, or of a removed submodule.
    git_dirs: Vec<PathBuf>,
    /// The paths in the root of all work trees, and of all directories with objects and refs.
    pub repositories: BTreeSet<RelPath>,
}

impl GitDirSearch {
    /// Starts with the repositories that hold `root`.
    pub fn new(root: &Path) -> Self {
        let above = root.ancestors().filter(|dir| dir.join(".git").exists());
        Self {
            root: root.into(),
            work_trees: above.map(PathBuf::from).collect(),
            git_dirs: Vec::new(),
            repositories: BTreeSet::new(),
        }
    }

    /// Call it for each entry beneath the root, also inside `.git`.
    pub fn visit(&mut self, parent: &RelPath, name: Name<'_>) {
        let dir = || self.root.join(parent.as_path());
        let is_git_dir = || may_be_git_dir(|name| dir().join(name).symlink_metadata().is_ok());
        match name.bytes() {
            b".git" => {
                self.work_trees.push(dir());
                self.repositories.insert(parent.clone());
            }
            b"index" if is_git_dir() => self.git_dirs.push(dir()),
            b"objects" if is_git_dir() => drop(self.repositories.insert(parent.clone())),
            _ => {}
        }
    }

    pub fn is_empty(&self) -> bool {
        self.work_trees.is_empty() && self.git_dirs.is_empty()
    }
}

impl GitScan {
    /// A finding for each index that is forged or unreadable, in the git directories that `is_wanted` picks.
    pub(super) fn forged_indexes(&self, search: &GitDirSearch, is_wanted: impl Fn(&RelPath) -> bool) -> Vec<Finding> {
        // Each git directory, and the place that stands for it in a finding: its work tree, if that is known.
        let alone = search.git_dirs.iter().map(|dir| (Some(dir.clone()), dir));
        let named = search.work_trees.iter().map(|top| (self.real_git_dir(top), top));
        let absolute =
            |(git_dir, place): (Option<PathBuf>, &PathBuf)| absolute_spelling(&git_dir?).zip(absolute_spelling(place));
        let mut findings = Vec::new();
        for (git_dir, place) in BTreeMap::from_iter(alone.chain(named).filter_map(absolute)) {
            match is_wanted(&git_dir).then(|| self.forged_names(&git_dir)) {
                Some(Ok(names)) if !names.is_empty() => findings.push(self.forgery(&git_dir.with("index"), &names)),
                Some(Err(cause)) => findings.push(self.unknown(&place, &cause)),
                _ => {}
            }
        }
        findings
    }

    /// Follows links, as git does. The git directory need not be sound: a caller could damage it now, and mend it later.
    fn real_git_dir(&self, work_tree: &Path) -> Option<PathBuf> {
        let dot_git = work_tree.join(".git").canonicalize().ok()?;
        let file = self.host.inspect(&absolute_spelling(&dot_git)?);
        let content = file.and_then(|(file, _)| file.read_all(Pointer::MAX_SIZE));
        match Pointer::DotGit.text_in(&content.unwrap_or_default()) {
            Some(text) => work_tree.join(OsStr::from_bytes(text)).canonicalize().ok(),
            None => Some(dot_git),
        }
    }

    fn forged_names(&self, git_dir: &RelPath) -> Result<Vec<Vec<u8>>, String> {
        let location = Location::of_git_dir(&self.host, git_dir.clone())?;
        let index = Index::read(&self.host, git_dir, object_hash(&self.host, &location.common_dir)?)?;
        let mut names = Vec::from_iter(
            index
                .resolved_names()
                .filter(|name| !is_valid_path(name))
                .map(Vec::from),
        );
        for (name, entry) in index.entries {
            // A sparse index has one entry for a directory that is not checked out, and its name ends in a slash.
            let path = match entry.mode {
                Mode::DIR => name.strip_suffix(b"/").unwrap_or(&name),
                _ => &name,
            };
            if !is_valid_path(path) {
                names.push(name);
            }
        }
        Ok(names)
    }

    fn forgery(&self, index: &RelPath, names: &[Vec<u8>]) -> Finding {
        let others = match names.len() - 1 {
            0 => String::new(),
            count => format!(" (and {count} more)"),
        };
        let detail = format!(
            "the index names {}{others}, which git never adds, but git checkout would write and git commit -a would \
             read; before any other git command, delete /{} and run git reset in its work tree, which unstages \
             everything and keeps your files",
            Escaped(&names[0]),
            index
        );
        Finding::new(Problem::ForgedIndex, &self.inside(index), detail)
    }
}
