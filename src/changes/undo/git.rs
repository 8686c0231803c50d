//! Keeps an `undo` from deleting git objects that the host has come to depend on.

use foldhash::HashMap;

use super::Rewind;
use super::past::PastTree;
use crate::changes::{Change, Item};
use crate::contain::door::walk;
use crate::git::may_be_git_dir;
use crate::sys::backing::nanoseconds;
use crate::sys::path::RelPath;

/// A file's times come from a clock that lags by up to this many nanoseconds.
const TICK: i128 = 20_000_000;

/// The files in `objects` that list commits or packs.
const OBJECT_LISTS: [&str; 3] = [
    "info/commit-graph",
    "info/commit-graphs/commit-graph-chain",
    "pack/multi-pack-index",
];

impl Rewind {
    /// A branch that the host has made, or a file that it has staged, may need objects that a run wrote. An object that is
    /// left over does no harm.
    pub(super) fn spare_git_objects(&mut self, past: &PastTree) {
        let mut verdicts = HashMap::<RelPath, bool>::default();
        let mut is_spared = |change: &Change| {
            let depth = change
                .path
                .names()
                .position(|name| name.bytes() == b"objects" || name.bytes() == b"lfs");
            let git_dir = depth
                .filter(|_| change.new.is_none())
                .map(|depth| change.path.names().take(depth).collect());
            git_dir.is_some_and(|dir| {
                *verdicts
                    .entry(dir)
                    .or_insert_with_key(|dir| self.needs_objects(dir, past))
            })
        };
        let spared = Vec::from_iter(self.changes.iter().map(&mut is_spared));
        let mut spared = spared.into_iter();
        self.changes.retain(|_| spared.next() == Some(false));
    }

    fn needs_objects(&self, git_dir: &RelPath, past: &PastTree) -> bool {
        // A repository that goes as a whole takes its objects with it.
        let goes = self
            .change_at(git_dir)
            .is_some_and(|change| !change.new.as_ref().is_some_and(Item::is_dir));
        may_be_git_dir(|name| self.root.dir().inspect(&git_dir.with(name)).is_ok())
            && !goes
            && (!self.selection.has(git_dir) || self.has_host_moved(git_dir, past))
    }

    /// Whether a file that can name objects was written after the checkpoint, and is not taken back.
    fn has_host_moved(&self, git_dir: &RelPath, past: &PastTree) -> bool {
        let Ok(top) = self.root.dir().descend(git_dir) else {
            return true;
        };
        let is_hosts = |path: &RelPath| match self.change_at(path) {
            Some(change) => change.conflict.is_some(),
            None => !past.made_by_run.contains(path),
        };
        let mut files = Vec::new();
        for (name, _) in top.names().unwrap_or_default() {
            let (name, path) = (name.as_name(), git_dir.join(name.as_name()));
            match name.bytes() {
                b"refs" | b"reftable" | b"logs" | b"worktrees" => {
                    let listed = top.pin_dir(name).and_then(|dir| {
                        walk(&dir, |visit| {
                            files.push(path.concat(&visit.entry(|_, errno| errno)?.path));
                            Ok(())
                        })
                    });
                    if listed.is_err() {
                        return true;
                    }
                }
                b"objects" => files.extend(OBJECT_LISTS.map(|list| path.with(list))),
                name if name == b"index" || name == b"packed-refs" || name.ends_with(b"HEAD") => files.push(path),
                _ => {}
            }
        }
        files.iter().any(|path| self.is_recent(path) && is_hosts(path))
    }

    /// Whether the file at `path` was written after the checkpoint.
    pub(super) fn is_recent(&self, path: &RelPath) -> bool {
        let found = self.root.dir().inspect(path);
        found.is_ok_and(|(_, stat)| stat.is_regular() && nanoseconds(stat.ctime) + TICK >= self.span.time.into())
    }

    pub(super) fn change_at(&self, path: &RelPath) -> Option<&Change> {
        let found = self.changes.binary_search_by(|change| change.path.cmp(path));
        found.ok().map(|index| &self.changes[index])
    }
}
