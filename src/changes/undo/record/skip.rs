//! `--undo-skip`: the paths whose changes are not recorded.

use foldhash::HashSet;

use crate::rules::{PatternMatch, Patterns};
use crate::sys::backing::Kind;
use crate::sys::path::RelPath;

const DEFAULTS: [&str; 4] = ["node_modules/", "target/", ".venv/", "__pycache__/"];

pub struct SkipList {
    patterns: Patterns,
    /// Whether a pattern depends on more than a path's last names.
    is_anchored: bool,
    /// The text that each pattern matches, unless one has a wildcard.
    plain_names: Option<Vec<String>>,
    /// The paths that are not skipped, whatever the patterns say.
    pub exceptions: HashSet<RelPath>,
}

impl SkipList {
    /// The patterns of a mount that was given `chosen`.
    pub fn with_defaults(chosen: &[String]) -> Vec<String> {
        [&DEFAULTS.map(String::from), chosen].concat()
    }

    pub fn new(patterns: &[String]) -> Result<Self, String> {
        let plain = |pattern: &String| {
            let last = pattern.trim_end_matches(['/', ' ']).rsplit('/').next()?;
            (!last.contains(['*', '?', '[', '\\'])).then(|| last.to_owned())
        };
        Ok(Self {
            plain_names: patterns.iter().filter(|it| !it.starts_with('!')).map(plain).collect(),
            exceptions: HashSet::default(),
            patterns: Patterns::new(patterns)?,
            is_anchored: patterns.iter().any(|it| it.trim_end_matches('/').contains('/')),
        })
    }

    /// Every skipped path has one of these in it. `None` if that cannot be said.
    pub(super) fn plain_names(&self) -> Option<&[String]> {
        self.plain_names.as_deref()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.plain_names().is_some_and(<[_]>::is_empty)
    }

    pub fn has(&self, path: &RelPath, kind: Kind) -> bool {
        // A branch may be named `target/x`, and no build can bring it back. So only what is above a `.git` counts.
        let mut above_git = path.names().take_while(|name| name.bytes() != b".git");
        let Some(first) = above_git.next() else { return false };
        let length = above_git.fold(first.bytes().len(), |length, name| length + 1 + name.bytes().len());
        let kind = if kind == Kind::Dir || length < path.bytes().len() {
            Kind::Dir
        } else {
            Kind::File
        };
        let found = self.patterns.find(&path.bytes()[..length], kind, false);
        matches!(found, PatternMatch::Match(_)) && !self.exceptions.contains(path)
    }

    /// Whether moving a directory from `old` to `new`, of which neither is skipped, can change that for what it holds.
    pub(super) fn may_differ_beneath(&self, old: &RelPath, new: &RelPath) -> bool {
        // `.git/target` is recorded, and would no longer be once `.git` has another name.
        let is_in_git_dir = |path: &RelPath| path.names().any(|name| name.bytes() == b".git");
        self.is_anchored || is_in_git_dir(old) != is_in_git_dir(new)
    }
}
