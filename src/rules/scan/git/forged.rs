//! Finds indexes that name a path in `.git` or outside the work tree.
//!
//! Git checks a path when it adds it to the index, and trusts it from then on. A caller that writes the file by hand
//! can have the host's `git checkout -- .` write to any path, and its `git commit -a` read from any.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use gix_index::entry::Mode;
use gix_index::validate::path::component;

use super::files::{Disk, FileSource};
use super::index::IndexFile;
use super::repository::{GitDirs, named};
use super::{shown, unknown};
use crate::rules::scan::{Finding, Problem};
use crate::sys::path::{Escaped, Name, RelPath};

/// The git directories in and above a root.
pub struct GitDirSearch {
    root: PathBuf,
    /// The real path of each, and the place that stands for it in a finding: its work tree, if that is known.
    found: BTreeMap<PathBuf, PathBuf>,
}

impl GitDirSearch {
    /// Starts with the repositories that hold `root`.
    pub fn new(root: &Path) -> Self {
        let mut search = Self {
            root: root.into(),
            found: BTreeMap::new(),
        };
        for dir in root.ancestors() {
            search.add_work_tree(dir);
        }
        search
    }

    /// Call it for each entry beneath the root, also inside `.git`.
    pub fn visit(&mut self, parent: &RelPath, name: Name<'_>) {
        if !matches!(name.bytes(), b".git" | b"index") {
            return;
        }
        let dir: PathBuf = self.root.join(OsStr::from_bytes(parent.bytes())).components().collect();
        let has = |name: &str| dir.join(name).symlink_metadata().is_ok();
        if name.bytes() == b".git" {
            self.add_work_tree(&dir);
        } else if has("HEAD") && (has("commondir") || (has("objects") && has("refs"))) {
            // No `.git` in the root leads to the index of a linked worktree elsewhere, or of a removed submodule.
            self.found.entry(dir.clone()).or_insert(dir);
        }
    }

    /// The git directory need not be sound: a caller could damage it now, and mend it in a later run.
    fn add_work_tree(&mut self, work_tree: &Path) {
        let Ok(dot_git) = work_tree.join(".git").canonicalize() else {
            return;
        };
        let git_dir = match Disk.text(&dot_git).unwrap_or_default().strip_prefix(b"gitdir: ") {
            Some(text) => named(work_tree, text),
            None => dot_git,
        };
        if let Ok(git_dir) = git_dir.canonicalize() {
            self.found.insert(git_dir, work_tree.into());
        }
    }

    pub fn is_empty(&self) -> bool {
        self.found.is_empty()
    }

    /// A finding for each index that is forged or unreadable, in the git directories that `is_wanted` picks.
    pub fn forged_indexes(&self, is_wanted: impl Fn(&Path) -> bool) -> Vec<Finding> {
        let mut findings = Vec::new();
        for (git_dir, place) in self.found.iter().filter(|(git_dir, _)| is_wanted(git_dir)) {
            match forged_names(git_dir) {
                Ok(names) if names.is_empty() => {}
                Ok(names) => findings.push(finding(&self.root, &git_dir.join("index"), &names)),
                Err(cause) => findings.push(unknown(&self.root, place, &cause)),
            }
        }
        findings
    }
}

fn forged_names(git_dir: &Path) -> Result<Vec<Vec<u8>>, String> {
    let hash = GitDirs::at(&Disk, git_dir.into())?.object_hash(&Disk)?;
    let index = IndexFile::read(&Disk, git_dir, hash)?;
    let mut names = index.resolved_names;
    names.retain(|name| !is_valid(name));
    for (name, entry) in index.entries {
        // A sparse index has one entry for a directory that is not checked out, and its name ends in a slash.
        let path = match entry.mode {
            Mode::DIR => name.strip_suffix(b"/").unwrap_or(&name),
            _ => &name,
        };
        if !is_valid(path) {
            names.push(name);
        }
    }
    Ok(names)
}

/// Whether no part of `path` is empty, `.`, `..`, or a spelling that some filesystem takes for `.git`.
fn is_valid(path: &[u8]) -> bool {
    let options = component::Options {
        protect_windows: false,
        protect_hfs: true,
        protect_ntfs: true,
    };
    let mut parts = path.split(|&byte| byte == b'/');
    parts.all(|part| component(part.into(), None, options).is_ok())
}

fn finding(root: &Path, index: &Path, names: &[Vec<u8>]) -> Finding {
    let others = match names.len() - 1 {
        0 => String::new(),
        count => format!(" (and {count} more)"),
    };
    Finding {
        path: shown(root, index),
        kind: Problem::ForgedIndex,
        target: None,
        detail: format!(
            "the index names {}{others}, which git never adds, but git checkout would write and git commit -a would \
             read; before any other git command, delete {} and run git reset in its work tree, which unstages \
             everything and keeps your files",
            Escaped(&names[0]),
            Escaped::path(index)
        ),
    }
}
