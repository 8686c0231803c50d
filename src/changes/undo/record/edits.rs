//! Records a write to a file.
//!
//! The first write of a stretch logs a step, and keeps a small file whole. The further ones need neither the log nor its
//! lock, unless they overwrite a new range of a large file.

use rustix::io::Result;

use super::content::{AtRisk, StagedCopy};
use super::keeper::UndoKeeper;
use super::kept::SMALL;
use super::log::{ObjectKey, SeenObject, UndoStep};
use super::range_stretch::{self, Doomed, RangeStretch};
use super::recorder::Recorder;
use super::room::Room;
use super::tracked::{Stretch, Tracked};
use super::whole_stretch::WholeStretch;
use super::write::SeenFile;
use crate::contain::door::{Edit, EditAct, Object};
use crate::sys::backing::Version;
use crate::sys::path::RelPath;

/// A small file that the run and another write in turns, such as a log or a database, would be copied at each turn. After
/// this many it is treated as a large one.
const MAX_TURNS: u8 = 16;
/// A copy of more than this is made before the lock of the log is taken.
const QUICK_COPY: u64 = 64 << 10;

impl UndoKeeper {
    pub(super) fn record_edit(
        &self,
        object: &Object,
        key: ObjectKey,
        edit: &Edit<'_>,
        act: EditAct<'_>,
    ) -> Result<usize> {
        let shared = self.tracked.get(key).unwrap_or_default();
        let mut tracked = shared.lock();
        let file = SeenFile::new(object, object.stat()?);
        let goes_on = self.goes_on(&mut tracked, &file, edit);
        if goes_on && !tracked.is_paused && tracked.covers(&file, edit) {
            return self.write(&mut tracked, &file, edit, Vec::new(), act);
        }
        let needs_long_copy = !goes_on && file.stat.size > QUICK_COPY && is_kept_whole(&tracked, &file, edit);
        drop(tracked);

        let Some(path) = self.recorded_path(object, &file.stat)? else {
            return act();
        };
        let path = path.unwrap_or_default();
        let mut staged = None;
        if needs_long_copy && self.keeps_content {
            match self.stage_copy(&file, room_for(edit, &path)) {
                Err(errno) if empties(edit) => return Err(self.refuse(&path, errno)),
                copy => staged = copy.ok(),
            }
        }
        self.write_with_log(object, key, staged, edit, act)
    }

    /// Whether `edit` belongs to the stretch that is under way.
    fn goes_on(&self, tracked: &mut Tracked, file: &SeenFile<'_>, edit: &Edit<'_>) -> bool {
        if tracked.differs_from(&file.stat) {
            return false;
        }
        match &mut tracked.stretch {
            Stretch::None | Stretch::Unlinked => false,
            Stretch::Filling => true,
            Stretch::Whole(whole) if whole.has_image() => !whole.is_edited_in(file, file.overwritten_by(edit)),
            Stretch::Whole(whole) => whole.load(file, &self.images),
            Stretch::Ranges(_) => !empties(edit),
        }
    }

    fn stage_copy(&self, file: &SeenFile<'_>, room: Room) -> Result<StagedCopy> {
        let dir = {
            let run = &mut self.recorder().recording.run;
            // What the limit will refuse is not worth copying.
            let start = run.position();
            run.claim(file.stat.blocks.saturating_mul(512), room)?;
            run.go_back(start);
            run.dir.clone()
        };
        StagedCopy::make(&self.duplicate(file.object)?, &file.stat, dir)
    }

    /// The file may have changed since it was looked at without the lock of the log, so this looks again.
    fn write_with_log(
        &self,
        object: &Object,
        key: ObjectKey,
        staged: Option<StagedCopy>,
        edit: &Edit<'_>,
        act: EditAct<'_>,
    ) -> Result<usize> {
        let mut recorder = self.recorder();
        let shared = self.tracked.get_or_add(key);
        let mut tracked = shared.lock();
        tracked.is_paused = false;
        let file = SeenFile::new(object, object.stat()?);
        let Some(path) = self.recorded_path(object, &file.stat)? else {
            drop(recorder);
            return act();
        };
        let shown = path.clone().unwrap_or_default();
        let refuse = |errno| self.refuse(&shown, errno);

        // The later writes to a small file do not come this way.
        if file.stat.size <= SMALL || !file.overwritten_by(edit).is_empty() {
            let unshared =
                (recorder.recording.run).unshare(&self.duplicate(object)?, &file.stat, room_for(edit, &shown));
            unshared.map_err(refuse)?;
        }
        let start = recorder.recording.run.position();
        let begins = !self.goes_on(&mut tracked, &file, edit);
        let record = || {
            if begins {
                recorder.begin_stretch(&mut tracked, &file, path, staged, edit)?;
            }
            let Stretch::Ranges(ranges) = &tracked.stretch else {
                return Ok(Vec::new());
            };
            let doomed = ranges.doomed_by(&file, edit)?;
            let bytes = range_stretch::bytes_of(&doomed);
            if bytes > 0 && self.keeps_content {
                recorder.recording.run.claim(bytes, room_for(edit, &shown))?;
            }
            Ok(doomed)
        };
        let doomed = record();
        if doomed.is_err() && begins {
            recorder.recording.run.go_back(start);
            *tracked = Tracked::default();
        }
        drop(recorder);
        let mut was_tried = false;
        let written = self.write(&mut tracked, &file, edit, doomed.map_err(refuse)?, &mut || {
            was_tried = true;
            act()
        });
        if was_tried { written } else { written.map_err(refuse) }
    }

