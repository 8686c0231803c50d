//! What each path in a git directory is for.

use crate::git::refs::split_worktree;
use crate::sys::path::{Name, PRIVATE_PREFIX, RelPath};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// Its name says what it holds, and anything may need it.
    Object,
    /// It lists objects, so that git finds them faster.
    ObjectCache,
    Refs,
    Log,
    Index,
    Config,
    Shallow,
    /// Of a merge, a rebase or the like that has stopped halfway.
    Unfinished,
    Lock,
    /// Any other file that git keeps for itself.
    Scratch,
    /// Such as a hook, which a person writes, or a submodule's repository, which is one by itself.
    Ordinary,
}

impl Role {
    /// `inner` starts at the repository, and may lead into a worktree's git directory.
    pub fn of(inner: &RelPath) -> Self {
        let (place, inner) = split_worktree(inner);
        let names = Vec::from_iter(inner.names().map(Name::bytes));
        let is_capital = |name: &[u8]| name.iter().all(|byte| byte.is_ascii_uppercase() || *byte == b'_');
        match names[..] {
            [] | [b"modules" | b"hooks", ..] | [b"objects", b"info", b"alternates" | b"http-alternates"] => {
                Self::Ordinary
            }
            [.., last] if last.starts_with(PRIVATE_PREFIX.as_bytes()) => Self::Lock,
            [_] | [b"objects" | b"refs" | b"reftable" | b"logs" | b"info", ..] if inner.bytes().ends_with(b".lock") => {
                Self::Lock
            }
            [b"objects", b"info", _, ..] => Self::ObjectCache,
            [b"objects", b"pack", name, ..] if name.starts_with(b"multi-pack-index") => Self::ObjectCache,
            [b"objects", .., name] if name.starts_with(b"tmp_") || name.starts_with(b".tmp-") => Self::Lock,
            [b"objects" | b"lfs", ..] => Self::Object,
            [name] if name.starts_with(b"sharedindex.") => Self::Object,
            [b"HEAD" | b"packed-refs" | b"refs" | b"reftable", ..] => Self::Refs,
            [b"logs", ..] => Self::Log,
            [b"index"] => Self::Index,
            [b"config" | b"config.worktree"] => Self::Config,
            [b"shallow"] => Self::Shallow,
            [b"rebase-merge" | b"rebase-apply" | b"sequencer", ..] => Self::Unfinished,
            [b"CHERRY_PICK_HEAD" | b"REVERT_HEAD" | b"REBASE_HEAD" | b"AUTO_MERGE" | b"SQUASH_MSG"] => Self::Unfinished,
            [name] if name.starts_with(b"MERGE_") || name.starts_with(b"BISECT_") => Self::Unfinished,
            [b"gc.log" | b"gc.pid" | b"rr-cache" | b"worktrees", ..] | [b"info"] | [b"info", b"refs"] => Self::Scratch,
            [name] if is_capital(name) => Self::Scratch,
            _ if !place.is_root() => Self::Scratch,
            _ => Self::Ordinary,
        }
    }
}

/// The worktree's git directory that `inner` is, or lies in. It is empty for the main one.
pub(super) fn place_of(inner: &RelPath) -> RelPath {
    split_worktree(&inner.with("HEAD")).0
}
