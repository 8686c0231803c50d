//! Tells which hidden files became committable while a command ran, and which indexes were forged.
//!
//! If the earlier state of a committable file is unknown, it is reported: a needless warning is better than a missing one.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::fs::{FileType, Timespec};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use super::before::{Before, Snapshot};
use super::{Fate, GitDirSearch, GitScan, NextCommit, cannot_tell, is_secret};
use crate::contain::door::{Root, Visit, walk};
use crate::git::host_dir;
use crate::rules::scan::Finding;
use crate::rules::{Rules, guard};
use crate::sys::backing::Kind;
use crate::sys::path::{RelPath, absolute_spelling, ancestors};

/// How long the user may be kept waiting at the end.
const END_TIME: Duration = Duration::from_secs(10);

/// The repositories in and above a root, as they were at one moment.
pub struct RepositoryWatch {
    root: PathBuf,
    cross_mounts: bool,
    snapshot: Snapshot,
}

/// What a command has brought about.
#[derive(Default, Serialize, Deserialize)]
pub struct NewFindings {
    pub findings: Vec<Finding>,
    /// The hidden files that these are about.
    pub exposed: Vec<RelPath>,
    /// Where the root has repositories now, if the walk got to its end.
    pub repositories: Option<BTreeSet<RelPath>>,
}

impl RepositoryWatch {
    /// Call it before the command starts. `root` is a real path.
    pub fn start(root: &Path, cross_mounts: bool) -> Self {
        let place = host_dir().ok().zip(absolute_spelling(root));
        Self {
            root: root.into(),
            cross_mounts,
            snapshot: place
                .map(|(host, root)| Snapshot::take(&host, &root))
                .unwrap_or_default(),
        }
    }

    /// For a command that `started` then, and of which nothing else is known.
    pub fn since(root: &Path, cross_mounts: bool, started: Timespec) -> Self {
        Self {
            root: root.into(),
            cross_mounts,
            snapshot: Snapshot::empty(started),
        }
    }

    pub fn started(&self) -> Timespec {
        self.snapshot.taken
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// A finding for each index that was changed and is forged, and for each file that `rules` hide and that became
    /// committable. The process must have one thread.
    pub fn new_findings(&self, rules: &Rules) -> NewFindings {
        let outcome = GitScan::bounded(&self.root, END_TIME, |scan| self.compare(scan, rules));
        outcome.flatten().unwrap_or_else(|cause| NewFindings {
            findings: vec![cannot_tell(&cause)],
            ..NewFindings::default()
        })
    }

    pub(super) fn compare(&self, scan: &GitScan, rules: &Rules) -> Result<NewFindings, String> {
        let root = Root::open(&self.root, self.cross_mounts).map_err(|failure| failure.message)?;
        let before = Before {
            snapshot: &self.snapshot,
            host: &scan.host,
        };
        let mut new = NewFindings::default();
        let mut git_dirs = GitDirSearch::new(&self.root);
        let mut secrets = Vec::new();
        let Ok(()) = walk(root.dir(), |visit| {
            match visit {
                Visit::Entry {
                    path, name, file_type, ..
                } => {
                    git_dirs.visit(path, name);
                    let path = path.join(name);
                    if file_type == FileType::RegularFile
                        && is_secret(guard::ruling(rules, &root, &path, Kind::File, || false), &path)
                    {
                        secrets.push(path);
                    }
                }
                Visit::Failed { errno: Errno::XDEV, .. } => {}
                // A directory that can be entered but not listed may hold a tracked file, or a whole repository.
                Visit::Failed { path, errno } => {
                    let dir = scan.root.concat(path);
                    if !before.is_untouched(&dir) {
                        new.findings.push(scan.unknown(&dir, &errno.to_string()));
                    }
                }
            }
            Ok::<_, Infallible>(())
        });
        let forged = scan.forged_indexes(&git_dirs, |git_dir| has_changed_index(&before, git_dir));
        new.findings.extend(forged);
        new.repositories = Some(git_dirs.repositories);
        for (work_tree, files) in scan.by_work_tree(&secrets) {
            new.add_exposed(scan, &before, &work_tree, &files);
        }
        new.findings.sort();
        // Both checks of a repository report an index that cannot be read.
        new.findings.dedup();
        Ok(new)
    }
}

impl NewFindings {
    /// Adds those of the hidden `files` that the repository at `work_tree` is more likely to commit than it was `before`.
    fn add_exposed(&mut self, scan: &GitScan, before: &Before<'_>, work_tree: &RelPath, files: &[RelPath]) {
        let fates = match scan.fates(&scan.host, work_tree, files) {
            Ok(fates) => fates,
            // A repository that this code could never read would otherwise be named after every run.
            Err(cause) if scan.fates(before, work_tree, files).err().as_ref() == Some(&cause) => return,
            Err(cause) => return self.findings.push(scan.unknown(work_tree, &cause)),
        };
        let mut earlier = None;
        for (file, now) in std::iter::zip(files, fates) {
            let Some(finding) = scan.finding(work_tree, file, now) else {
                continue;
            };
            // What is unknown counts as having been safe, so that it is reported.
            let earlier = earlier.get_or_insert_with(|| NextCommit::of(scan, before, work_tree).unwrap_or(None));
            let then = earlier.as_mut().and_then(|commit| commit.fate(file).ok());
            // Git has the content of a file that was `Unchanged`, whatever became of its entry.
            let is_worse = matches!(
                (then.unwrap_or(Fate::LeftOut), now),
                (Fate::LeftOut, _) | (Fate::Added, Fate::Updated | Fate::Collapsed)
            );
            // No caller can rename a hidden file. But with `--hold` it can rename a directory above one, and the file may
            // have been ignored where it came from.
            let mut above = ancestors(file).take_while(|dir| *dir != scan.root);
            if is_worse || above.any(|dir| before.may_have_moved(&dir)) {
                self.findings.push(finding);
                self.exposed.push(scan.inside(file));
            }
        }
    }
}

/// The shared part of a split index counts too, since a caller can rewrite it and leave `index` alone.
fn has_changed_index(before: &Before<'_>, git_dir: &RelPath) -> bool {
    let Ok(names) = before.host.descend(git_dir).and_then(|dir| dir.names()) else {
        return true;
    };
    names.iter().any(|(name, _)| {
        // On some filesystems, git finds the file under a name in another case.
        let lower = name.as_name().bytes().to_ascii_lowercase();
        (lower == b"index" || lower.starts_with(b"sharedindex.")) && !before.is_untouched(&git_dir.join(name.as_name()))
    })
}
