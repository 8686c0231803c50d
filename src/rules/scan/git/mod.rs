//! Finds what the host's git would do on a caller's behalf: commit a hidden file, or use a path from a forged index.
//!
//! A caller cannot read a hidden file or leave the root, but it can write the index and the ignore files, and so have
//! the user do it. Refusing those writes would break ordinary git, so the user is warned instead.
//!
//! What is read here was written by that caller. Git itself is therefore never started: it would run the filters and
//! contact the remotes that the repository names.

mod before;
mod bounded;
mod forged;
mod next_commit;
#[cfg(test)]
mod tests;
mod tracked;
mod watch;

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use super::{Finding, Problem};
use crate::contain::door::Dir;
use crate::git::config::UserFiles;
use crate::git::{Files, host_dir};
use crate::rules::Ruling;
use crate::sys::path::{RelPath, absolute_spelling, ancestors};
pub use bounded::run_bounded;
pub use forged::GitDirSearch;
use next_commit::NextCommit;
pub use watch::RepositoryWatch;

/// How long `check` may spend on the repositories. An index of a million files takes a few seconds.
const CHECK_TIME: Duration = Duration::from_secs(30);

/// What the next commit in one repository would do with one file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Fate {
    /// It is ignored, or marked to be skipped, or belongs to a nested repository.
    LeftOut,
    /// It is tracked, and git has this content already.
    Unchanged,
    /// `git add -A` would pick it up.
    Added,
    /// It has an index entry with other content, so `git commit -a` is enough.
    Updated,
    /// It lies in a directory of which a sparse index has only the id, so it may have an entry.
    Collapsed,
}

/// The host's files, seen from one root. Its paths are absolute ones, since a repository may lie above the root.
struct GitScan {
    host: Dir,
    root: RelPath,
    user: UserFiles,
}

/// Whether the file at `path` is hidden. Git commits nothing from inside a `.git`, so those files do not count.
pub fn is_secret(ruling: Option<Ruling>, path: &RelPath) -> bool {
    ruling.is_some_and(|ruling| ruling.hides()) && path.names().all(|name| name.bytes() != b".git")
}

/// A finding for each forged index, and for each of the `secrets` beneath `root` that would be committed. The process
/// must have one thread.
pub fn examine(root: &Path, secrets: &[RelPath], git_dirs: &GitDirSearch) -> Vec<Finding> {
    if secrets.is_empty() && git_dirs.is_empty() {
        return Vec::new();
    }
    let findings = GitScan::bounded(root, CHECK_TIME, |scan| {
        let mut findings = scan.forged_indexes(git_dirs, |_| true);
        findings.extend(scan.committable(secrets).into_iter().map(|(_, finding)| finding));
        findings
    });
    findings.unwrap_or_else(|cause| vec![cannot_tell(&cause)])
}

/// Each of the `secrets` beneath `root` that a repository would commit, or of which that cannot be told, with the
/// finding. The process must have one thread.
pub fn committable(root: &Path, secrets: &[RelPath]) -> Result<Vec<(RelPath, Finding)>, String> {
    GitScan::bounded(root, CHECK_TIME, |scan| scan.committable(secrets))
}

/// A repository that cannot be judged is reported, or damaging it in a way that git tolerates would silence the warning.
pub fn cannot_tell(cause: &str) -> Finding {
    let detail = format!("cannot tell what git would commit or check out: {cause}; read git status first");
    Finding::new(Problem::Unreadable, &RelPath::default(), detail)
}

impl GitScan {
    /// `root` is a real path.
    fn new(root: &Path, user: UserFiles) -> Result<Self, String> {
        Ok(Self {
            host: host_dir().map_err(|failure| failure.message)?,
            root: absolute_spelling(root).ok_or("the root's path is not a real one")?,
            user,
        })
    }

