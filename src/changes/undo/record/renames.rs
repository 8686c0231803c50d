//! Records a rename.
//!
//! Nothing that happens in a skipped place is recorded. So what moves into one counts as removed, and is kept. What moves
//! out of one counts as new.

use rustix::fs::RenameFlags;
use rustix::io::{Errno, Result};

use super::content::Stake;
use super::keeper::{Recording, UndoKeeper};
use super::log::{ObjectKey, SeenObject, UndoStep};
use crate::contain::door::{Act, Object, Visit, walk};
use crate::rules::guard::kind_of;
use crate::sys::backing::{Kind, Stat};
use crate::sys::path::RelPath;

type Looked = (Object, Stat);

impl UndoKeeper {
    pub(super) fn rename(
        &self,
        recording: &mut Recording,
        [from, to]: [RelPath; 2],
        flags: RenameFlags,
        act: Act<'_>,
    ) -> Result<()> {
        let (moved, mut replaced) = (self.look(&from)?.ok_or(Errno::NOENT)?, self.look(&to)?);
        // Between two names of one file, a rename does nothing. And the second kind fails, so nothing need be copied.
        let is_idle = |other: &Looked| other.1.identity == moved.1.identity || flags.contains(RenameFlags::NOREPLACE);
        if replaced.as_ref().is_some_and(is_idle) {
            return act();
        }
        let other = replaced.take_if(|_| flags.contains(RenameFlags::EXCHANGE));
        let replaced = replaced.filter(|(_, stat)| !self.skip.has(&to, stat.kind()));
        let mut legs = vec![(&from, &to, &moved)];
        legs.extend(other.as_ref().map(|other| (&to, &from, other)));
        let mut is_plain = true;
        for (old, new, (_, stat)) in &legs {
            is_plain &= self
                .stays_recorded(old, new, stat.kind())
                .map_err(|errno| self.refuse(old, errno))?;
        }

        let mut leaving = Vec::new();
        let record = |recording: &mut Recording| {
            if let Some((object, stat)) = &replaced {
                self.record_removal(recording, &to, object, stat, Stake::Name)?;
            }
            if is_plain {
                let (moved, other) = (SeenObject::of(&moved.1), other.as_ref().map(|it| SeenObject::of(&it.1)));
                return recording.run.append(&UndoStep::Rename {
                    from: from.clone(),
                    to: to.clone(),
                    moved,
                    other,
                });
            }
            for (old, _, (_, stat)) in &legs {
                // In reverse order, a directory comes after all that it holds.
                for path in self.recorded_at(old, stat.kind())?.iter().rev() {
                    let Some((object, stat)) = self.look(path)? else {
                        continue;
                    };
                    self.record_removal(recording, path, &object, &stat, Stake::Content)?;
                    leaving.push(ObjectKey::of(&stat));
                }
            }
            Ok(())
        };
        self.carry_out(recording, &from, record, act)?;

        replaced.inspect(|(object, stat)| self.note_removed(recording, object, stat));
        for key in &leaving {
            recording.known.remove(key);
        }
        for (_, new, (object, before)) in legs {
            if is_plain {
                self.note_moved(recording, new, object, before);
                continue;
            }
            // What is missed here counts as the host's, which loses nothing.
            for path in self.recorded_at(new, before.kind()).unwrap_or_default() {
                if let Ok(Some((_, stat))) = self.look(&path) {
                    self.note_added(recording, &path, &stat);
                }
            }
        }
        Ok(())
    }

    /// A rename gives a file a new change time, which must neither pass for the host's edit nor cover one up.
    fn note_moved(&self, recording: &mut Recording, path: &RelPath, object: &Object, before: &Stat) {
        if before.kind() != Kind::Dir {
            recording.forget_if_edited(before);
            if let Ok(now) = object.stat() {
                self.note_left(recording, &now, Some(path));
            }
        }
    }

    /// Whether a move from `old` to `new` changes for nothing whether it is skipped, and the top is not.
    fn stays_recorded(&self, old: &RelPath, new: &RelPath, kind: Kind) -> Result<bool> {
        let mut stays = !self.skip.has(old, kind) && !self.skip.has(new, kind);
        if stays && kind == Kind::Dir && self.skip.may_differ_beneath(old, new) {
            self.each_beneath(old, |below, kind| {
                stays &= self.skip.has(&old.concat(below), kind) == self.skip.has(&new.concat(below), kind);
            })?;
        }
        Ok(stays)
    }

    /// `top` and the paths beneath it, as far as they are not skipped. Parents come first.
    fn recorded_at(&self, top: &RelPath, kind: Kind) -> Result<Vec<RelPath>> {
        let mut paths = Vec::from_iter((!self.skip.has(top, kind)).then(|| top.clone()));
        if kind == Kind::Dir && !paths.is_empty() {
            self.each_beneath(top, |below, kind| {
                paths.extend(Some(top.concat(below)).filter(|path| !self.skip.has(path, kind)))
            })?;
        }
        Ok(paths)
    }

    fn each_beneath(&self, top: &RelPath, mut visit: impl FnMut(&RelPath, Kind)) -> Result<()> {
        walk(&self.root.dir().descend(top)?, |found| match found {
            Visit::Failed { errno, .. } => Err(errno),
            Visit::Entry {
                path, name, file_type, ..
            } => {
                visit(&path.join(name), kind_of(file_type));
                Ok(())
            }
        })
    }
}
