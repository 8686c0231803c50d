//! Hears of each change to the root before it is made, and decides which steps the run's log gets for it.

use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rustix::io::{Errno, Result};

use super::content::AtRisk;
use super::git::may_hold_history;
use super::log::{ObjectKey, SeenObject, UndoStep};
use super::pack::Packs;
use super::recorder::{Recorder, Recording};
use super::run::RunWriter;
use super::skip::SkipList;
use super::skipping::Skipping;
use super::tracked::{Stretch, TrackedObjects};
use super::whole_stretch::{ImageCount, WholeStretch};
use super::write::SeenFile;
use crate::changes::trees;
use crate::contain::door::{Act, Alteration, Dir, Edit, EditAct, Keeper, Object, Root};
use crate::refusals::Reason;
use crate::refusals::log::RefusalLog;
use crate::sys::backing::{Identity, Kind, Stat};
use crate::sys::failure::{Context, Outcome};
use crate::sys::path::{Name, RelPath};

/// In its methods, `act` is the system call that makes the change.
pub struct UndoKeeper {
    /// The root once more, without a keeper, so that the keeper's own work is not reported to it.
    pub(super) root: Root,
    pub(super) skip: Skipping,
    /// False for an `undo` that is not to be taken back.
    pub(super) keeps_content: bool,
    refusal_log: OnceLock<Arc<RefusalLog>>,
    recording: Mutex<Recording>,
    pub(super) tracked: TrackedObjects,
    pub(super) packs: Packs,
    pub(super) images: ImageCount,
}

