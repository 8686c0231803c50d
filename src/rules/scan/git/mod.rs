//! Finds what the host's git would do on a caller's behalf: commit a hidden file, or use a path from a forged index.
//!
//! A caller cannot read a hidden file or leave the root, but it can write the index and the ignore files, and so have
//! the user do it. Refusing those writes would break ordinary git, so the user is warned instead.
//!
//! What is read here was written by that caller. Git itself is therefore never started: it would run the filters and
//! contact the remotes that the repository names.

mod child;
mod files;
mod forged;
mod ignores;
mod index;
mod index_layout;
mod repository;
mod watch;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{Finding, Problem};
use crate::rules::{Restriction, Ruling};
use crate::sys::path::{Escaped, RelPath};
pub use child::run_bounded;
use files::{Disk, FileSource};
pub use forged::GitDirSearch;
use repository::Repository;
pub use watch::{NewFindings, RepositoryWatch};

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

/// Whether the file at `path` is hidden. Git commits nothing from inside a `.git`, so those files do not count.
pub fn is_secret(ruling: Option<Ruling>, path: &RelPath) -> bool {
    ruling.is_some_and(|ruling| ruling.restriction == Restriction::Hidden)
        && path.names().all(|name| name.bytes() != b".git")
}

/// A finding for each forged index, and for each of the `secrets` beneath `root` that would be committed. The process
/// must have one thread.
pub fn examine(root: &Path, secrets: &[RelPath], git_dirs: &GitDirSearch) -> Vec<Finding> {
    if secrets.is_empty() && git_dirs.is_empty() {
        return Vec::new();
    }
    let examine = || {
        let mut findings = git_dirs.forged_indexes(|_| true);
        findings.extend(secret_findings(root, secrets).into_iter().map(|(_, finding)| finding));
        findings
    };
    child::run_bounded(CHECK_TIME, examine).unwrap_or_else(|cause| vec![unknown(root, root, &cause)])
}

/// Those of `secrets` that git may commit, each with its finding. The process must have one thread.
pub fn committable(root: &Path, secrets: &[RelPath]) -> Result<Vec<(RelPath, Finding)>, String> {
    run_bounded(CHECK_TIME, || secret_findings(root, secrets))
}

/// Each of `secrets` that a repository would commit, or of which that cannot be told, with the finding.
fn secret_findings(root: &Path, secrets: &[RelPath]) -> Vec<(RelPath, Finding)> {
    let mut found = Vec::new();
    for (work_tree, files) in by_directory(root, secrets) {
        let fates = fates(&Disk, &work_tree, &files);
        for (index, file) in files.iter().enumerate() {
            let finding = match &fates {
                Ok(fates) => finding(root, &work_tree, file, fates[index]),
                Err(cause) => Some(unknown(root, &work_tree, cause)),
            };
            found.extend(path_in(root, file).zip(finding));
        }
    }
    found
}

fn full_path(root: &Path, path: &RelPath) -> PathBuf {
    root.join(OsStr::from_bytes(path.bytes()))
}

fn path_in(root: &Path, file: &Path) -> Option<RelPath> {
    RelPath::parse(file.strip_prefix(root).ok()?.as_os_str().as_bytes()).ok()
}

/// Every directory that has a `.git` and lies above one of the `secrets`, with the full paths of those beneath it.
///
/// The nearest repository is not the only one that matters: an outer one commits whatever its index names, also
/// inside a nested repository. And the root may be a mere subdirectory of a work tree.
fn by_directory(root: &Path, secrets: &[RelPath]) -> BTreeMap<PathBuf, Vec<PathBuf>> {
    let mut directories = BTreeMap::<PathBuf, Option<Vec<PathBuf>>>::new();
    for secret in secrets {
        let file = full_path(root, secret);
        // The root may itself lie in a `.git`, from which the repository around it commits nothing.
        for dir in file.ancestors().skip(1).take_while(|dir| !dir.ends_with(".git")) {
            let if_work_tree = || dir.join(".git").symlink_metadata().is_ok().then(Vec::new);
            if let Some(files) = directories.entry(dir.into()).or_insert_with(if_work_tree) {
                files.push(file.clone());
            }
        }
    }
    let with_git = directories.into_iter().filter_map(|(dir, files)| Some((dir, files?)));
    with_git.collect()
}

/// The fate of each of `files` in the repository at `work_tree`, whose own files are read from `source`.
fn fates(source: &dyn FileSource, work_tree: &Path, files: &[PathBuf]) -> Result<Vec<Fate>, String> {
    match Repository::open(source, work_tree)? {
        Some(mut repository) => files.iter().map(|file| repository.fate(file)).collect(),
        None => Ok(vec![Fate::LeftOut; files.len()]),
    }
}

fn finding(root: &Path, work_tree: &Path, file: &Path, fate: Fate) -> Option<Finding> {
    let place = match work_tree == root {
        true => String::new(),
        false => format!(" in {}", Escaped::path(work_tree)),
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
    Some(Finding {
        path: shown(root, file),
        kind,
        target: None,
        detail,
    })
}

/// A repository that cannot be judged is reported, or damaging it in a way that git tolerates would silence the warning.
pub fn unknown(root: &Path, work_tree: &Path, cause: &str) -> Finding {
    Finding {
        path: shown(root, work_tree),
        kind: Problem::Unreadable,
        target: None,
        detail: format!("cannot tell what git would commit or check out: {cause}; read git status first"),
    }
}

/// `path` as a finding names it. The root stands in for what lies above it.
fn shown(root: &Path, path: &Path) -> String {
    match path.strip_prefix(root) {
        Ok(inside) if inside != Path::new("") => Escaped::path(inside).to_string(),
        _ => ".".into(),
    }
}