    /// Does `work` in a child process that has `time` for it.
    fn bounded<T>(root: &Path, time: Duration, work: impl FnOnce(&Self) -> T) -> Result<T, String>
    where
        T: serde::Serialize + serde::de::DeserializeOwned,
    {
        let scan = Self::new(root, UserFiles::from_environment())?;
        run_bounded(time, || work(&scan))
    }

    fn committable(&self, secrets: &[RelPath]) -> Vec<(RelPath, Finding)> {
        let mut found = Vec::new();
        for (work_tree, files) in self.by_work_tree(secrets) {
            let fates = self.fates(&self.host, &work_tree, &files);
            for (index, file) in files.iter().enumerate() {
                let finding = match &fates {
                    Ok(fates) => self.finding(&work_tree, file, fates[index]),
                    Err(cause) => Some(self.unknown(&work_tree, cause)),
                };
                found.extend(finding.map(|finding| (self.inside(file), finding)));
            }
        }
        found
    }

    /// Every directory that has a `.git` and lies above one of the `secrets`, with the absolute paths of those beneath it.
    ///
    /// The nearest repository is not the only one that matters: an outer one commits whatever its index names, also
    /// inside a nested repository. And the root may be a mere subdirectory of a work tree.
    fn by_work_tree(&self, secrets: &[RelPath]) -> BTreeMap<RelPath, Vec<RelPath>> {
        let mut directories = BTreeMap::<RelPath, Option<Vec<RelPath>>>::new();
        let if_work_tree = |dir: &RelPath| dir.with(".git").on_host().symlink_metadata().is_ok().then(Vec::new);
        for file in secrets.iter().map(|secret| self.root.concat(secret)) {
            // The root may itself lie in a `.git`, from which the repository around it commits nothing.
            for dir in ancestors(&file).take_while(|dir| !dir.is_named(".git")) {
                if let Some(files) = directories.entry(dir).or_insert_with_key(if_work_tree) {
                    files.push(file.clone());
                }
            }
        }
        let with_git = directories.into_iter().filter_map(|(dir, files)| Some((dir, files?)));
        with_git.collect()
    }

    /// The fate of each of `files` in the repository at `work_tree`, whose own files are read from `source`.
    fn fates(&self, source: &dyn Files, work_tree: &RelPath, files: &[RelPath]) -> Result<Vec<Fate>, String> {
        match NextCommit::of(self, source, work_tree)? {
            Some(mut commit) => files.iter().map(|file| commit.fate(file)).collect(),
            None => Ok(vec![Fate::LeftOut; files.len()]),
        }
    }

    fn finding(&self, work_tree: &RelPath, file: &RelPath, fate: Fate) -> Option<Finding> {
        let place = match *work_tree == self.root {
            true => String::new(),
            false => format!(" in /{work_tree}"),
        };
        let (kind, detail) = match fate {
            Fate::LeftOut | Fate::Unchanged => return None,
            Fate::Added => (
                Problem::SecretNotIgnored,
                format!("it is hidden, but not ignored, so git add -A{place} would commit it; list it in .gitignore"),
            ),
            Fate::Updated => (
                Problem::SecretInIndex,
                format!(
                    "it is hidden, but in the index with other content, so git commit -a{place} would commit it; take it \
                 out with git rm --cached -f and list it in .gitignore, or use git update-index --skip-worktree"
                ),
            ),
            Fate::Collapsed => (
                Problem::SecretInIndex,
                format!(
                    "it is hidden, and a sparse index may have an entry for it, so git commit -a{place} may commit it; run \
                 git sparse-checkout reapply --no-sparse-index, and check again"
                ),
            ),
        };
        Some(Finding::new(kind, &self.inside(file), detail))
    }

    fn unknown(&self, place: &RelPath, cause: &str) -> Finding {
        Finding::new(Problem::Unreadable, &self.inside(place), cannot_tell(cause).detail)
    }

    /// The path in the root of the absolute `path`. The root stands in for what lies elsewhere.
    fn inside(&self, path: &RelPath) -> RelPath {
        path.inside(&self.root).unwrap_or_default()
    }
}
