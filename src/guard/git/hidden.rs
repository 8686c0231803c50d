//! Hidden files that git tracks. Git would record a missing file as deleted, so it gets another answer than `ENOENT`.

use super::pointers::read_pointer;
use crate::access::{Dir, Root};
use crate::backing::{Caller, Owner, Stat, command_of};
use crate::link::Scope;
use crate::path::{Name, RelPath};
use crate::tree::Kind;

const MAX_INDEX: u64 = 256 << 20;

/// Any program can take git's name, so this must never give access to what the host has written.
pub fn is_git(caller: Caller) -> bool {
    command_of(caller.pid).is_some_and(|(_, command)| command == b"git" || command.starts_with(b"git-"))
}

/// Whether git gets the metadata of the hidden file at `path`. It does if that convinces it that the file is unchanged.
/// Otherwise it gets an error, which it skips. The content stays refused either way.
pub fn shows_metadata(
    root: &Root,
    scope: &Scope,
    shown_owner: Option<Owner>,
    git: Caller,
    path: &RelPath,
    stat: &Stat,
) -> bool {
    if stat.kind() == Kind::Dir {
        return true;
    }
    let owner_matches = shown_owner.is_none_or(|owner| (owner.uid, owner.gid) == (stat.uid, stat.gid));
    // `git commit PATH` takes any error for a deletion. Shown the file, it fails to read it and gives up.
    match git_dir_above(root, scope, path) {
        Some(git_dir) => (owner_matches && index_vouches_for(&git_dir, stat)) || has_partial_commit(&git_dir),
        None => may_commit_paths(git),
    }
}

/// The git directory of the nearest repository, if it lies in the root.
fn git_dir_above(root: &Root, scope: &Scope, path: &RelPath) -> Option<Dir> {
    let (mut above, dot_git) = (path.clone(), Name::new(b".git").ok()?);
    let mut dirs = std::iter::from_fn(|| above.pop().then(|| root.dir().descend(&above))).flatten();
    let work_tree = dirs.find(|dir| dir.stat(dot_git).is_ok())?;
    if let Ok(git_dir) = work_tree.pin_dir(dot_git) {
        return Some(git_dir);
    }
    let absolute = read_pointer(&work_tree, dot_git.bytes(), b"gitdir: ", &scope.root.concat(&above))?;
    if !absolute.starts_with(&scope.root) {
        return None;
    }
    root.dir()
        .descend(&absolute.names().skip(scope.root.depth()).collect())
        .ok()
}

/// Whether the index has an entry with this very metadata, and is young enough for git to trust it.
fn index_vouches_for(git_dir: &Dir, stat: &Stat) -> bool {
    /// Where an entry has the size, after the two times, device, inode number, mode and owner.
    const SIZE_AT: usize = 36;
    let Ok(index) = Name::new(b"index").and_then(|name| git_dir.pin(name)) else {
        return false;
    };
    let times = [stat.ctime, stat.mtime]
        .into_iter()
        .flat_map(|time| [time.tv_sec as u32, time.tv_nsec as u32]);
    let times: Vec<u8> = times.flat_map(u32::to_be_bytes).collect();
    let size = (stat.size as u32).to_be_bytes();
    index
        .stat()
        .is_ok_and(|written| written.mtime.tv_sec > stat.mtime.tv_sec)
        && index.read_all(MAX_INDEX).is_ok_and(|index| {
            let has_size = |entry: usize| index.get(entry + SIZE_AT..).is_some_and(|rest| rest.starts_with(&size));
            memchr::memmem::find_iter(&index, &times).any(has_size)
        })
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
