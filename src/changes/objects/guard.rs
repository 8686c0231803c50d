//! What may be written, linked and moved beneath `objects`.
//!
//! A checked file must never have a name under which it can be written. So none is linked or moved out of `objects`, and
//! no other file is linked in. The answer is `EXDEV`, after which git renames, and `mv` and `git clone` copy.

use rustix::io::Errno;
use rustix::time::{ClockId, clock_gettime};

use super::{ObjectGate, refuse};
use crate::changes::has_writers;
use crate::contain::door::{Access, Action, Approval, Found, Guard, Named, New, Renaming, walk};
use crate::git::ObjectRole;
use crate::refusals::{Error, Reason, Result};
use crate::rules::ObjectFile;
use crate::sys::backing::{Caller, Kind, Stat};
use crate::sys::path::RelPath;

const UNCHANGING: &str = "git never changes an object or a pack, and would not notice if its content were another";
const OTHERS_DRAFT: &str = "it is a temporary file of a git outside this mount, which would take its content unchecked";
const NOT_A_FILE: &str = "git expects a regular file under this name";

/// For this many seconds after its last change, the host's git may be about to give a draft its final name.
const DRAFT_IN_USE: i64 = 60;

impl Guard for ObjectGate {
    fn inner(&self) -> Option<&dyn Guard> {
        Some(&*self.gate)
    }

    fn check(&self, access: &Access, caller: Caller, action: &Action<'_>) -> Result<Approval> {
        let approval = self.gate.check(access, caller, action)?;
        let is_full = matches!(approval, Approval::Full);
        match *action {
            // A withheld file goes without an inotify event, so the kernel must not remember its name.
            Action::Show(dir, name, ..)
                if is_full && self.withheld.may_have_any() && self.withheld.at(&dir.path.join(name)).is_some() =>
            {
                return Ok(Approval::Fleeting);
            }
            Action::Change(found, None) if is_full => self.check_write(access, found)?,
            Action::Add(at, _, Kind::File, Some(source)) => self.check_link(access, at, source)?,
            Action::Add(at, new, Kind::File, None) => match (self.object_file(&at.path()), new) {
                (Some(file), New::Node(_)) => return Err(refuse(&file.path, NOT_A_FILE)),
                (Some(file), _) if file.role != ObjectRole::Draft && is_full => return Ok(Approval::Fleeting),
                _ => {}
            },
            Action::Remove(at, removed) if removed.is_regular() => self.spare_draft(&at.path(), removed)?,
            Action::Rename(renaming) => self.check_rename(renaming)?,
            _ => {}
        }
        Ok(approval)
    }
}

impl ObjectGate {
    /// A request does not say which name of a file was used, so all that are known count.
    fn object_files_of(&self, access: &Access, found: &Found) -> impl Iterator<Item = ObjectFile> {
        let (paths, _) = self.rules.paths_that_may_be_held(access, found.id);
        paths.into_iter().filter_map(|path| self.object_file(&path))
    }

    fn check_write(&self, access: &Access, found: &Found) -> Result<()> {
        // What has no name is nobody's on the host. A withheld file has none.
        if found.stat.nlink == 0 {
            return Ok(());
        }
        for file in self.object_files_of(access, found) {
            match file.role {
                ObjectRole::Draft if self.is_own_draft(&found.stat) => {}
                ObjectRole::Draft => return Err(refuse(&file.path, OTHERS_DRAFT)),
                _ => return Err(refuse(&file.path, UNCHANGING)),
            }
        }
        Ok(())
    }

    /// A local clone links each file under the name that it has.
    fn check_link(&self, access: &Access, at: &Named<'_>, source: &Found) -> Result<()> {
        let old = self.object_files_of(access, source).next();
        match (old, self.object_file(&at.path())) {
            (None, None) => Ok(()),
            (Some(old), Some(new)) if source.stat.nlink > 0 && self.may_take_as_it_is(&old, &new) => Ok(()),
            _ => Err(Errno::XDEV.into()),
        }
    }

    /// The host's git would give its final name to whatever a caller has put in the place of its draft.
    fn spare_draft(&self, path: &RelPath, file: &Stat) -> Result<()> {
        let is_draft = self.object_file(path).is_some_and(|it| it.role == ObjectRole::Draft);
        if !is_draft || self.is_own_draft(file) {
            return Ok(());
        }
        let is_recent = clock_gettime(ClockId::Realtime).tv_sec - file.ctime.tv_sec < DRAFT_IN_USE;
        match self.on_host(path)? {
            Some((draft, _)) if is_recent || has_writers(&draft) == Ok(true) => Err(refuse(path, OTHERS_DRAFT)),
            _ => Ok(()),
        }
    }

    fn check_rename(&self, renaming: &Renaming<'_>) -> Result<()> {
        for (from, to, moved) in renaming.legs() {
            let [from, to] = [from, to].map(Named::path);
            if moved.kind() == Kind::Dir {
                self.check_carried(&from, &to)?;
                continue;
            }
            let [old, new] = [&from, &to].map(|path| self.object_file(path).map(|file| file.role));
            if old.is_none() && new.is_none() {
                continue;
            }
            self.spare_draft(&from, moved)?;
            if let Some(other) = &renaming.other {
                self.spare_draft(&to, &other.stat)?;
            }
            let is_own_draft = old == Some(ObjectRole::Draft) && self.is_own_draft(moved);
            match new {
                _ if !moved.is_regular() => return Err(refuse(&to, NOT_A_FILE)),
                None | Some(ObjectRole::Draft) if !is_own_draft => return Err(Errno::XDEV.into()),
                _ if renaming.is_exchange => return Err(Errno::XDEV.into()),
                _ => {}
            }
        }
        Ok(())
    }

    /// Such files move with a directory only if all of `objects` does, and stays a git directory's.
    fn check_carried(&self, from: &RelPath, to: &RelPath) -> Result<()> {
        let rules = self.rules.rules();
        if !rules.may_hold(from) && !rules.may_hold(to) {
            return Ok(());
        }
        // Holding may show files that the host has not got, and would let them land with the move.
        walk(&self.shown_dir(from)?, |visit| {
            let found = visit.entry(|_, errno| Reason::Unscannable(errno).at(from.clone()))?;
            if Kind::of(found.file_type) != Kind::File {
                return Ok(());
            }
            match [from, to].map(|top| self.object_file(&top.concat(&found.path))) {
                [None, None] => Ok(()),
                [Some(old), Some(new)] if old.role == new.role && old.store.starts_with(from) => match old.role {
                    ObjectRole::Draft => self.spare_draft(&old.path, &found.dir.stat(found.name)?),
                    _ => Ok(()),
                },
                _ => Err(Error::from(Errno::XDEV)),
            }
        })
    }

    fn shown_dir(&self, path: &RelPath) -> rustix::io::Result<crate::contain::door::Dir> {
        self.root.viewed_through(self.gate.clone()).dir().descend(path)
    }
}
