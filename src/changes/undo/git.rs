//! Keeps an `undo` from deleting git objects that the host has come to depend on.

use foldhash::{HashMap, HashSet};

use super::Rewind;
use crate::contain::door::walk;
use crate::git::may_be_git_dir;
use crate::sys::backing::nanoseconds;
use crate::sys::path::RelPath;

/// A file's times come from a clock that lags by up to this many nanoseconds.
const CLOCK_LAG: i128 = 20_000_000;

/// The files in `objects` that list commits or packs.
const OBJECT_LISTS: [&str; 3] = [
    "info/commit-graph",
    "info/commit-graphs/commit-graph-chain",
    "pack/multi-pack-index",
];

impl Rewind {
    /// A branch that the host has made, or a file that it has staged, may need objects that a run wrote. An object that is
    /// left over does no harm.
    pub(super) fn spare_git_objects(&mut self) {
        let mut verdicts = HashMap::<RelPath, bool>::default();
        let mut spared = HashSet::default();
        for change in self.changes().filter(|change| change.new.is_none()) {
            let mut names = change.path.names();
            let Some(depth) = names.position(|name| matches!(name.bytes(), b"objects" | b"lfs")) else {
                continue;
            };
            let verdict = verdicts.entry(change.path.names().take(depth).collect());
            if *verdict.or_insert_with_key(|git_dir| self.needs_objects(git_dir)) {
                spared.insert(change.path.clone());
            }
        }
        self.steps.retain(|step| !spared.contains(&step.change.path));
    }

    fn needs_objects(&self, git_dir: &RelPath) -> bool {
        // A repository that goes as a whole takes its objects with it.
        let goes = self.change_at(git_dir).is_some_and(|change| !change.leaves_dir());
        may_be_git_dir(|name| self.root.dir().inspect(&git_dir.with(name)).is_ok())
            && !goes
            && (!self.selection.has(git_dir) || self.has_host_moved(git_dir))
    }

    /// Whether a file that can name objects was written after the checkpoint, and is not taken back.
    fn has_host_moved(&self, git_dir: &RelPath) -> bool {
        let Ok(top) = self.root.dir().descend(git_dir) else {
            return true;
        };
        let is_hosts = |path: &RelPath| match self.change_at(path) {
            Some(change) => change.conflict.is_some(),
            None => true,
        };
        let mut files = Vec::new();
        for (name, _) in top.names().unwrap_or_default() {
            let name = name.as_name();
            let path = git_dir.join(name);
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
        found.is_ok_and(|(_, stat)| stat.is_regular() && nanoseconds(stat.ctime) + CLOCK_LAG >= self.span.time.into())
    }
}
