//! The door's holder: what is shown under a name beneath `objects`, and making, removing and renaming one.

use std::sync::Arc;

use rustix::fs::FileType;
use rustix::io::Errno;

use super::withheld::Moment;
use super::{ObjectGate, refuse};
use crate::contain::door::{AfterClose, Holder, Make, Named, Object, Renaming, Writer};
use crate::git::ObjectRole;
use crate::refusals::Result;
use crate::rules::{ObjectFile, Truth};
use crate::sys::backing::{Caller, Identity, Kind, Stat};
use crate::sys::path::{NameBuf, RelPath};

type PlainRename<'a> = &'a dyn Fn() -> rustix::io::Result<bool>;

impl Holder for ObjectGate {
    fn stand_in(&self, path: &RelPath, found: Option<&Stat>) -> rustix::io::Result<Option<(Object, Stat)>> {
        match self.withheld.at(path).filter(|it| it.covers(found)) {
            Some(withheld) => Ok(Some((withheld.content.pin_again()?, withheld.content.stat()?))),
            None => self.gate.stand_in(path, found),
        }
    }

    fn may_replace(&self, path: &RelPath) -> bool {
        self.withheld.at(path).is_some() || self.gate.may_replace(path)
    }

    fn correct(&self, path: &RelPath, names: &mut Vec<(NameBuf, FileType)>) -> rustix::io::Result<()> {
        self.gate.correct(path, names)
    }

    fn add(&self, caller: Caller, at: &Named<'_>, kind: Kind, make: Make<'_>) -> Result<()> {
        self.gate.add(caller, at, kind, make)
    }

    fn create(&self, caller: Caller, at: &Named<'_>, make: Make<'_>) -> Result<Option<Object>> {
        let Some(file) = self.object_file(&at.path()) else {
            return self.gate.create(caller, at, make);
        };
        if file.role == ObjectRole::Draft {
            let dir = at.parent.dir.bare();
            make(&dir, at.name)?;
            self.own_drafts.lock().put(dir.stat(at.name)?.identity, ());
        } else if at.parent.dir.find(at.name)?.is_some() {
            return Err(Errno::EXIST.into());
        } else {
            self.withhold(&file, &at.parent.dir, make)?;
        }
        Ok(None)
    }

    /// The guard lets only a checked file be linked to such a name.
    fn link(&self, caller: Caller, at: &Named<'_>, source: &Object) -> Result<()> {
        match self.object_file(&at.path()) {
            Some(file) if source.stat()?.is_regular() => {
                self.admit(&file, source)?;
                Writer::in_dir(&at.parent.dir).link(at.name, source)?;
                self.land_indexes_of(&file);
                Ok(())
            }
            _ => self.gate.link(caller, at, source),
        }
    }

    fn remove(&self, caller: Caller, at: &Named<'_>, is_dir: bool) -> Result<()> {
        let path = at.path();
        if self.withheld.at(&path).is_none() {
            self.forget_draft(&path);
            self.gate.remove(caller, at, is_dir)?;
        } else if self.on_host(&path)?.is_some() {
            self.gate.remove(caller, at, is_dir)?;
        }
        self.withheld.remove(|it| it.file.path.starts_with(&path));
        Ok(())
    }

    fn rename(&self, caller: Caller, renaming: &Renaming<'_>, plain: PlainRename<'_>) -> Result<bool> {
        let target = self.object_file(&renaming.to.path());
        match target.filter(|_| renaming.moved.is_regular()) {
            Some(target) if target.role != ObjectRole::Draft => self.rename_onto(caller, &target, renaming, plain),
            Some(_) => self.gate.rename(caller, renaming, plain),
            None => {
                let is_copy = self.gate.rename(caller, renaming, plain)?;
                self.own_drafts.lock().pop(&renaming.moved.identity);
                Ok(is_copy)
            }
        }
    }

    fn closed(self: Arc<Self>, path: RelPath, file: Identity) -> Box<dyn AfterClose> {
        self.log_failure(self.catch_up(file, Moment::LastClose));
        self.gate.clone().closed(path, file)
    }
}

impl ObjectGate {
    /// The host's next draft may get the same inode number.
    fn forget_draft(&self, path: &RelPath) {
        if self
            .object_file(path)
            .is_some_and(|file| file.role == ObjectRole::Draft)
            && let Ok(Some((_, draft))) = self.on_host(path)
        {
            self.own_drafts.lock().pop(&draft.identity);
        }
    }

    /// Renames any regular file onto `target`. Returns whether the new name holds a copy. No other request of this mount
    /// runs meanwhile, so none is about to open the file.
    fn rename_onto(
        &self,
        caller: Caller,
        target: &ObjectFile,
        renaming: &Renaming<'_>,
        plain: PlainRename<'_>,
    ) -> Result<bool> {
        let Renaming { from, to, flags, .. } = renaming;
        let (source, stat) = from.parent.dir.inspect(&from.name.into())?;
        let old = self.object_file(&from.path()).filter(|_| stat.nlink > 0);
        let move_it = || {
            self.admit(target, &source)?;
            plain()?;
            self.own_drafts.lock().pop(&stat.identity);
            self.withheld.remove(|it| it.file.path == target.path);
            self.land_indexes_of(target);
            Ok(false)
        };
        if old.as_ref().is_some_and(|old| self.may_take_as_it_is(old, target)) {
            return move_it();
        }
        // Any other file may have further names, or be about to be opened in another mount.
        let is_own_draft = old.is_some_and(|old| old.role == ObjectRole::Draft) && self.is_own_draft(&stat);
        let verdict = self.verdict(target, &source, &stat);
        let truth = match verdict.as_deref() {
            Some(it) if it.truth == Truth::True && is_own_draft && stat.nlink == 1 && it.still_holds() => {
                return move_it();
            }
            Some(it) if it.truth != Truth::True => it.truth,
            verdict => self.land_copy(target, &source, verdict, *flags)?,
        };
        match truth {
            Truth::False(why) => return Err(refuse(&target.path, why)),
            Truth::True => {
                self.withheld.remove(|it| it.file.path == target.path);
                self.land_indexes_of(target);
            }
            Truth::Undecided | Truth::Dispensable => {
                self.withhold_copy(target, &to.parent.dir, &source, truth)?;
                // The host's version may describe what the caller removes next.
                if self.on_host(&target.path)?.is_some() {
                    Writer::in_dir(&to.parent.dir).unlink(to.name)?;
                }
            }
        }
        self.remove(caller, from, false)?;
        Ok(true)
    }
}
