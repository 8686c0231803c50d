//! Records a rename.
//!
//! Nothing that happens in a skipped place is recorded. So what moves into one counts as removed, and is kept. What moves
//! out of one counts as new if the run has made it, and is otherwise recorded as if git tracked it.

use rustix::fs::RenameFlags;
use rustix::io::{Errno, Result};

use super::content::AtRisk;
use super::keeper::UndoKeeper;
use super::log::{ObjectKey, SeenObject, UndoStep};
use super::recorder::Recorder;
use crate::contain::door::{Act, Object, walk};
use crate::sys::backing::{Kind, Stat};
use crate::sys::path::RelPath;

/// An object that goes from one path to another. A rename has one such move, and an exchange has two.
struct Move<'a> {
    from: &'a RelPath,
    to: &'a RelPath,
    object: Object,
    stat: Stat,
}

impl UndoKeeper {
    pub(super) fn rename(&self, from: &RelPath, to: &RelPath, flags: RenameFlags, act: Act<'_>) -> Result<()> {
        self.skip.before_change(from);
        self.skip.before_change(to);
        if self.skip.has(from, Kind::File) && self.skip.has(to, Kind::File) {
            return self.skip.pass(to, act);
        }
        self.log_rename(from, to, flags, act)?;
        if to.is_named("index") {
            self.log_newly_tracked(Some(to));
        }
        Ok(())
    }

    fn log_rename(&self, from: &RelPath, to: &RelPath, flags: RenameFlags, act: Act<'_>) -> Result<()> {
        let mut recorder = self.recorder();
        let (object, stat) = recorder.find(from)?.ok_or(Errno::NOENT)?;
        let mut moves = vec![Move { from, to, object, stat }];
        let mut replaced = None;
        match recorder.find(to)? {
            // Between two names of one file, `rename` does nothing. With `NOREPLACE` it fails.
            Some((_, other)) if other.identity == stat.identity || flags.contains(RenameFlags::NOREPLACE) => {
                return act();
            }
            Some((object, stat)) if flags.contains(RenameFlags::EXCHANGE) => moves.push(Move {
                from: to,
                to: from,
                object,
                stat,
            }),
            found => replaced = found.filter(|(_, stat)| !self.skip.has(to, stat.kind())),
        }
        let mut stays_recorded = true;
        for one in &moves {
            self.skip.before_move(one.from, one.to, one.stat.kind());
            self.record_what_comes_out(one)
                .map_err(|errno| self.refuse(one.from, errno))?;
            stays_recorded &= self.stays_recorded(one).map_err(|errno| self.refuse(one.from, errno))?;
        }

        let mut removed = Vec::new();
        let record = |recorder: &mut Recorder<'_>| {
            if let Some((object, stat)) = &replaced {
                recorder.log_removal(to, object, stat, AtRisk::Name)?;
            }
            if !stays_recorded {
                removed = self.log_as_removed(recorder, &moves)?;
                return Ok(());
            }
            recorder.log(&UndoStep::Rename {
                from: from.clone(),
                to: to.clone(),
                moved: SeenObject::of(&stat),
                other: moves.get(1).map(|other| SeenObject::of(&other.stat)),
            })
        };
        recorder.record_then_act(from, record, act)?;

        if let Some((object, stat)) = &replaced {
            recorder.note_removed(object, stat);
        }
        if !removed.is_empty() {
            self.skip.note_moved_in(&removed);
        }
        removed.into_iter().for_each(|key| recorder.forget(key));
        for one in &moves {
            if !stays_recorded {
                self.note_as_added(&mut recorder, one);
            } else if one.stat.kind() != Kind::Dir {
                // A rename gives a file a new ctime, which must neither pass for an edit by the host nor cover one up.
                recorder.forget_if_edited(&one.stat);
                if let Ok(now) = one.object.stat() {
                    recorder.note_left(&now);
                }
            }
        }
        Ok(())
    }

    /// Logs the removal of all that the moves take away from their old paths, and returns those objects.
    fn log_as_removed(&self, recorder: &mut Recorder<'_>, moves: &[Move<'_>]) -> Result<Vec<ObjectKey>> {
        let mut removed = Vec::new();
        for one in moves {
            // In reverse order, a directory comes after all that it holds.
            for path in self.recorded_at(one.from, one.stat.kind())?.iter().rev() {
                if let Some((object, stat)) = recorder.find(path)? {
                    recorder.log_removal(path, &object, &stat, AtRisk::RecordedName)?;
                    removed.push(ObjectKey::of(&stat));
                }
            }
        }
        Ok(removed)
    }

    /// What is missed here counts as the host's, so that `undo` asks before it removes that.
    fn note_as_added(&self, recorder: &mut Recorder<'_>, moved: &Move<'_>) {
        for path in [moved.from, moved.to] {
            if self.skip.has(path, moved.stat.kind()) {
                self.skip.note_change(path);
            }
        }
        for path in self.recorded_at(moved.to, moved.stat.kind()).unwrap_or_default() {
            if let Ok(Some((_, stat))) = self.find(&path) {
                recorder.note_added(&path, &stat);
            }
        }
    }

    /// After `mv .venv old`, `undo` must not take the host's files for new ones, and delete them.
    fn record_what_comes_out(&self, Move { from, to, stat, .. }: &Move<'_>) -> Result<()> {
        let look_at = |from: &RelPath, to: &RelPath, kind| {
            if self.skip.has(from, kind) && !self.skip.has(to, kind) {
                self.skip.record_unless_own(from);
            }
        };
        look_at(from, to, stat.kind());
        if stat.kind() == Kind::Dir && !self.skip.has(to, Kind::Dir) && self.skip.may_differ_beneath(from, to) {
            self.each_beneath(from, |below, kind| {
                look_at(&from.concat(below), &to.concat(below), kind)
            })?;
        }
        Ok(())
    }

    /// Whether neither path is skipped, and nothing beneath them is skipped at only one of the two.
    fn stays_recorded(&self, Move { from, to, stat, .. }: &Move<'_>) -> Result<bool> {
        let mut stays = !self.skip.has(from, stat.kind()) && !self.skip.has(to, stat.kind());
        if stays && stat.kind() == Kind::Dir && self.skip.may_differ_beneath(from, to) {
            self.each_beneath(from, |below, kind| {
                stays &= self.skip.has(&from.concat(below), kind) == self.skip.has(&to.concat(below), kind);
            })?;
        }
        Ok(stays)
    }

    /// `top` and the paths beneath it, as far as they are not skipped. Parents come first.
    fn recorded_at(&self, top: &RelPath, kind: Kind) -> Result<Vec<RelPath>> {
        if self.skip.has(top, kind) {
            return Ok(Vec::new());
        }
        let mut paths = vec![top.clone()];
        if kind == Kind::Dir {
            self.each_beneath(top, |below, kind| {
                let path = top.concat(below);
                if !self.skip.has(&path, kind) {
                    paths.push(path);
                }
            })?;
        }
        Ok(paths)
    }

    fn each_beneath(&self, top: &RelPath, mut visit: impl FnMut(&RelPath, Kind)) -> Result<()> {
        walk(&self.root.dir().descend(top)?, |found| {
            let found = found.entry(|_, errno| errno)?;
            visit(&found.path, Kind::of(found.file_type));
            Ok(())
        })
    }
}
