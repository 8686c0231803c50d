//! Hidden files that git tracks. Git would record a missing file as deleted, so it gets another answer than `ENOENT`.

use std::num::NonZeroUsize;

use gix_index::entry::stat::Time;
use lru::LruCache;
use parking_lot::Mutex;

use crate::contain::door::{Dir, Object};
use crate::git::{GitPlaces, Index, git_dir_of, index_time};
use crate::rules::guard::RuleGuard;
use crate::sys::backing::{Caller, Identity, Kind, Stat, command_of};
use crate::sys::path::{Name, RelPath, ancestors};

const MAX_KEPT: NonZeroUsize = NonZeroUsize::new(8).unwrap();

/// The times of change and of modification, and the size.
type Metadata = (Time, Time, u32);

/// The sorted metadata in the indexes that were used last, by their identity and stamp. Git asks about each hidden file in
/// turn, so each version of an index is read once.
pub struct Indexes(Mutex<LruCache<(Identity, u64), Vec<Metadata>>>);

impl Default for Indexes {
    fn default() -> Self {
        Self(Mutex::new(LruCache::new(MAX_KEPT)))
    }
}

impl Indexes {
    /// Whether the index has an entry with this very metadata, and is young enough for git to trust it.
    fn vouch_for(&self, git_dir: &Dir, file: &Stat) -> rustix::io::Result<bool> {
        let index = git_dir.pin(Name::new(b"index")?)?;
        let written = index.stat()?;
        if written.mtime.tv_sec <= file.mtime.tv_sec {
            return Ok(false);
        }
        let wanted = (index_time(file.ctime), index_time(file.mtime), file.size as u32);
        // Git asks from many threads at once. They wait here while the first one reads.
        let mut kept = self.0.lock();
        let entries = kept.get_or_insert((written.identity, written.stamp()), || metadata_in(git_dir, &index));
        Ok(entries.binary_search(&wanted).is_ok())
    }
}

/// A damaged index has no entries.
fn metadata_in(git_dir: &Dir, file: &Object) -> Vec<Metadata> {
    let mut all = Vec::new();
    for (_, entry) in Index::of_file(git_dir, file).unwrap_or_default().entries {
        all.push((entry.stat.ctime, entry.stat.mtime, entry.stat.size));
    }
    all.sort_unstable();
    all
}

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
    match git_dir_above(guard, path) {
        Some(git_dir) => {
            (owner_matches && guard.indexes.vouch_for(&git_dir, stat) == Ok(true)) || has_partial_commit(&git_dir)
        }
        None => may_commit_paths(git),
    }
}

/// The git directory of the nearest repository, if it lies in the root.
fn git_dir_above(guard: &RuleGuard, path: &RelPath) -> Option<Dir> {
    let RuleGuard { root, scope, .. } = guard;
    let mut places = GitPlaces::default();
    places.add(scope.root.clone(), root.dir().clone());
    let work_tree = ancestors(path).find(|dir| root.dir().inspect(&dir.with(".git")).is_ok())?;
    let git_dir = git_dir_of(&places, &scope.root.concat(&work_tree)).ok()??;
    root.dir().descend(&git_dir.inside(&scope.root)?).ok()
}

/// Whether git is building the temporary index of `git commit PATH`.
fn has_partial_commit(git_dir: &Dir) -> bool {
    let names = git_dir.names().unwrap_or_default();
    names
        .iter()
        .any(|(name, _)| name.as_name().bytes().starts_with(b"next-index-"))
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
