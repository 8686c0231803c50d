//! Lists what in a root lies outside the promises, or will be refused. It needs no mount and changes nothing.
//!
//! - [`check`] walks the whole tree for `rootbound check`, and gives a [`Finding`] for each hazard.
//! - [`RepositoryWatch`] tells what a run has made the host's git commit or check out.
//! - [`cautions`] reads a few files at the top, before a mount or a run starts.

mod cautions;
mod git;
#[cfg(test)]
mod tests;

use std::convert::Infallible;

use foldhash::HashMap;
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use crate::contain::door::{Dir, Root, Surroundings, Visit, walk};
use crate::contain::link;
use crate::rules::{RootConfig, Rules, Ruling, guard};
use crate::sys::backing::{Identity, Kind, Stat};
use crate::sys::failure::Outcome;
use crate::sys::path::{Escaped, Name, RelPath};
pub use cautions::cautions;
pub use git::{GitDirSearch, RepositoryWatch, cannot_tell, committable, run_bounded};

const NESTED_MOUNT: &str = "another filesystem is mounted here, and is not entered without --cross-mounts";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Problem {
    EscapingLink,
    InteriorDotdot,
    NestedMount,
    Device,
    /// Setuid, setgid, or with file capabilities.
    Setuid,
    OutsideHardLink,
    /// A file under a rule has another name that the rule does not cover.
    HardLinkPastRule,
    Unreadable,
    /// `git commit -a` would commit new content of a hidden file.
    SecretInIndex,
    /// `git add -A` would pick up a hidden file.
    SecretNotIgnored,
    /// Git's index names a path in `.git` or outside the work tree.
    ForgedIndex,
    /// A change waits for a review.
    Held,
    /// A ref or an index has a version of a guarded file that came from a run, and that the user has not accepted.
    GuardedInGit,
}

/// All text is escaped already.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Finding {
    pub path: String,
    pub kind: Problem,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    pub detail: String,
    /// All that has an unreviewed version.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub refs: Vec<String>,
}

impl Finding {
    /// About `path` in the root.
    pub fn new(kind: Problem, path: &RelPath, detail: impl Into<String>) -> Self {
        Self {
            path: Escaped(if path.is_root() { b"." } else { path.bytes() }).to_string(),
            kind,
            target: None,
            detail: detail.into(),
            refs: Vec::new(),
        }
    }
}

/// Walks `root`, and calls `progress` once for each entry. The findings that are `known` already are among those that it
/// returns. The process must have one thread.
pub fn check(root: &Root, config: &RootConfig, known: Vec<Finding>, progress: impl FnMut()) -> Outcome<Vec<Finding>> {
    let checker = Checker::examine_tree(root, config, progress)?;
    let mut findings = git::examine(root.path(), &checker.secrets, &checker.git_dirs);
    findings.extend(checker.findings.into_iter().chain(known));
    findings.sort();
    // Both checks of a repository report an index that cannot be read.
    findings.dedup();
    Ok(findings)
}

struct Checker<'a> {
    root: &'a Root,
    config: &'a RootConfig,
    rules: Rules,
    findings: Vec<Finding>,
    /// The link count, and the names seen, of each file that has several.
    linked: HashMap<Identity, (u32, Vec<RelPath>)>,
    /// The hidden files.
    secrets: Vec<RelPath>,
    git_dirs: GitDirSearch,
}

