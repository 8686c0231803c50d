//! `--undo-skip`: the paths whose changes are not recorded.

use crate::rules::{PatternMatch, Patterns};
use crate::sys::backing::Kind;
use crate::sys::path::RelPath;

const DEFAULTS: [&str; 4] = ["node_modules/", "target/", ".venv/", "__pycache__/"];

pub struct SkipList {
    patterns: Patterns,
    /// Whether a pattern depends on more than a path's last names.
    is_anchored: bool,
}

impl SkipList {
    /// The patterns of a mount that was given `chosen`.
    pub fn with_defaults(chosen: &[String]) -> Vec<String> {
        [&DEFAULTS.map(String::from), chosen].concat()
    }

    pub fn new(patterns: &[String]) -> Result<Self, String> {
        Ok(Self {
            patterns: Patterns::new(patterns)?,
            is_anchored: patterns.iter().any(|it| it.trim_end_matches('/').contains('/')),
        })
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
        matches!(found, PatternMatch::Match(_))
    }

    /// Whether moving a directory from `old` to `new`, of which neither is skipped, can change that for what it holds.
    pub(super) fn may_differ_beneath(&self, old: &RelPath, new: &RelPath) -> bool {
        // `.git/target` is recorded, and would no longer be once `.git` has another name.
        let is_in_git_dir = |path: &RelPath| path.names().any(|name| name.bytes() == b".git");
        self.is_anchored || is_in_git_dir(old) != is_in_git_dir(new)
    }
}
