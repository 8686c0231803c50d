//! Hears of each change to the root before it is made, and decides which steps the run's log gets for it.

use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use parking_lot::Mutex;
use rustix::io::{Errno, Result};

use super::content::AtRisk;
use super::log::{ObjectKey, SeenObject, UndoStep};
use super::recorder::{Recorder, Recording};
use super::run::RunWriter;
use super::skip::SkipList;
use crate::changes::trees;
use crate::contain::door::{Act, Alteration, Dir, Keeper, Object, Root};
use crate::refusals::Reason;
use crate::refusals::log::RefusalLog;
use crate::sys::backing::{Identity, Kind, Stat};
use crate::sys::failure::{Context, Outcome};
use crate::sys::path::{Name, RelPath};

/// In its methods, `act` is the system call that makes the change.
pub struct UndoKeeper {
    /// The root once more, without a keeper, so that the keeper's own work is not reported to it.
    pub(super) root: Root,
    pub(super) skip: SkipList,
    /// False for an `undo` that is not to be taken back.
    pub(super) keeps_content: bool,
    refusal_log: OnceLock<Arc<RefusalLog>>,
    recording: Mutex<Recording>,
    /// How many descriptors can write to each file. It has a lock of its own, because `act` may open one.
    writers: Mutex<HashMap<ObjectKey, usize>>,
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
        let keeper = Box::leak(Box::new(Self {
            root: Root::from_fd(again.or_failed("cannot open the root")?, cross_mounts)?,
            skip: SkipList::new(skip).or_bad_input("cannot use --undo-skip")?,
            keeps_content,
            refusal_log: OnceLock::new(),
            recording: Mutex::new(Recording::new(run)),
            writers: Mutex::default(),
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

    /// Marks this moment, and returns its id. Content is kept at `open`, and the files that are `written` will not be
    /// opened again before their next write, so they are kept at once. No request may be under way.
    pub fn checkpoint(&self, name: Option<String>, written: &[impl AsFd]) -> Result<String> {
        self.recorder().checkpoint(name, written)
    }

    /// Notes that an `undo` has done all that it was asked.
    pub fn mark_finished(&self) -> Result<()> {
        self.recording.lock().run.add_note(&UndoStep::Finished)
    }

    pub fn end(&self) {
        self.recording.lock().run.end();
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

    pub(super) fn has_writers(&self, key: ObjectKey) -> bool {
        self.writers.lock().contains_key(&key)
    }

    /// Logs that a change is refused, and returns the error for its caller.
    pub(super) fn refuse(&self, path: &RelPath, cause: Errno) -> Errno {
        let refusal = Reason::NotKept(cause).at(path.clone());
        if let Some(refusal_log) = self.refusal_log.get() {
            refusal_log.refused("change", 0, &refusal);
        }
        refusal.reason.errno()
    }

    /// `object` gets other attributes, or is opened for writing.
    pub(super) fn change(
        &self,
        recorder: &mut Recorder<'_>,
        object: &Object,
        at_risk: AtRisk,
        act: Act<'_>,
    ) -> Result<()> {
        let stat = object.stat()?;
        let before = SeenObject::of(&stat);
        if recorder.is_being_rewritten(before.key()) || stat.nlink == 0 {
            return act();
        }
        let mut path = self
            .path_of(object)
            .map_err(|errno| self.refuse(&RelPath::default(), errno))?;
        // The kernel adds these words to a name that was removed, and a real name may end with them too.
        if let Some(given) = &path
            && given.bytes().ends_with(b" (deleted)")
            && !matches!(self.find(given), Ok(Some((_, it))) if ObjectKey::of(&it) == before.key())
        {
            path = None;
        }
        let for_messages = path.clone().unwrap_or_default();
        if path.as_ref().is_some_and(|path| self.skip.has(path, stat.kind())) {
            // The file may have another name that is not skipped.
            if !before.has_other_names() {
                return act();
            }
            path = None;
        }
        let record = |recorder: &mut Recorder<'_>| {
            let state = recorder.keep(object, &stat, at_risk)?;
            recorder.log(&UndoStep::Change { path, before, state })
        };
        recorder.record_then_act(&for_messages, record, act)?;
        recorder.note_left(&object.stat()?, None);
        Ok(())
    }

    fn add(&self, dir: &Object, name: Name<'_>, act: Act<'_>) -> Result<()> {
        let path = &self.path_in(dir, name)?;
        if self.skip.has(path, Kind::File) {
            return act();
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
            }
            Ok(stat) => recorder.note_added(path, &stat),
            Err(_) => {}
        }
        Ok(())
    }

    fn remove(&self, path: &RelPath, act: Act<'_>) -> Result<()> {
        if self.skip.has(path, Kind::File) {
            return act();
        }
        let mut recorder = self.recorder();
        let (object, stat) = self.find(path)?.ok_or(Errno::NOENT)?;
        if self.skip.has(path, stat.kind()) {
            return act();
        }
        recorder.record_then_act(path, |it| it.log_removal(path, &object, &stat, AtRisk::Name), act)?;
        recorder.note_removed(&object, &stat);
        Ok(())
    }

    /// A copy takes the place of the file at `path`. To the log, one file is removed and another is made.
    fn replace(&self, path: &RelPath, act: Act<'_>) -> Result<()> {
        if self.skip.has(path, Kind::File) {
            return act();
        }
        let mut recorder = self.recorder();
        let (object, stat) = self.find(path)?.ok_or(Errno::STALE)?;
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
            Alteration::Attributes => self.change(&mut self.recorder(), object, AtRisk::Attributes, act),
            Alteration::Content => self.change(&mut self.recorder(), object, AtRisk::Content, act),
            Alteration::Add(name) => self.add(object, name, act),
            Alteration::Replace(name) => self.replace(&self.path_in(object, name)?, act),
            Alteration::Remove(name) => self.remove(&self.path_in(object, name)?, act),
            Alteration::Rename(name, to, new_name, flags) => {
                self.rename(&self.path_in(object, name)?, &self.path_in(to, new_name)?, flags, act)
            }
        }
    }

    fn opened(&self, file: Identity) {
        *self.writers.lock().entry(ObjectKey(file.ino, file.birth)).or_default() += 1;
    }

    fn closing(&self, file: Identity, fd: BorrowedFd<'_>) {
        let key = ObjectKey(file.ino, file.birth);
        let mut recorder = self.recorder();
        let mut writers = self.writers.lock();
        match writers.get_mut(&key) {
            Some(count) if *count > 1 => *count -= 1,
            _ => _ = writers.remove(&key),
        }
        drop(writers);
        if recorder.has_kept(key)
            && let Ok(stat) = Stat::of(fd, self.root.dir().object().filesystem())
        {
            recorder.note_left(&stat, None);
        }
    }
}