impl UndoKeeper {
    /// From now on, every change that is made through `root` is recorded in `run`. Call this before any thread starts.
    pub fn attach(
        root: &Root,
        cross_mounts: bool,
        run: RunWriter,
        skip: &[String],
        keeps_content: bool,
    ) -> Outcome<&'static Self> {
        let again = root.dir().object().as_fd().try_clone_to_owned();
        let unrecorded = Root::from_fd(again.or_failed("cannot open the root")?, cross_mounts)?;
        let skip = SkipList::new(skip).or_bad_input("cannot use --undo-skip")?;
        let keeper = Box::leak(Box::new(Self {
            skip: Skipping::new(skip, &unrecorded, &run),
            root: unrecorded,
            keeps_content,
            refusal_log: OnceLock::new(),
            tracked: TrackedObjects::default(),
            packs: Packs::new(&run.dir),
            images: ImageCount::default(),
            recording: Mutex::new(Recording::new(run)),
        }));
        root.dir().object().report_to(keeper);
        Ok(keeper)
    }

    pub fn log_refusals_in(&self, refusal_log: Arc<RefusalLog>) {
        self.refusal_log.get_or_init(|| refusal_log);
    }

    /// The directory with the runs of this root.
    pub fn store_dir(&self) -> Dir {
        self.recording.lock().run.store.dir().clone()
    }

    /// The one directory outside the root and the history in which it reads.
    pub fn outer_git_dir(&self) -> Option<Dir> {
        self.skip.outer_git_dir()
    }

    /// Marks this moment, and returns its id.
    pub fn checkpoint(&self, name: Option<String>) -> Result<String> {
        self.log_newly_tracked(None);
        self.recorder().checkpoint(name)
    }

    /// Notes that an `undo` has done all that it was asked.
    pub fn mark_finished(&self) -> Result<()> {
        self.recording.lock().run.add_note(&UndoStep::Finished)
    }

    pub fn end(&self) {
        self.log_newly_tracked(None);
        let mut recorder = self.recorder();
        recorder.end_stretches();
        recorder.recording.run.end(self.skip.bytes());
    }

    pub(super) fn recorder(&self) -> Recorder<'_> {
        Recorder {
            keeper: self,
            recording: self.recording.lock(),
        }
    }

    /// The same object, without a keeper.
    pub(super) fn duplicate(&self, fd: impl AsFd) -> Result<Object> {
        let filesystem = self.root.dir().object().filesystem();
        Ok(Object::new(rustix::io::fcntl_dupfd_cloexec(fd, 0)?, filesystem, false))
    }

    /// Where the kernel says that `object` is. `None` if that is outside the root.
    fn path_of(&self, object: &Object) -> Result<Option<RelPath>> {
        let root = self.root.path().as_os_str().as_bytes();
        match object.location()?.strip_prefix(root.strip_suffix(b"/").unwrap_or(root)) {
            Some(rest @ ([] | [b'/', ..])) => RelPath::parse(rest).map(Some),
            _ => Ok(None),
        }
    }

    /// The path of `name` in `dir`. A change is refused if that cannot be told.
    fn path_in(&self, dir: &Object, name: Name<'_>) -> Result<RelPath> {
        match self.path_of(dir) {
            Ok(Some(path)) => Ok(path.join(name)),
            // The host has just moved the directory out of the root.
            Ok(None) => Err(Errno::STALE),
            Err(errno) => Err(self.refuse(&name.into(), errno)),
        }
    }

    /// What is at `path` now.
    pub(super) fn find(&self, path: &RelPath) -> Result<Option<(Object, Stat)>> {
        let top = self.root.dir();
        let mut found = top.inspect(path);
        if matches!(found, Err(Errno::NAMETOOLONG)) {
            found = trees::inspect(top, path);
        }
        match found {
            Err(Errno::NOENT) => Ok(None),
            found => found.map(Some),
        }
    }

    /// Logs that a change is refused, and returns the error for its caller.
    pub(super) fn refuse(&self, path: &RelPath, cause: Errno) -> Errno {
        let refusal = Reason::NotKept(cause).at(path.clone());
        if let Some(refusal_log) = self.refusal_log.get() {
            refusal_log.refused("change", 0, &refusal);
        }
        refusal.reason.errno()
    }

    /// `None` if a change to `object` is not recorded. Otherwise the path for its step, unless the name that was used is gone
    /// or skipped.
    pub(super) fn recorded_path(&self, object: &Object, stat: &Stat) -> Result<Option<Option<RelPath>>> {
        if stat.nlink == 0 {
            return Ok(None);
        }
        let mut path = self
            .path_of(object)
            .map_err(|errno| self.refuse(&RelPath::default(), errno))?;
        // The kernel adds these words to a name that was removed, and a real name may end with them too.
        if let Some(given) = &path
            && given.bytes().ends_with(b" (deleted)")
            && !matches!(self.find(given), Ok(Some((_, it))) if ObjectKey::of(&it) == ObjectKey::of(stat))
        {
            path = None;
        }
        if path.as_ref().is_some_and(|path| self.skip.lets_pass(path, stat)) {
            // The file may have another name that is not skipped.
            return Ok(SeenObject::of(stat).has_other_names().then_some(None));
        }
        Ok(Some(path))
    }

    fn change_attributes(&self, object: &Object, act: Act<'_>) -> Result<()> {
        let mut recorder = self.recorder();
        let stat = recorder.pause_writes(object, object.stat()?)?;
        let before = SeenObject::of(&stat);
        if recorder.is_being_filled(before.key()) {
            return act();
        }
        let Some(path) = self.recorded_path(object, &stat)? else {
            return act();
        };
        let shown = path.clone().unwrap_or_default();
        let record = |recorder: &mut Recorder<'_>| {
            let state = recorder.keep(object, &stat, AtRisk::Attributes, &shown)?;
            recorder.log(&UndoStep::Change { path, before, state })
        };
        recorder.record_then_act(&shown, record, act)?;
        recorder.note_left(&object.stat()?);
        Ok(())
    }

    /// With `is_filled_unseen` it is a file, and the writes to it are not reported until it is closed.
    fn add(&self, dir: &Object, name: Name<'_>, is_filled_unseen: bool, act: Act<'_>) -> Result<()> {
        let path = &self.path_in(dir, name)?;
        if self.skip.has(path, Kind::File) {
            return self.make_skipped(path, dir, name, act);
        }
        let mut recorder = self.recorder();
        // If the daemon were killed after logging the step, `undo` would take what is there for the run's, and delete it.
        match Stat::at(dir, name, dir.filesystem()) {
            Err(Errno::NOENT) => {}
            Err(errno) => return Err(errno),
            Ok(_) => return Err(Errno::EXIST),
        }
        let start = recorder.recording.run.position();
        recorder.record_then_act(path, |it| it.log(&UndoStep::Add { path: path.clone() }), act)?;
        match Stat::at(dir, name, dir.filesystem()) {
            // A pattern such as `target/` skips only a directory, and only now is it known what was made.
            Ok(stat) if stat.kind() == Kind::Dir && self.skip.has(path, Kind::Dir) => {
                recorder.recording.run.go_back(start);
                self.skip.note_made(path, &stat);
            }
            Ok(stat) if is_filled_unseen => recorder.note_made(path, &stat, Stretch::Filling),
            // A file that was written while it had no name.
            Ok(stat) if stat.is_regular() && stat.size > 0 && stat.nlink == 1 => {
                let mut whole = WholeStretch::new(path);
                if let Ok(Some((file, _))) = self.find(path) {
                    whole.load(&SeenFile::new(&file, stat), &self.images);
                }
                recorder.note_made(path, &stat, Stretch::Whole(whole));
            }
            Ok(stat) => recorder.note_added(path, &stat),
            Err(_) => {}
        }
        Ok(())
    }

    fn make_skipped(&self, path: &RelPath, dir: &Object, name: Name<'_>, act: Act<'_>) -> Result<()> {
        act()?;
        if let Ok(stat) = Stat::at(dir, name, dir.filesystem()) {
            self.skip.note_made(path, &stat);
        }
        Ok(())
    }

    fn remove(&self, path: &RelPath, act: Act<'_>) -> Result<()> {
        self.skip.before_change(path);
        if self.skip.has(path, Kind::File) {
            return self.skip.pass(path, act);
        }
        let mut recorder = self.recorder();
        let (object, stat) = recorder.find(path)?.ok_or(Errno::NOENT)?;
        if self.skip.has(path, stat.kind()) {
            return self.skip.pass(path, act);
        }
        let record = |recorder: &mut Recorder<'_>| match stat.is_regular() && may_hold_history(path) {
            true => recorder.log_removal_from_git(path, &object, &stat),
            false => recorder.log_removal(path, &object, &stat, AtRisk::Name),
        };
        recorder.record_then_act(path, record, act)?;
        recorder.note_removed(&object, &stat);
        Ok(())
    }

    /// A copy takes the place of the file at `path`. To the log, one file is removed and another is made.
    fn replace(&self, path: &RelPath, act: Act<'_>) -> Result<()> {
        self.skip.before_change(path);
        if self.skip.has(path, Kind::File) {
            return self.skip.pass(path, act);
        }
        let mut recorder = self.recorder();
        let (object, stat) = recorder.find(path)?.ok_or(Errno::STALE)?;
        let record = |recorder: &mut Recorder<'_>| {
            recorder.log_removal(path, &object, &stat, AtRisk::Content)?;
            recorder.log(&UndoStep::Add { path: path.clone() })
        };
        recorder.record_then_act(path, record, act)?;
        recorder.note_removed(&object, &stat);
        if let Ok(Some((_, copy))) = self.find(path) {
            recorder.note_added(path, &copy);
        }
        Ok(())
    }
}

