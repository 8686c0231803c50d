//! Lets an `undo` finish on a disk that has no room for a copy of what comes back.
//!
//! First what goes is removed, and not last as otherwise. That frees no room if the history keeps it on the same disk. But
//! then what comes back lies on that disk too, and is moved out of the history.

use foldhash::HashSet;
use rustix::io::Result;

use super::{Landing, Task, Written, stopped_at};
use crate::changes::Item;
use crate::changes::plan::{Proof, Source, Step};
use crate::contain::door::{Dir, Object, Writer};
use crate::sys::backing::{NOW, free_bytes};
use crate::sys::path::Name;

/// What a file takes besides its content, in its directory and in the history's log.
const OVERHEAD: u64 = 8 << 10;

impl Landing<'_> {
    /// If the disk may be too full for the `tasks`, removes the files that they would delete or replace with a kept one.
    pub(super) fn clear_if_full(&mut self, tasks: &mut [Task<'_>]) -> Written {
        let restored = tasks.iter().filter(|task| task.step.origin().is_some());
        let needed = restored.filter_map(|task| task.new).map(|new| new.stat.size + OVERHEAD);
        let needed = needed.fold(0, u64::saturating_add);
        self.is_tight = needed > 0 && needed > free_bytes(self.root.dir().object());
        if !self.is_tight {
            return Ok(());
        }
        let survivors = self
            .plan
            .steps
            .iter()
            .filter_map(|step| step.origin()?.survivor.as_ref());
        let still_needed = HashSet::from_iter(survivors.map(|item| item.stat.identity));
        for task in tasks.iter_mut().filter(|task| task.step.origin().is_some()) {
            // Git's own files keep their order, in which it never finds one missing.
            if task
                .old
                .is_some_and(|old| old.stat.is_regular() && !still_needed.contains(&old.stat.identity))
                && task.new.is_none_or(|new| kept_whole(task.step, new).is_some())
                && crate::git::dot_git_above(task.path).is_none()
            {
                self.delete(task).map_err(stopped_at(task.path))?;
                task.old = None;
            }
        }
        Ok(())
    }

    /// Gives the kept file itself the `name`, if there is no room for a copy. Call [`Self::finish_moving_back`] once it has landed.
    pub(super) fn move_back(&self, step: &Step, new: &Item, dir: &Dir, name: Name<'_>) -> Option<Result<()>> {
        let source = kept_whole(step, new).filter(|_| self.is_tight)?;
        let (kept, stat) = source.pin().ok()?;
        let fits = stat.blocks * 512 + OVERHEAD <= free_bytes(dir.object());
        if fits || stat.size != new.stat.size || stat.nlink != 1 {
            return None;
        }
        Writer::in_dir(dir).link(name, &kept).ok()?;
        let finish = |file: Object| {
            new.give_access(&file, new.stat.mode & 0o1777, self.plan.policy.can_chown)?;
            Writer::on(&file).set_times(&NOW)
        };
        Some(dir.pin(name).and_then(finish))
    }

    /// A file that the root and the history share would be spoilt there by the next write.
    pub(super) fn finish_moving_back(&self, task: &Task<'_>, new: &Item) -> Result<()> {
        let Some(source) = kept_whole(task.step, new).filter(|_| self.is_tight) else {
            return Ok(());
        };
        let landed = self.root.dir().inspect(task.path)?.1;
        let (dir, name) = source.dir.descend_to_parent(&source.path)?;
        if dir.find(name)?.is_some_and(|kept| kept.identity == landed.identity) {
            Writer::in_dir(&dir).unlink(name)?;
        }
        Ok(())
    }
}

/// The file in the history that is all that `new` needs.
pub(super) fn kept_whole<'a>(step: &'a Step, new: &Item) -> Option<&'a Source> {
    let origin = step.origin()?;
    let is_whole = new.stat.is_regular() && new.made.is_none() && origin.patch.is_none() && origin.survivor.is_none();
    (step.source.as_ref()).filter(|source| is_whole && matches!(source.proof, Proof::Private))
}
