//! Keeps git away from the refs, indexes and configs that a plan replaces, for as long as the plan is being written.
//!
//! Git changes such a file `X` only while it has made `X.lock`. Without those locks, a `git commit` on the host could read a
//! branch before the plan moves it and write it afterwards, or commit between the plan's ref and its index.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use rustix::fs::OFlags;
use rustix::io::{Errno, Result};

use super::{Written, stopped_at};
use crate::changes::plan::{Plan, Step};
use crate::changes::trees::walk_readable;
use crate::contain::door::{Dir, Writer};
use crate::git::repository_of_worktree;
use crate::sys::backing::Version;
use crate::sys::path::{Name, RelPath, ancestors};
use crate::sys::storage::{FileLock, Wait};

/// Git sets no sticky bit on a lock. So this mode tells one that a killed plan has left from one that git holds.
const OWN_LOCK: u32 = 0o1400;
/// Enough for a `git status`, but not for a `git commit` that waits for its editor.
const PATIENCE: Duration = Duration::from_secs(2);

/// Dropping it removes the locks.
pub(super) struct GitLocks<'a> {
    root: &'a Dir,
    made: Vec<RelPath>,
    /// One on `objects` in each repository, which shows that no other plan is at work there.
    _turns: Vec<FileLock>,
}

impl<'a> GitLocks<'a> {
    /// The error is `EBUSY` at a lock that git holds, and `ESTALE` at a file that git has changed since the plan was checked.
    pub fn take(plan: &'a Plan) -> Written<Self> {
        // This root records nothing, so the locks are no steps of a run.
        let root = plan.policy.root.dir();
        let common_dir = |dir: &RelPath| repository_of_worktree(dir).unwrap_or_else(|| dir.clone());
        let mut turns = Vec::new();
        for dir in BTreeSet::from_iter(plan.git_dirs.iter().map(common_dir)) {
            if let Ok(objects) = root.descend(&dir.with("objects")).and_then(|it| it.object().open_dir()) {
                turns.push(FileLock::exclusive(objects, Wait::UpTo(PATIENCE)).map_err(stopped_at(&dir))?);
            }
        }
        let mut locks = Self {
            root,
            made: Vec::new(),
            _turns: turns,
        };
        plan.git_dirs.iter().for_each(|dir| locks.remove_leftovers(dir));
        for step in &plan.steps {
            let path = &step.change.path;
            let Some(lock) = lock_of(path, &plan.git_dirs) else {
                continue;
            };
            // A lock that the plan removes keeps git away as well as a new one. And no lock can be in a directory that is
            // still to be made, or may stay in one that is to go.
            let is_planned = |path: RelPath| plan.step_at(&path).is_some_and(|it| !it.change.is_between_dirs());
            if !ancestors(&lock).chain([lock.clone()]).any(is_planned) {
                locks.make(&lock).map_err(stopped_at(&lock))?;
                locks.confirm(step).map_err(stopped_at(path))?;
            }
        }
        Ok(locks)
    }

    fn make(&mut self, lock: &RelPath) -> Result<()> {
        let (dir, name) = self.root.descend_to_parent(lock)?;
        let start = Instant::now();
        loop {
            match Writer::in_dir(&dir).create(name, OFlags::WRONLY, OWN_LOCK) {
                Ok(_) => break,
                Err(Errno::EXIST) if start.elapsed() < PATIENCE => std::thread::sleep(Duration::from_millis(5)),
                Err(Errno::EXIST) => return Err(Errno::BUSY),
                Err(errno) => return Err(errno),
            }
        }
        self.made.push(lock.clone());
        Ok(())
    }

    fn confirm(&self, step: &Step) -> Result<()> {
        let (dir, name) = self.root.descend_to_parent(&step.change.path)?;
        match (&step.change.old, dir.find(name)?) {
            (None, None) => Ok(()),
            (Some(old), Some(now)) if Version::of(&old.stat).is(&now) => Ok(()),
            _ => Err(Errno::STALE),
        }
    }

    fn remove_leftovers(&self, git_dir: &RelPath) {
        let Ok(top) = self.root.descend(git_dir) else { return };
        walk_readable(&top, |found| {
            remove_if_own(found.dir, found.name);
            matches!(found.path.names().next().map(Name::bytes), Some(b"refs" | b"reftable"))
        });
    }
}

impl Drop for GitLocks<'_> {
    fn drop(&mut self) {
        for lock in &self.made {
            if let Ok((dir, name)) = self.root.descend_to_parent(lock) {
                remove_if_own(&dir, name);
            }
        }
    }
}

fn remove_if_own(dir: &Dir, name: Name<'_>) {
    if name.bytes().ends_with(b".lock") && dir.stat(name).is_ok_and(|it| it.is_regular() && it.mode == OWN_LOCK) {
        let _ = Writer::in_dir(dir).unlink(name);
    }
}

/// The lock that git takes to change `path`, if that is a file of one of `git_dirs` for which it takes one.
fn lock_of(path: &RelPath, git_dirs: &[RelPath]) -> Option<RelPath> {
    let is_locked = |inner: RelPath| match inner.bytes() {
        b"HEAD" | b"index" | b"packed-refs" | b"reftable/tables.list" | b"config" | b"shallow" => true,
        inner => inner.starts_with(b"refs/") && !inner.ends_with(b".lock"),
    };
    git_dirs
        .iter()
        .filter_map(|dir| path.inside(dir))
        .any(is_locked)
        .then_some(())?;
    RelPath::parse(&[path.bytes(), b".lock"].concat()).ok()
}