    /// Keeps the `doomed` ranges, makes the change, and notes how it leaves the file.
    fn write(
        &self,
        tracked: &mut Tracked,
        file: &SeenFile<'_>,
        edit: &Edit<'_>,
        doomed: Vec<Doomed>,
        act: EditAct<'_>,
    ) -> Result<usize> {
        if matches!(tracked.stretch, Stretch::Filling) {
            return act();
        }
        let key = ObjectKey::of(&file.stat);
        let _ = tracked.write_note(&self.packs, key, Some(file.largest_size(edit)));
        let disturbed = match &mut tracked.stretch {
            Stretch::Whole(whole) => Ok(whole.prepare(file, edit)),
            Stretch::Ranges(ranges) => ranges.prepare(self.keeps_content.then_some(&self.packs), file, edit, doomed),
            Stretch::None | Stretch::Unlinked | Stretch::Filling => Ok(None),
        };
        let count = match disturbed {
            Ok(_) => act(),
            Err(errno) => Err(errno),
        };
        let mut now = file.object.stat()?;
        let outcome = file.outcome(edit, count, &now);
        match (&mut tracked.stretch, disturbed) {
            (Stretch::Whole(whole), Ok(disturbed)) => whole.follow(file, edit, &outcome, disturbed),
            (Stretch::Ranges(ranges), Ok(disturbed)) => ranges.follow(file, edit, &outcome, disturbed),
            _ => {}
        }
        // To read such a file its mode is opened up for a moment, which gives it a new ctime.
        if now.mode & 0o400 == 0 {
            now = file.object.stat()?;
        }
        // If the host has appended at the same moment, the size differs from this one, and that ends the stretch.
        let size = outcome.size;
        tracked.left = Some(Version {
            size,
            ..Version::of(&now)
        });
        let _ = tracked.write_note(&self.packs, key, None);
        count
    }
}

impl Recorder<'_> {
    /// Ends the stretch that was under way, and logs the beginning of the next.
    fn begin_stretch(
        &mut self,
        tracked: &mut Tracked,
        file: &SeenFile<'_>,
        path: Option<RelPath>,
        staged: Option<StagedCopy>,
        edit: &Edit<'_>,
    ) -> Result<()> {
        let keeper = self.keeper;
        let before = SeenObject::of(&file.stat);
        if tracked.differs_from(&file.stat) || matches!(tracked.stretch, Stretch::Whole(_)) {
            self.note_edit_by_another(tracked, before.key());
        }
        tracked.note = None;
        if is_kept_whole(tracked, file, edit) {
            let shown = path.clone().unwrap_or_default();
            let start = self.recording.run.position();
            match self.keep_anew(file.object, &file.stat, AtRisk::Content, room_for(edit, &shown), staged) {
                Ok((state, _)) => {
                    let state = Some(state);
                    self.log(&UndoStep::Change { path, before, state })?;
                    let mut whole = WholeStretch::new(&shown);
                    // What is about to be emptied need not be read.
                    if !empties(edit) {
                        whole.load(file, &keeper.images);
                    }
                    tracked.stretch = Stretch::Whole(whole);
                    tracked.has_attributes = true;
                    self.log_left(tracked, before);
                    return Ok(());
                }
                Err(errno) if empties(edit) => return Err(errno),
                // The ranges may still fit, and an append needs no room at all.
                Err(_) => self.recording.run.go_back(start),
            }
        }
        let note = self.new_note();
        self.log(&UndoStep::Write { path, before, note })?;
        tracked.stretch = Stretch::Ranges(Box::new(RangeStretch::new(note, file.stat.size)));
        self.log_left_in_note(tracked, before, note)
    }
}

/// Whether a stretch that begins with `edit` keeps all that the file holds, and not only ranges.
fn is_kept_whole(tracked: &Tracked, file: &SeenFile<'_>, edit: &Edit<'_>) -> bool {
    empties(edit) || (file.stat.size <= SMALL && tracked.edits_by_others < MAX_TURNS)
}

/// A store to a mapping has long succeeded when its page is written back. Refusing that would lose it in silence.
fn room_for(edit: &Edit<'_>, path: &RelPath) -> Room {
    match edit {
        Edit::WriteBack(..) => Room::Always,
        _ => Room::for_copy_at(path),
    }
}

fn empties(edit: &Edit<'_>) -> bool {
    matches!(edit, Edit::Resize(0))
}