impl Keeper for UndoKeeper {
    fn alter(&self, object: &Object, alteration: Alteration<'_>, act: Act<'_>) -> Result<()> {
        // Renames can make a tree so deep that the kernel gives no path for it. `undo --no-redo` can still take it apart.
        if !self.keeps_content && object.location().is_err() {
            return act();
        }
        match alteration {
            Alteration::Attributes => self
                .skip
                .following(object, None, || self.change_attributes(object, act)),
            Alteration::Add(name) => self.add(object, name, false, act),
            Alteration::AddAndFill(name) => self.add(object, name, true, act),
            Alteration::Replace(name) => self.replace(&self.path_in(object, name)?, act),
            Alteration::Remove(name) => {
                let path = &self.path_in(object, name)?;
                self.noting_git(None, path, || self.remove(path, act))
            }
            Alteration::Rename(name, to, new_name, flags) => {
                let (from, to) = (&self.path_in(object, name)?, &self.path_in(to, new_name)?);
                self.noting_git(Some(from), to, || self.rename(from, to, flags, act))
            }
        }
    }

    fn edit(&self, object: &Object, file: Identity, edit: Edit<'_>, act: EditAct<'_>) -> Result<usize> {
        let key = ObjectKey(file.ino, file.birth);
        self.skip
            .following(object, Some(key), || self.record_edit(object, key, &edit, act))
    }

    fn closing(&self, file: Identity, fd: BorrowedFd<'_>) {
        let key = ObjectKey(file.ino, file.birth);
        let Some(shared) = self.tracked.get(key) else { return };
        match &shared.lock().stretch {
            Stretch::Filling => {}
            Stretch::Whole(whole) if whole.has_image() => {}
            _ => return,
        }
        let mut recorder = self.recorder();
        let mut tracked = shared.lock();
        if matches!(tracked.stretch, Stretch::Filling) {
            let mut whole = WholeStretch::default();
            let stat = self.duplicate(fd).and_then(|file| {
                let stat = file.stat()?;
                // What an `undo` writes may have to be merged when that is taken back.
                if self.keeps_content {
                    whole.load(&SeenFile::new(&file, stat), &self.images);
                }
                Ok(stat)
            });
            tracked.stretch = Stretch::Whole(whole);
            if let Ok(stat) = stat {
                recorder.log_left(&mut tracked, SeenObject::of(&stat));
            }
        }
        if let Some(image) = tracked.take_image(&mut recorder.recording.run, &self.packs) {
            drop(recorder);
            image.store(&self.packs.after);
            let _ = tracked.write_note(&self.packs, key, None);
        }
    }
}