impl<'a> Checker<'a> {
    fn examine_tree(root: &'a Root, config: &'a RootConfig, mut progress: impl FnMut()) -> Outcome<Self> {
        let mut checker = Self {
            root,
            config,
            rules: config.rules(false)?,
            findings: Vec::new(),
            linked: HashMap::default(),
            secrets: Vec::new(),
            git_dirs: GitDirSearch::new(root.path()),
        };
        let Ok(()) = walk(root.dir(), |visit| {
            match visit {
                Visit::Entry { dir, path, name, .. } => {
                    progress();
                    checker.git_dirs.visit(path, name);
                    match dir.stat(name).and_then(|stat| checker.examine(dir, path, name, &stat)) {
                        Ok(()) | Err(Errno::NOENT) => {}
                        Err(Errno::XDEV) => checker.report(Problem::NestedMount, &path.join(name), NESTED_MOUNT),
                        Err(errno) => checker.report(Problem::Unreadable, &path.join(name), &errno.to_string()),
                    }
                }
                Visit::Failed { errno: Errno::XDEV, .. } => {}
                Visit::Failed { path, errno } => checker.report(Problem::Unreadable, path, &errno.to_string()),
            }
            Ok::<_, Infallible>(())
        });
        for (count, names) in std::mem::take(&mut checker.linked).into_values() {
            checker.examine_names(count, &names);
        }
        Ok(checker)
    }

    fn examine(&mut self, dir: &Dir, parent: &RelPath, name: Name<'_>, stat: &Stat) -> rustix::io::Result<()> {
        let path = parent.join(name);
        if stat.kind() == Kind::Link {
            let text = dir.read_link(name)?;
            let world = Surroundings {
                root: self.root,
                allowed: &self.config.allowed,
                guard: None,
            };
            if self.config.scope.judge_new(parent, &text, &world).text().is_none() {
                let detail = "it leads outside the root, and cannot be followed in a mount";
                self.report_link(Problem::EscapingLink, &path, &text, detail);
            }
            if link::has_interior_dotdot(&text) {
                let detail = "on the host, replacing the directory before its .. with a link changes where it leads";
                self.report_link(Problem::InteriorDotdot, &path, &text, detail);
            }
        } else if stat.is_device() {
            self.report(Problem::Device, &path, "it is a device node");
        } else if stat.is_setid() || (stat.is_regular() && stat.mode & 0o111 != 0 && dir.pin(name)?.is_privileged(stat))
        {
            let detail = "it is setuid or setgid, or has file capabilities";
            self.report(Problem::Setuid, &path, detail);
        }
        if stat.is_regular() && git::is_secret(self.ruling(&path), &path) {
            self.secrets.push(path.clone());
        }
        if stat.kind() == Kind::File && stat.nlink > 1 {
            let (_, names) = self.linked.entry(stat.identity).or_insert((stat.nlink, Vec::new()));
            names.push(path);
        }
        Ok(())
    }

    fn examine_names(&mut self, count: u32, names: &[RelPath]) {
        let rulings: Vec<_> = names.iter().map(|name| self.ruling(name)).collect();
        let access = |index: usize| rulings[index].as_ref().map(|ruling| ruling.restriction);
        let strictest = (0..names.len()).max_by_key(|&index| access(index)).unwrap_or(0);
        for (index, name) in names.iter().enumerate() {
            if count as usize > names.len() {
                let detail = format!(
                    "{} of its {count} names are outside the root, and change with it",
                    count as usize - names.len()
                );
                self.report(Problem::OutsideHardLink, name, &detail);
            }
            if access(index) < access(strictest)
                && let Some(ruling) = &rulings[strictest]
            {
                let detail = format!("it is a hard link to a file under {}", ruling.rule);
                self.report_link(Problem::HardLinkPastRule, name, names[strictest].bytes(), &detail);
            }
        }
    }

    fn ruling(&self, file: &RelPath) -> Option<Ruling> {
        guard::ruling(&self.rules, self.root, file, Kind::File, || false)
    }

    fn report(&mut self, kind: Problem, path: &RelPath, detail: &str) {
        self.findings.push(Finding::new(kind, path, detail));
    }

    fn report_link(&mut self, kind: Problem, path: &RelPath, target: &[u8], detail: &str) {
        self.findings.push(Finding {
            target: Some(Escaped(target).to_string()),
            ..Finding::new(kind, path, detail)
        });
    }
}
