//! Writes the steps of one change, and notes which objects need not be kept again before the next checkpoint.

use parking_lot::MutexGuard;
use rustix::io::Result;

use super::content::{AtRisk, StagedCopy};
use super::keeper::UndoKeeper;
use super::left::LeftNote;
use super::links::LinkedFile;
use super::log::{KeptState, ObjectKey, SeenObject, UndoStep};
use super::room::Room;
use super::run::RunWriter;
use super::tracked::{Stretch, Tracked};
use super::whole_stretch::WholeStretch;
use super::write::SeenFile;
use crate::contain::door::{Act, Object};
use crate::sys::backing::{Kind, Stat};
use crate::sys::path::RelPath;

pub(super) struct Recording {
    pub run: RunWriter,
    /// What has been kept for the change that is under way. It counts only once that change has succeeded.
    pending: Vec<(ObjectKey, AtRisk, Option<LinkedFile>)>,
    notes: u64,
    checkpoints: usize,
}

/// The lock on a run's log. It is held from writing a step to the end of its system call, so that the log has the changes
/// in the order in which they happened.
pub(super) struct Recorder<'a> {
    pub keeper: &'a UndoKeeper,
    pub recording: MutexGuard<'a, Recording>,
}

impl Recording {
    pub fn new(run: RunWriter) -> Self {
        Self {
            run,
            pending: Vec::new(),
            notes: 0,
            checkpoints: 0,
        }
    }
}

