//! Hidden files that git tracks. Git would record a missing file as deleted, so it gets another answer than `ENOENT`.

use crate::contain::door::{Dir, Root};
use crate::contain::link::Scope;
use crate::git::{GitPlaces, git_dir_of};
use crate::rules::guard::RuleGuard;
use crate::sys::backing::{Caller, Kind, Stat, command_of};
use crate::sys::path::{RelPath, ancestors};

/// Any program can take git's name, so this must never give access to what the host has written.
pub fn is_git(caller: Caller) -> bool {
    command_of(caller.pid).is_some_and(|(_, command)| command == b"git" || command.starts_with(b"git-"))
}

/// Whether git gets the metadata of the hidden file at `path`. It does if that convinces it that the file is unchanged.
/// Otherwise it gets an error, which it skips. The content stays refused either way.
pub fn shows_metadata(guard: &RuleGuard, git: Caller, path: &RelPath, stat: &Stat) -> bool {
    if stat.kind() == Kind::Dir {
        return true;
    }
    let owner_matches = guard
        .shown_owner
        .is_none_or(|owner| (owner.uid, owner.gid) == (stat.uid, stat.gid));
    // `git commit PATH` takes any error for a deletion. Shown the file, it fails to read it and gives up.
    match git_dir_above(&guard.root, &guard.scope, path) {
        Some(git_dir) => {
            (owner_matches && guard.indexes.vouch_for(&git_dir, stat) == Ok(true)) || has_partial_commit(&git_dir)
        }
        None => may_commit_paths(git),
    }
}

/// The git directory of the nearest repository, if it lies in the root.
fn git_dir_above(root: &Root, scope: &Scope, path: &RelPath) -> Option<Dir> {
    let mut places = GitPlaces::default();
    places.add(scope.root.clone(), root.dir().clone());
    let work_tree = ancestors(path).find(|dir| root.dir().inspect(&dir.with(".git")).is_ok())?;
    let git_dir = git_dir_of(&places, &scope.root.concat(&work_tree)).ok()??;
    root.dir().descend(&git_dir.inside(&scope.root)?).ok()
}

/// Whether git is building the temporary index of `git commit PATH`.
fn has_partial_commit(git_dir: &Dir) -> bool {
    git_dir.names().is_ok_and(|names| {
        names
            .iter()
            .any(|(name, _)| name.as_name().bytes().starts_with(b"next-index-"))
    })
}

/// The same, told from the command line: a commit, and not of all files.
fn may_commit_paths(caller: Caller) -> bool {
    let line = std::fs::read(format!("/proc/{}/cmdline", caller.pid)).unwrap_or_default();
    let mut arguments = line
        .split(|&byte| byte == 0)
        .skip_while(|argument| *argument != b"commit")
        .peekable();
    let means_all = |argument: &[u8]| match argument {
        [b'-', letters @ ..] if !letters.starts_with(b"-") => letters
            .iter()
            .take_while(|letter| !b"mFCct".contains(letter))
            .any(|&letter| letter == b'a'),
        _ => argument == b"--all",
    };
    arguments.peek().is_some() && !arguments.any(means_all)
}
