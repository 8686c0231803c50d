//! The gate as the door's guard. It asks the rules, and then keeps every write off the host's checked files and locks.

use std::sync::atomic::Ordering;

use rustix::io::Errno;

use super::stand_ins::{Memory, Snapshot};
use super::{Gate, refs};
use crate::contain::door::{Access, Action, Approval, Found, Guard, New, Object};
use crate::refusals::{Error, Reason, Result};
use crate::rules::{GitFile, GitRole};
use crate::sys::backing::{Caller, Kind};
use crate::sys::path::RelPath;

pub(super) const OTHERS_LOCK: &str =
    "it is the lock of a git outside this mount, which would take its content unchecked";
pub(super) const NOT_A_FILE: &str = "git expects a regular file under this name";
const MISSPELLED: &str = "it is one of git's own files, spelled in another case";

impl Guard for Gate {
    fn inner(&self) -> Option<&dyn Guard> {
        Some(&*self.inner_guard)
    }

    fn check(&self, access: &Access, caller: Caller, action: &Action<'_>) -> Result<Approval> {
        if matches!(action, Action::Remove(at, _) if self.is_packed_in_vain(&at.path())) {
            return Ok(Approval::NameOnly);
        }
        let approval = self.inner_guard.check(access, caller, action)?;
        if let Action::Add(at, _, kind, _) = action
            && !self.checks.files_with_bit.lock().is_empty()
        {
            self.checks.check_way(&at.path(), *kind, None)?;
        }
        match (action, &approval) {
            (Action::Change(found, None), Approval::Full) => return self.divert(access, found),
            (Action::Show(dir, name, Kind::File, _), Approval::Full) if self.is_fleeting(&dir.path.join(*name)) => {
                return Ok(Approval::Fleeting);
            }
            (Action::Add(at, new, Kind::File, source), Approval::Full | Approval::Fleeting) => {
                let path = at.path();
                self.check_spelling(&path)?;
                // A hard link to the host's file would let a caller write to that. After `ESTALE` the kernel looks the
                // source up again, and asks to link the stand-in.
                if let Some(source) = source
                    && !self.is_stand_in(source.stat.identity)
                    && matches!(self.divert(access, source)?, Approval::StandIn(_))
                {
                    return Err(Error::STALE);
                }
                if self.git_file(&path).is_some() {
                    return match new {
                        New::Node(_) => Err(Reason::GitFile(NOT_A_FILE.into()).at(path).into()),
                        _ => Ok(Approval::Fleeting),
                    };
                }
            }
            (Action::Remove(at, _), _) => self.check_spelling(&at.path())?,
            (Action::Rename(renaming), _) => {
                self.check_spelling(&renaming.from.path())?;
                self.check_spelling(&renaming.to.path())?;
                for (from, to, moved) in renaming.legs() {
                    self.checks.check_way(&to.path(), moved.kind(), Some(&from.path()))?;
                }
            }
            _ => {}
        }
        Ok(approval)
    }
}

impl Gate {
    /// A stand-in comes and goes without an inotify event, so the kernel must not remember its name.
    fn is_fleeting(&self, path: &RelPath) -> bool {
        self.git_file(path).is_some() && self.stand_ins.has(path)
    }

    /// Whether `path` is the file of a replacement ref that a caller has packed. The host's `packed-refs` did not get that
    /// line. So when `git pack-refs` goes on to remove the file, that must succeed and do nothing.
    fn is_packed_in_vain(&self, path: &RelPath) -> bool {
        let is_so = || {
            let named = refs::mentions_replacement(path.bytes()).then_some(path)?;
            let file = self.checks.guard.git_file(named).filter(|it| it.role == GitRole::Ref)?;
            let packed = self.git_file(&file.git_dir.with("packed-refs"))?;
            let (on_host, stat) = self.on_host(&packed.path).ok()??;
            let memory = self.known(&packed, &stat).ok()??.memory.clone()?;
            let has_it = |it: &Object| Some(refs::packs_replacement(&Snapshot::of(it).ok()?.content, &file.name));
            Some(has_it(&memory.object)? && !has_it(&on_host)?)
        };
        is_so() == Some(true)
    }

    fn check_spelling(&self, path: &RelPath) -> Result<()> {
        if self.checks.guard.is_git_file_misspelled(path) {
            return Err(Reason::GitFile(MISSPELLED.into()).at(path.clone()).into());
        }
        Ok(())
    }

    /// Says where a write to `found` goes. A request does not say which name was used, so all that are known count.
    fn divert(&self, access: &Access, found: &Found) -> Result<Approval> {
        let will_write = |memory: &Memory| memory.is_being_written.store(true, Ordering::Relaxed);
        if self.is_stand_in(found.stat.identity) {
            let stand_in = self.stand_ins.with_identity(found.stat.identity);
            stand_in.iter().flat_map(|it| &it.memory).for_each(|it| will_write(it));
            return Ok(Approval::Full);
        }
        // What has no name is nobody's on the host.
        if found.stat.nlink == 0 {
            return Ok(Approval::Full);
        }
        for path in self.checks.guard.paths_that_may_be_held(access, found.id).0 {
            self.check_spelling(&path)?;
            if let Some(file) = self.git_file(&path) {
                return self.copy_up(&file, found);
            }
        }
        Ok(Approval::Full)
    }

    fn copy_up(&self, file: &GitFile, found: &Found) -> Result<Approval> {
        let Some((_, host)) = self
            .on_host(&file.path)?
            .filter(|it| it.1.identity == found.stat.identity)
        else {
            return Err(Error::STALE);
        };
        let stand_in = match self.known(file, &host)? {
            Some(known) if known.memory.is_some() => known,
            _ if file.role == GitRole::Draft => {
                return Err(Reason::GitFile(OTHERS_LOCK.into()).at(file.path.clone()).into());
            }
            _ => self.stand_in_for(file, true)?,
        };
        let memory = stand_in.memory.as_ref().ok_or(Errno::STALE)?;
        Ok(Approval::StandIn(memory.object.pin_again()?))
    }
}
