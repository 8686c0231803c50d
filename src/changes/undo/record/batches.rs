//! Records the small files that an `undo` replaces in batches. Each gets the steps that the keeper would give it:
//!
//! ```text
//! add                           before the temporary files of the batch are made
//! added, left, remove, rename   before the first of them is renamed
//! left                          after the last
//! ```
//!
//! So after a kill, a whole batch of steps may tell of changes that never happened. Each has names of its own, and a reader
//! looks at each by itself.

use rustix::io::Result;

use super::content::AtRisk;
use super::digest;
use super::git::may_mean_something;
use super::keeper::UndoKeeper;
use super::left::LeftNote;
use super::links::LinkedFile;
use super::log::{SeenObject, UndoStep};
use super::recorder::Recorder;
use super::room::Room;
use super::run::{LogPosition, RunWriter};
use super::whole_stretch::has_spare_disk;
use crate::changes::plan::{BatchLog, Rename, Replaced, Replacement};
use crate::contain::door::Object;
use crate::git::dot_git_above;
use crate::sys::backing::write_at;
use crate::sys::path::RelPath;

impl BatchLog for UndoKeeper {
    fn can_record(&self, path: &RelPath) -> bool {
        self.keeps_content && dot_git_above(path).is_none() && !may_mean_something(path)
    }

    fn before_making(&self, temporaries: &[RelPath]) -> Result<()> {
        let steps = temporaries.iter().map(|path| UndoStep::Add { path: path.clone() });
        append_all(&mut self.recorder().recording.run, steps)
    }

    fn replace(&self, batch: &[Replacement<'_>], old_files: Vec<Object>, rename: Rename<'_>) -> Replaced {
        let mut recorder = self.recorder();
        let start = recorder.recording.run.position();
        let logged = recorder.log_batch(batch, old_files).map_err(|errno| {
            recorder.recording.run.go_back(start);
            (0, self.refuse(batch[0].path, errno))
        })?;
        let run = &mut recorder.recording.run;
        let (mut left, mut linked, mut outcome) = (Vec::new(), Vec::new(), Ok(()));
        for (index, (one, (start, link))) in batch.iter().zip(logged).enumerate() {
            match rename(one) {
                Ok(after) => left.push(UndoStep::left(SeenObject::of(&after), None)),
                Err(errno) => {
                    run.go_back(start);
                    outcome = Err((index, errno));
                    break;
                }
            }
            linked.extend(link);
        }
        // Without these a reader is only more careful.
        let _ = append_all(run, left);
        drop(recorder);
        for link in linked.into_iter().filter(|link| !link.is_only_descriptor()) {
            self.recorder().recording.run.make_private(link);
        }
        outcome
    }
}

impl Recorder<'_> {
    /// Keeps the old files, and logs all up to the renames. Returns where the steps of each file begin, and the link that
    /// keeps it.
    fn log_batch(
        &mut self,
        batch: &[Replacement<'_>],
        old_files: Vec<Object>,
    ) -> Result<Vec<(LogPosition, Option<LinkedFile>)>> {
        let notes = self.write_notes(batch)?;
        let run = &mut self.recording.run;
        let (mut lines, mut logged) = (Vec::new(), Vec::new());
        for ((one, old_file), note) in batch.iter().zip(old_files).zip(notes) {
            let start = run.position().after(&lines);
            let (state, link) = run.keep(old_file, &one.old, AtRisk::Name, Room::Limited, None)?;
            let copy = SeenObject::of(&one.copy);
            let steps = [
                UndoStep::Added {
                    path: one.temporary.clone(),
                    after: copy,
                    link: None,
                },
                UndoStep::left(copy, Some(note)),
                UndoStep::Remove {
                    path: one.path.clone(),
                    before: SeenObject::of(&one.old),
                    state: Some(state),
                },
                UndoStep::Rename {
                    from: one.temporary.clone(),
                    to: one.path.clone(),
                    moved: copy,
                    other: None,
                },
            ];
            for step in &steps {
                lines.extend(run.line_for(step)?);
            }
            logged.push((start, link));
        }
        run.append_lines(&lines)?;
        Ok(logged)
    }

    /// Notes what each copy holds, and stores the texts for later merges if there is room. Returns the numbers of the notes.
    fn write_notes(&mut self, batch: &[Replacement<'_>]) -> Result<Vec<u64>> {
        let numbers = Vec::from_iter(batch.iter().map(|_| self.new_note()));
        let (run, packs) = (&mut self.recording.run, &self.keeper.packs);
        let is_text = |one: &&Replacement<'_>| memchr::memchr(0, &one.content).is_none();
        let texts = Vec::from_iter(batch.iter().filter(is_text).map(|one| &one.content[..])).concat();
        let has_room = has_spare_disk(run) && run.claim(texts.len() as u64, Room::Optional).is_ok();
        let mut place = has_room.then(|| packs.after.allot(texts.len() as u64, 1));
        place.take_if(|at| packs.after.file().and_then(|file| write_at(file, &texts, *at)).is_err());
        let mut notes = Vec::new();
        for one in batch {
            let packed_at = place.filter(|_| is_text(&one));
            place = packed_at.map(|at| at + one.content.len() as u64).or(place);
            notes.push(LeftNote {
                after: SeenObject::of(&one.copy),
                is_under_way: false,
                digest: Some(digest::of_bytes(&one.content, 0)),
                is_of_ranges: false,
                packed_at,
            });
        }
        run.with_reserve(|| LeftNote::write_all(&notes, packs.left.file()?, numbers[0]))?;
        Ok(numbers)
    }
}

fn append_all(run: &mut RunWriter, steps: impl IntoIterator<Item = UndoStep>) -> Result<()> {
    let lines: Result<Vec<_>> = steps.into_iter().map(|step| run.line_for(&step)).collect();
    run.append_lines(&lines?.concat())
}
