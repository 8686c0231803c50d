//! Keeps `git worktree prune`, which `git gc` runs too, from destroying the host's linked worktrees.
//!
//! Git in a sandbox cannot see a worktree that lies elsewhere. It takes that for deleted, and removes its directory
//! `worktrees/NAME` file by file, up to the first that is refused. The order is the filesystem's, so the rule for
//! `gitdir` alone comes too late: `HEAD` and the index may be gone by then.

use rustix::io::Errno;

use crate::git::{Pointer, follow, read_file};
use crate::refusals::{Reason, Result};
use crate::rules::Rule;
use crate::rules::guard::RuleGuard;
use crate::sys::path::RelPath;

/// Refuses to take `path` away if it lies in a directory `worktrees/NAME`, and that worktree cannot do without it.
pub fn spare_worktrees(guard: &RuleGuard, path: &RelPath) -> Result<()> {
    let RuleGuard { root, scope, .. } = guard;
    // Git makes a lock file beside whatever it changes, and removes or renames it at the end.
    if path.bytes().ends_with(b".lock") {
        return Ok(());
    }
    for (at, name) in path.names().enumerate() {
        let depth = at + 2;
        if name.bytes() != b"worktrees" || depth >= path.depth() {
            continue;
        }
        let top: RelPath = path.names().take(depth).collect();
        let backlink = top.with("gitdir");
        let Ok(Some(content)) = read_file(root.dir(), &backlink, Pointer::MAX_SIZE) else {
            continue;
        };
        // A worktree whose place cannot be told counts as out of sight.
        let text = Pointer::Backlink.text_in(&content);
        let dot_git = text.and_then(|text| follow(&scope.root.concat(&top), text));
        // With `--hold`, a worktree in the root that has been deleted needs nothing.
        if guard.rules().holds()
            && let Some(in_root) = dot_git.as_ref().and_then(|dot_git| dot_git.inside(&scope.root))
            && matches!(root.dir().inspect(&in_root), Err(Errno::NOENT))
        {
            continue;
        }
        // Work in a worktree that callers can see removes files such as MERGE_HEAD, but never these two. In a
        // container, where the root has another path, git takes even such a worktree for deleted.
        let is_in_sight = dot_git.is_some_and(|dot_git| dot_git.starts_with(&scope.root) || scope.in_peer(&dot_git));
        let is_essential =
            path.depth() == depth + 1 && [&b"/HEAD"[..], b"/index"].iter().any(|end| path.bytes().ends_with(end));
        // The preset guards a `gitdir` only in a git directory.
        if (is_essential || !is_in_sight) && guard.preset_rule_on(&backlink).is_some() {
            let rule = Rule::Preset("git worktree");
            return Err(Reason::CrossesRule { path: top, rule }.at(path.clone()).into());
        }
    }
    Ok(())
}
