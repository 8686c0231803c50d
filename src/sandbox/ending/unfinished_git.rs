//! Says which unfinished git commands the user's own git cannot go on with.

use std::collections::BTreeSet;

use super::{GrantWatch, list};
use crate::changes::gate::withheld_in;
use crate::sys::path::{Escaped, RelPath};

const SHOWN: usize = 10;

pub fn warnings(grants: &[GrantWatch]) -> Vec<String> {
    let mut files = BTreeSet::new();
    for root in grants.iter().filter_map(GrantWatch::now) {
        // The repository of a linked worktree is a grant of its own.
        for git_dir in [RelPath::default().with(".git"), RelPath::default()] {
            let found = root.dir().descend(&git_dir).map(|dir| withheld_in(&dir));
            let paths = found.into_iter().flatten().map(|file| git_dir.concat(&file));
            files.extend(paths.map(|path| format!("{}/{path}", Escaped::path(root.path()))));
        }
    }
    if files.is_empty() {
        return Vec::new();
    }
    let headline = "a git command is unfinished, and your own git will not go on with it, since these name commands, a \
                    strategy or unreviewed content";
    let listed = list(headline, files.iter().take(SHOWN), files.len());
    vec![format!(
        "warning: {listed}\n  finish or abort it in the sandbox; an autostash comes back only there"
    )]
}