impl Recorder<'_> {
    /// Logs a checkpoint, and returns its id.
    pub fn checkpoint(&mut self, name: Option<String>) -> Result<String> {
        self.log(&UndoStep::Checkpoint { name })?;
        self.end_stretches();
        self.recording.checkpoints += 1;
        Ok(format!("{}.{}", self.recording.run.number, self.recording.checkpoints))
    }

    /// The next change to any object has to keep it again.
    pub fn end_stretches(&mut self) {
        for (key, tracked) in self.keeper.tracked.remove_all() {
            let mut tracked = tracked.lock();
            self.store_image(&mut tracked, key);
            *tracked = Tracked::default();
        }
    }

    /// Has `record` log the steps, and then makes the change at `path`. If either fails, no trace is left.
    pub fn record_then_act(
        &mut self,
        path: &RelPath,
        record: impl FnOnce(&mut Self) -> Result<()>,
        act: Act<'_>,
    ) -> Result<()> {
        let start = self.recording.run.position();
        let outcome = match record(self) {
            Ok(()) => act(),
            Err(errno) => Err(self.keeper.refuse(path, errno)),
        };
        let pending = std::mem::take(&mut self.recording.pending);
        if outcome.is_err() {
            self.recording.run.go_back(start);
            return outcome;
        }
        for (key, at_risk, linked) in pending {
            let tracked = self.keeper.tracked.get_or_add(key);
            let mut tracked = tracked.lock();
            tracked.has_attributes = true;
            tracked.is_paused = true;
            if at_risk != AtRisk::Attributes {
                (tracked.stretch, tracked.note) = (Stretch::Unlinked, None);
            }
            drop(tracked);
            if let Some(linked) = linked {
                self.recording.run.make_private(linked);
            }
        }
        Ok(())
    }

    pub fn log(&mut self, step: &UndoStep) -> Result<()> {
        self.recording.run.append(step)
    }

    pub fn log_removal(&mut self, path: &RelPath, object: &Object, stat: &Stat, at_risk: AtRisk) -> Result<()> {
        let step = UndoStep::Remove {
            path: path.clone(),
            before: SeenObject::of(stat),
            state: self.keep(object, stat, at_risk, path)?,
        };
        self.log(&step)
    }

    /// What is at `path` now. It is not written until this recorder is dropped.
    pub fn find(&self, path: &RelPath) -> Result<Option<(Object, Stat)>> {
        let Some((object, stat)) = self.keeper.find(path)? else {
            return Ok(None);
        };
        let stat = self.pause_writes(&object, stat)?;
        Ok(Some((object, stat)))
    }

    /// Waits for a write to `object` that is under way, holds up the next, and brings `stat` up to date. The kernel writes
    /// mapped pages back at any time, and their new times would look like the host's edit.
    pub fn pause_writes(&self, object: &Object, stat: Stat) -> Result<Stat> {
        match self.keeper.tracked.get(ObjectKey::of(&stat)) {
            Some(tracked) if stat.is_regular() => {
                tracked.lock().is_paused = true;
                object.stat()
            }
            _ => Ok(stat),
        }
    }

    /// Keeps what is `at_risk` of `object`, which is at `path`. `None` if that was kept before, and nobody else has changed
    /// it since.
    pub fn keep(&mut self, object: &Object, stat: &Stat, at_risk: AtRisk, path: &RelPath) -> Result<Option<KeptState>> {
        let key = ObjectKey::of(stat);
        if let Some(tracked) = self.keeper.tracked.get(key) {
            let mut tracked = tracked.lock();
            let loses_content = at_risk != AtRisk::Attributes;
            let is_edited = match &tracked.stretch {
                _ if tracked.differs_from(stat) => true,
                Stretch::Whole(whole) if loses_content => whole.is_edited(&SeenFile::new(object, *stat)),
                _ => false,
            };
            if is_edited {
                self.note_edit_by_another(&mut tracked, key);
            } else if tracked.has_attributes && (tracked.has_content() || !loses_content) {
                return Ok(None);
            }
        }
        let (state, linked) = self.keep_anew(object, stat, at_risk, Room::for_copy_at(path), None)?;
        self.recording.pending.push((key, at_risk, linked));
        Ok(Some(state))
    }

    /// The same, whatever was kept before. `staged` is a copy that was made for this.
    pub fn keep_anew(
        &mut self,
        object: &Object,
        stat: &Stat,
        at_risk: AtRisk,
        room: Room,
        staged: Option<StagedCopy>,
    ) -> Result<(KeptState, Option<LinkedFile>)> {
        let wanted = if self.keeper.keeps_content {
            at_risk
        } else {
            AtRisk::Attributes
        };
        let object = self.keeper.duplicate(object)?;
        self.recording.run.keep(object, stat, wanted, room, staged)
    }

    /// Whether rootbound itself is still filling the file. Its changes then need no step.
    pub fn is_being_filled(&self, key: ObjectKey) -> bool {
        let tracked = self.keeper.tracked.get(key);
        tracked.is_some_and(|tracked| matches!(tracked.lock().stretch, Stretch::Filling))
    }

    /// The next change to the object has to keep it again.
    pub fn forget(&mut self, key: ObjectKey) {
        if let Some(tracked) = self.keeper.tracked.remove(key) {
            let mut tracked = tracked.lock();
            self.store_image(&mut tracked, key);
            *tracked = Tracked::default();
        }
    }

    /// If the host has edited the object since the run left it, the run's next change would destroy that edit.
    pub fn forget_if_edited(&mut self, stat: &Stat) {
        let key = ObjectKey::of(stat);
        let tracked = self.keeper.tracked.get(key);
        if tracked.is_some_and(|tracked| tracked.lock().differs_from(stat)) {
            self.forget(key);
        }
    }

    /// Ends the stretch. What was kept for it does not have that edit.
    pub fn note_edit_by_another(&mut self, tracked: &mut Tracked, key: ObjectKey) {
        self.store_image(tracked, key);
        *tracked = Tracked {
            edits_by_others: tracked.edits_by_others.saturating_add(1),
            ..Tracked::default()
        };
    }

    /// Stores what the run has written to the file, if that is only in memory so far.
    fn store_image(&mut self, tracked: &mut Tracked, key: ObjectKey) {
        let packs = &self.keeper.packs;
        if let Some(image) = tracked.take_image(&mut self.recording.run, packs) {
            image.store(&packs.after);
            let _ = tracked.write_note(packs, key, None);
        }
    }

    pub fn note_added(&mut self, path: &RelPath, stat: &Stat) {
        self.note_made(path, stat, Stretch::Whole(WholeStretch::new(path)));
    }

    /// The same, for an object that begins with `stretch`.
    pub fn note_made(&mut self, path: &RelPath, stat: &Stat, stretch: Stretch) {
        let after = SeenObject::of(stat);
        let read_link = || self.keeper.find(path).ok()??.0.read_link().ok();
        let link = if stat.kind() == Kind::Link { read_link() } else { None };
        let path = path.clone();
        let _ = self.recording.run.add_note(&UndoStep::Added { path, after, link });
        // A new hard link is no new file.
        if after.has_other_names() {
            return;
        }
        // It did not exist at the checkpoint, so no change to it loses anything.
        let tracked = self.keeper.tracked.get_or_add(after.key());
        let mut tracked = tracked.lock();
        *tracked = Tracked {
            has_attributes: true,
            stretch,
            ..Tracked::default()
        };
        if stat.kind() == Kind::File && !matches!(tracked.stretch, Stretch::Filling) {
            self.log_left(&mut tracked, after);
            self.store_image(&mut tracked, after.key());
        }
    }

    /// `object` has lost a name. `before` is from before that.
    pub fn note_removed(&mut self, object: &Object, before: &Stat) {
        if SeenObject::of(before).has_other_names()
            && let Ok(now) = object.stat()
        {
            self.note_left(&now);
        } else {
            self.forget(ObjectKey::of(before));
        }
    }

    /// Notes how a change to its names or attributes has left an object, so that `undo` can tell whether the host edits it
    /// later.
    pub fn note_left(&mut self, stat: &Stat) {
        let after = SeenObject::of(stat);
        let tracked = self.keeper.tracked.get(after.key()).unwrap_or_default();
        let mut tracked = tracked.lock();
        match tracked.stretch {
            // Its close will do this.
            Stretch::Filling => return,
            // Its one note cannot also say what it was left as after this later step.
            Stretch::Ranges(_) => tracked.stretch = Stretch::None,
            _ => {}
        }
        self.log_left(&mut tracked, after);
    }

    /// Logs that the object is left as `after`. Without that step a reader is only more careful.
    pub fn log_left(&mut self, tracked: &mut Tracked, after: SeenObject) {
        if matches!(tracked.stretch, Stretch::Whole(_)) && after.version.file_type().is_file() {
            let earlier = tracked.note.zip(tracked.left);
            let note = self.new_note();
            let _ = self.log_left_in_note(tracked, after, note);
            if let Some((number, left)) = earlier {
                self.retire_note(number, SeenObject { version: left, ..after });
            }
            return;
        }
        tracked.left = Some(after.version).filter(|_| !matches!(tracked.stretch, Stretch::Filling));
        tracked.note = None;
        let _ = self.log(&UndoStep::left(after, None));
    }

    /// Takes the digest out of a note that a later one has followed. Further writes will not update it, so a reader must not
    /// take it for what the stretch has left.
    fn retire_note(&self, number: u64, after: SeenObject) {
        let note = LeftNote {
            after,
            is_under_way: false,
            is_of_ranges: false,
            digest: None,
            packed_at: None,
        };
        let _ = (self.keeper.packs.left.file()).and_then(|file| note.write(file, number));
    }

    pub fn new_note(&mut self) -> u64 {
        self.recording.notes += 1;
        self.recording.notes - 1
    }

    /// The same, so that further writes need only update the `note`.
    pub fn log_left_in_note(&mut self, tracked: &mut Tracked, after: SeenObject, note: u64) -> Result<()> {
        tracked.left = Some(after.version);
        tracked.note = Some(note);
        let packs = &self.keeper.packs;
        self.recording
            .run
            .with_reserve(|| tracked.write_note(packs, after.key(), None))?;
        self.log(&UndoStep::left(after, Some(note)))
    }
}
