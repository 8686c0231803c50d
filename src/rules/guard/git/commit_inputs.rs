//! Tells the changes that may decide what the host's git commits from all others.
//!
//! The end of `run` walks the whole tree to warn of exposed secrets and forged indexes. A command that touched no such
//! file is spared that wait. This goes by names alone, and errs towards yes.

use memchr::memmem;

use crate::contain::door::{Access, Action, Change};
use crate::contain::tree::NodeId;
use crate::sys::backing::Kind;
use crate::sys::path::RelPath;

pub fn may_steer_commit(access: &Access, action: &Action<'_>) -> bool {
    let is_input_node = |id: NodeId| {
        let tree = access.tree();
        let paths = tree.recent_paths(id);
        paths.is_empty() || tree.has_older_names(id) || paths.iter().any(is_commit_input)
    };
    match *action {
        Action::Inspect | Action::Show(..) | Action::Read(_) => false,
        // A directory that cannot be listed may hide a repository from the walk, which is worth a warning by itself.
        Action::Change(found, Some(Change::Attrs { mode: Some(mode), .. }))
            if found.stat.kind() == Kind::Dir && mode & 0o500 != 0o500 =>
        {
            true
        }
        Action::Change(found, _) => is_input_node(found.id),
        // A write through the new name would change the source.
        Action::Add(at, _, _, source) => {
            is_commit_input(&at.path()) || source.is_some_and(|source| is_input_node(source.id))
        }
        Action::Remove(at, _) => is_commit_input(&at.path()),
        Action::Rename(renaming) => is_commit_input(&renaming.from.path()) || is_commit_input(&renaming.to.path()),
    }
}

pub fn is_commit_input(path: &RelPath) -> bool {
    let path = path.bytes().to_ascii_lowercase();
    // `core.excludesFile` can give an ignore file any name, but those in use have one of the last two words.
    let is_telling = [".git", "sharedindex.", "ignore", "exclude"]
        .iter()
        .any(|word| memmem::find(&path, word.as_bytes()).is_some());
    // The root may itself be a git directory, and then no path has `.git` in it.
    let name = path.rsplit(|&byte| byte == b'/').next().unwrap_or_default();
    // Every `git status` takes this lock. It matters only once it is renamed.
    name != b"index.lock" && (is_telling || matches!(name, b"index" | b"config" | b"config.worktree"))
}
