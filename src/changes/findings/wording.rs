//! Says what is unreviewed in git in a line or two, however many refs have it.

use std::collections::BTreeSet;
use std::fmt;
use std::path::Path;

use super::refs::{Holder, Holders};
use crate::rules::scan::{Finding, Problem};
use crate::sys::path::{Escaped, RelPath, shell_word};

/// How many refs and files one sentence names.
const LOCAL_SHOWN: usize = 20;
const FETCHED_SHOWN: usize = 3;
const FILES_SHOWN: usize = 5;
/// It ends the detail of each file that has a bit of ours.
const KEEP_YOURS: &str = "to keep yours instead: git update-index --no-skip-worktree FILE && git commit FILE";

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Index(place) if place.is_root() => f.write_str("the index"),
            Self::Index(place) => write!(f, "the index of {place}"),
            Self::Local(name) | Self::Fetched(name) => name.fmt(f),
            Self::Stash(number) => write!(f, "stash@{{{number}}}"),
        }
    }
}

pub(super) fn finding(path: &RelPath, holders: &Holders, is_ignored: bool) -> Finding {
    let refs = Vec::from_iter(holders.iter().map(ToString::to_string));
    let mut detail = format!(
        "a version that came from a run is in {}, and your own git may write it; accept it after rootbound held diff \
         --in-git, or delete what has it",
        some_refs(refs.iter())
    );
    if is_ignored {
        detail += &format!("; until then your git ignores the file; {KEEP_YOURS}");
    }
    Finding {
        refs,
        ..Finding::new(Problem::GuardedInGit, path, detail)
    }
}

/// The warning about those of `findings` that are about unreviewed versions in `root`.
pub fn in_short(root: &Path, findings: &[Finding]) -> Option<String> {
    let findings = Vec::from_iter(findings.iter().filter(|it| it.kind == Problem::GuardedInGit));
    let paths = Vec::from_iter(findings.iter().map(|it| it.path.as_str()));
    let mut seen = BTreeSet::new();
    let refs = findings
        .iter()
        .flat_map(|it| &it.refs)
        .filter(|name| seen.insert(*name));
    let (refs, files) = (some_refs(refs), some_of(&paths, FILES_SHOWN.min(paths.len())));
    let (shown, mut how) = (Escaped::path(root), how_to_review(root));
    let ignored = findings.iter().filter(|it| it.detail.ends_with(KEEP_YOURS));
    let ignored = Vec::from_iter(ignored.map(|it| it.path.as_str()));
    if !ignored.is_empty() {
        let ignored = some_of(&ignored, FILES_SHOWN.min(ignored.len()));
        how += &format!("\n  until then your git ignores your edits of {ignored}; {KEEP_YOURS}");
    }
    (!paths.is_empty())
        .then(|| format!("warning: git has unreviewed versions of {files} in {shown}, in {refs}\n  {how}"))
}

pub fn how_to_review(root: &Path) -> String {
    let root = shell_word(root);
    format!("before you check them out: rootbound held diff --in-git --root {root}")
}

/// Git's short names, the local ones first.
fn some_refs<'a>(names: impl Iterator<Item = &'a String>) -> String {
    let is_fetched = |name: &&String| name.starts_with("refs/remotes/") || name.starts_with("refs/tags/");
    let (fetched, local): (Vec<_>, Vec<_>) = names.partition(is_fetched);
    let shown = match local.len() {
        count if count > LOCAL_SHOWN => LOCAL_SHOWN,
        count => count + fetched.len().min(FETCHED_SHOWN),
    };
    let short = |name: &'a String| {
        let mut starts = ["refs/heads/", "refs/remotes/", "refs/"].into_iter();
        starts.find_map(|start| name.strip_prefix(start)).unwrap_or(name)
    };
    some_of(&Vec::from_iter(local.into_iter().chain(fetched).map(short)), shown)
}

fn some_of(all: &[&str], shown: usize) -> String {
    match all.len() - shown {
        0 => all.join(", "),
        rest => format!("{} and {rest} more", all[..shown].join(", ")),
    }
}
