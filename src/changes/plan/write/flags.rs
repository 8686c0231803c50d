//! Makes and removes the flags of new repositories. `plan::clones` says what they are for.

use foldhash::HashSet;
use rustix::fs::FileType;
use rustix::io::{Errno, Result};

use super::{Landing, Task, Written, stopped_at};
use crate::changes::Item;
use crate::changes::plan::clones::{Clones, flagged_git_dir, is_vacant};
use crate::contain::door::Writer;
use crate::sys::path::{NameBuf, RelPath};

impl Landing<'_> {
    /// Gives each new repository its flag before anything else lands in it. Returns the directories that this has made.
    pub(super) fn flag_clones(&mut self, tasks: &[Task<'_>]) -> Written<HashSet<RelPath>> {
        let mut made = HashSet::default();
        let Some(Clones { tops, flag }) = &self.plan.clones else {
            return Ok(made);
        };
        for top in tops {
            let mut path = RelPath::default();
            for name in top.with(".git").names() {
                path.push(name);
                if let Ok(index) = tasks.binary_search_by(|task| task.path.cmp(&path))
                    && tasks[index].new.is_some_and(Item::is_dir)
                    && made.insert(path.clone())
                {
                    self.add(&tasks[index]).map_err(stopped_at(&path))?;
                }
            }
            self.flag(top, flag).map_err(stopped_at(top))?;
        }
        Ok(made)
    }

    /// The place is checked again under the lock, since the host may have filled it after the plan was made.
    fn flag(&self, top: &RelPath, flag: &NameBuf) -> Result<()> {
        let _serial = self.lock()?;
        if flagged_git_dir(self.root, top, flag).is_some() {
            return Ok(());
        }
        if !is_vacant(self.root, top) {
            return Err(Errno::STALE);
        }
        let git_dir = self.root.dir().descend(&top.with(".git"))?;
        Writer::in_dir(&git_dir).make_node(flag.as_name(), FileType::RegularFile, 0o600)?;
        git_dir.sync()
    }

    /// Removes the flags, and gives each `.git` back the times that this changes.
    pub(super) fn unflag_clones(&self) -> Written {
        let Some(Clones { tops, flag }) = &self.plan.clones else {
            return Ok(());
        };
        let unflag = |top| {
            let Some(git_dir) = flagged_git_dir(self.root, top, flag) else {
                return Ok(());
            };
            let before = git_dir.object().stat()?;
            Writer::in_dir(&git_dir).unlink(flag.as_name())?;
            Writer::on(git_dir.object()).copy_times(&before)
        };
        tops.iter().try_for_each(|top| unflag(top).map_err(stopped_at(top)))
    }
}
