//! Decides what each change to the root puts at stake, and writes that to the run's log first.

use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use parking_lot::Mutex;
use rustix::io::{Errno, Result};

use super::content::{LinkedFile, Stake, staged_digest};
use super::log::{KeptState, ObjectKey, SeenObject, UndoStep};
use super::run::RunWriter;
use super::skip::SkipList;
use crate::contain::door::{Act, Alteration, Dir, Keeper, Object, Root};
use crate::refusals::Reason;
use crate::refusals::log::Journal;
use crate::sys::backing::{Identity, Kind, Stat, Version};
use crate::sys::failure::{Context, Outcome};
use crate::sys::path::{Name, RelPath};

pub struct UndoKeeper {
    /// The root once more, without a keeper.
    pub(super) root: Root,
    pub(super) skip: SkipList,
    /// False for an `undo` that is not to be taken back.
    keeps_content: bool,
    journal: OnceLock<Arc<Journal>>,
    /// Held from a step's writing to the end of its change, so the log has the order in which things happened.
    recording: Mutex<Recording>,
    /// How many descriptors can write to each file.
    writers: Mutex<HashMap<ObjectKey, usize>>,
}

pub(super) struct Recording {
    pub run: RunWriter,
    /// The objects that were kept or made since the last checkpoint.
    pub known: HashMap<ObjectKey, KnownObject>,
    /// The git indexes that were renamed into place while they were still open.
    open_indexes: HashMap<ObjectKey, RelPath>,
    checkpoints: usize,
    /// What has been kept for the change that is under way.
    pending: Vec<(ObjectKey, KnownObject, Option<LinkedFile>)>,
}

#[derive(Clone, Copy)]
pub(super) struct KnownObject {
    /// Whether a change to its content needs no keeping either.
    has_content: bool,
    /// How the run left it. `None` while it is being changed.
    left: Option<Version>,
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
            journal: OnceLock::new(),
            recording: Mutex::new(Recording {
                run,
                known: HashMap::default(),
                open_indexes: HashMap::default(),
                checkpoints: 0,
                pending: Vec::new(),
            }),
            writers: Mutex::default(),
        }));
        root.dir().object().report_to(keeper);
        Ok(keeper)
    }

    pub fn log_refusals_in(&self, journal: Arc<Journal>) {
        self.journal.get_or_init(|| journal);
    }

    /// The directory with the runs of this root.
    pub fn store_dir(&self) -> Dir {
        self.recording.lock().run.store.dir().clone()
    }

    /// Marks this moment, and returns its id. The files that are `written` are kept at once, since their writes go unseen.
    /// No request may be under way.
    pub fn checkpoint(&self, name: Option<String>, written: &[impl AsFd]) -> Result<String> {
        let mut recording = self.recording.lock();
        let (start, known) = (recording.run.position(), std::mem::take(&mut recording.known));
        let marked = recording.run.append(&UndoStep::Checkpoint { name }).and_then(|()| {
            written.iter().try_for_each(|file| {
                self.change(
                    &mut recording,
                    &self.own_copy(file.as_fd())?,
                    Stake::Content,
                    &mut || Ok(()),
                )
            })
        });
        if marked.is_err() {
            recording.run.go_back(start);
            recording.known = known;
        }
        recording.checkpoints += usize::from(marked.is_ok());
        marked.map(|()| format!("{}.{}", recording.run.number, recording.checkpoints))
    }

    /// Notes that an `undo` has done all that it was asked.
    pub fn mark_finished(&self) -> Result<()> {
        self.recording.lock().run.add_note(&UndoStep::Finished)
    }

    pub fn end(&self) {
        self.recording.lock().run.end();
    }

    /// The same object, without a keeper.
    fn own_copy(&self, fd: BorrowedFd<'_>) -> Result<Object> {
        let filesystem = self.root.dir().object().filesystem();
        Ok(Object::new(rustix::io::fcntl_dupfd_cloexec(fd, 0)?, filesystem, false))
    }

    /// Where the kernel says that `object` is. `None` if that is outside the root.
    pub(super) fn path_of(&self, object: &Object) -> Result<Option<RelPath>> {
        let (location, root) = (object.location()?, self.root.path().as_os_str().as_bytes());
        let rest = location.strip_prefix(root.strip_suffix(b"/").unwrap_or(root));
        rest.filter(|rest| matches!(rest, [] | [b'/', ..]))
            .map(RelPath::parse)
            .transpose()
    }

    /// What is at `path` now.
    pub(super) fn look(&self, path: &RelPath) -> Result<Option<(Object, Stat)>> {
        let found = match self.root.dir().inspect(path) {
            Err(Errno::NAMETOOLONG) => self
                .root
                .dir()
                .descend_to_parent(path)
                .and_then(|(dir, name)| dir.inspect(&name.into())),
            found => found,
        };
        match found {
            Err(Errno::NOENT) => Ok(None),
            found => found.map(Some),
        }
    }

    fn has_writers(&self, key: ObjectKey) -> bool {
        self.writers.lock().contains_key(&key)
    }

    fn change(&self, recording: &mut Recording, object: &Object, stake: Stake, act: Act<'_>) -> Result<()> {
        let stat = object.stat()?;
        let key = ObjectKey::of(&stat);
        let is_being_written = self.has_writers(key)
            && recording
                .known
                .get(&key)
                .is_some_and(|it| it.has_content && it.left.is_none());
        if is_being_written || stat.nlink == 0 {
            return act();
        }
        let mut path = self
            .path_of(object)
            .map_err(|errno| self.refuse(&RelPath::default(), errno))?;
        // The kernel adds these words to a name that is gone, and a real name may end with them too.
        path.take_if(|path| {
            path.bytes().ends_with(b" (deleted)")
                && !matches!(self.look(path), Ok(Some((_, it))) if ObjectKey::of(&it) == key)
        });
        let (before, shown) = (SeenObject::of(&stat), path.clone().unwrap_or_default());
        // A skipped file may have another name that is not.
        if path.take_if(|path| self.skip.has(path, stat.kind())).is_some() && !before.has_other_names() {
            return act();
        }
        let record = |recording: &mut Recording| {
            let state = self.keep(recording, self.own_copy(object.as_fd())?, &stat, stake)?;
            recording.run.append(&UndoStep::Change { path, before, state })
        };
        self.carry_out(recording, &shown, record, act)?;
        self.note_left(recording, &object.stat()?, None);
        Ok(())
    }

    fn add(&self, dir: &Object, name: Name<'_>, act: Act<'_>) -> Result<()> {
        let path = &self.path_in(dir, name)?;
        // Only once it is made is it known whether it is a directory that is skipped.
        if self.skip.has(path, Kind::File) {
            return act();
        }
        let mut recording = self.recording.lock();
        // After a kill, the step alone would pass off what is there as the run's own.
        match Stat::at(dir, name, dir.filesystem()) {
            Err(Errno::NOENT) => {}
            found => return found.and(Err(Errno::EXIST)),
        }
        let start = recording.run.position();
        self.carry_out(
            &mut recording,
            path,
            |it| it.run.append(&UndoStep::Add { path: path.clone() }),
            act,
        )?;
        match Stat::at(dir, name, dir.filesystem()) {
            Ok(stat) if stat.kind() == Kind::Dir && self.skip.has(path, Kind::Dir) => recording.run.go_back(start),
            Ok(stat) => self.note_added(&mut recording, path, &stat),
            Err(_) => {}
        }
        Ok(())
    }

    fn remove(&self, path: &RelPath, act: Act<'_>) -> Result<()> {
        if self.skip.has(path, Kind::File) {
            return act();
        }
        let mut recording = self.recording.lock();
        let (object, stat) = self.look(path)?.ok_or(Errno::NOENT)?;
        if self.skip.has(path, stat.kind()) {
            return act();
        }
        let record = |recording: &mut Recording| self.record_removal(recording, path, &object, &stat, Stake::Name);
        self.carry_out(&mut recording, path, record, act)?;
        self.note_removed(&mut recording, &object, &stat);
        Ok(())
    }

    /// To the log, the file is removed and another is made.
    fn replace(&self, path: &RelPath, act: Act<'_>) -> Result<()> {
        if self.skip.has(path, Kind::File) {
            return act();
        }
        let mut recording = self.recording.lock();
        let (object, stat) = self.look(path)?.ok_or(Errno::STALE)?;
        let record = |recording: &mut Recording| {
            self.record_removal(recording, path, &object, &stat, Stake::Content)?;
            recording.run.append(&UndoStep::Add { path: path.clone() })
        };
        self.carry_out(&mut recording, path, record, act)?;
        self.note_removed(&mut recording, &object, &stat);
        if let Ok(Some((_, copy))) = self.look(path) {
            self.note_added(&mut recording, path, &copy);
        }
        Ok(())
    }

    pub(super) fn record_removal(
        &self,
        recording: &mut Recording,
        path: &RelPath,
        object: &Object,
        stat: &Stat,
        stake: Stake,
    ) -> Result<()> {
        let state = self.keep(recording, self.own_copy(object.as_fd())?, stat, stake)?;
        let (path, before) = (path.clone(), SeenObject::of(stat));
        recording.run.append(&UndoStep::Remove { path, before, state })
    }

    /// `None` if all that is at stake was kept before, and the host has not changed it since.
    fn keep(&self, recording: &mut Recording, object: Object, stat: &Stat, stake: Stake) -> Result<Option<KeptState>> {
        let key = ObjectKey::of(stat);
        recording.forget_if_edited(stat);
        let known = recording.known.get(&key);
        let has_content = known.is_some_and(|known| known.has_content);
        let (state, linked) = match (known, stake) {
            (Some(_), _) if has_content || stake == Stake::Attributes => (None, None),
            (_, stake) => {
                let (state, linked) =
                    recording
                        .run
                        .keep(object, stat, if self.keeps_content { stake } else { Stake::Attributes })?;
                (Some(state), linked)
            }
        };
        let has_content = has_content || stake != Stake::Attributes;
        recording.pending.push((
            key,
            KnownObject {
                has_content,
                left: None,
            },
            linked,
        ));
        Ok(state)
    }

    /// Writes the steps with `record`, and then makes the change at `path`. If either fails, no trace is left.
    pub(super) fn carry_out(
        &self,
        recording: &mut Recording,
        path: &RelPath,
        record: impl FnOnce(&mut Recording) -> Result<()>,
        act: Act<'_>,
    ) -> Result<()> {
        let start = recording.run.position();
        let outcome = record(recording)
            .map_err(|errno| self.refuse(path, errno))
            .and_then(|()| act());
        let pending = std::mem::take(&mut recording.pending);
        if outcome.is_err() {
            recording.run.go_back(start);
            return outcome;
        }
        for (key, known, linked) in pending {
            recording.known.insert(key, known);
            if let Some(Err(errno)) = linked.map(|linked| recording.run.make_private(linked)) {
                let path = crate::sys::path::Escaped(path.bytes());
                tracing::warn!("what is kept of {path} can still be changed by whoever has it open: {errno}");
            }
        }
        Ok(())
    }

    /// Logs that a change is refused, and returns the error for its caller.
    pub(super) fn refuse(&self, path: &RelPath, cause: Errno) -> Errno {
        let refusal = Reason::NotKept(cause).at(path.clone());
        self.journal
            .get()
            .inspect(|journal| journal.refused("change", 0, &refusal));
        refusal.reason.errno()
    }

    pub(super) fn note_added(&self, recording: &mut Recording, path: &RelPath, stat: &Stat) {
        let (path, after) = (path.clone(), SeenObject::of(stat));
        let _ = recording.run.add_note(&UndoStep::Added { path, after });
        if !after.has_other_names() {
            recording.known.insert(
                after.key(),
                KnownObject {
                    has_content: true,
                    left: None,
                },
            );
            if stat.kind() == Kind::File {
                self.note_left(recording, stat, None);
            }
        }
    }

    /// `stat` is from before it lost the name.
    pub(super) fn note_removed(&self, recording: &mut Recording, object: &Object, stat: &Stat) {
        match SeenObject::of(stat).has_other_names().then(|| object.stat()) {
            Some(Ok(now)) => self.note_left(recording, &now, None),
            _ => drop(recording.known.remove(&ObjectKey::of(stat))),
        }
    }

    /// Notes how the run has left an object, unless it can still be written.
    pub(super) fn note_left(&self, recording: &mut Recording, stat: &Stat, path: Option<&RelPath>) {
        let after = SeenObject::of(stat);
        let index = path.filter(|path| path.names().next_back().is_some_and(|name| name.bytes() == b"index"));
        if self.has_writers(after.key()) {
            // Git has closed its new index before it renames it, but the kernel may tell of that later.
            recording
                .open_indexes
                .extend(index.map(|path| (after.key(), path.clone())));
            return;
        }
        let index = recording.open_indexes.remove(&after.key()).or(index.cloned());
        if let Some(known) = recording.known.get_mut(&after.key()) {
            known.left = Some(after.version);
        }
        let staged = index.and_then(|path| self.staged_in(&path, after.key()));
        let _ = recording.run.add_note(&UndoStep::Left { after, staged });
    }

    /// `None` unless `file` is a git index, and is at `path`.
    fn staged_in(&self, path: &RelPath, file: ObjectKey) -> Option<String> {
        let (dir, name) = self.root.dir().descend_to_parent(path).ok()?;
        let (index, stat) = dir.inspect(&name.into()).ok()?;
        (ObjectKey::of(&stat) == file).then(|| staged_digest(&dir, &index))?
    }

    /// The path of `name` in `dir`. A change is refused if that cannot be told.
    pub(super) fn path_in(&self, dir: &Object, name: Name<'_>) -> Result<RelPath> {
        let path = self.path_of(dir).map_err(|errno| self.refuse(&name.into(), errno))?;
        // The host has just moved the directory away.
        Ok(path.ok_or(Errno::STALE)?.join(name))
    }
}

impl Recording {
    /// If the host has edited the object since the run left it, the next change has to keep it again.
    pub fn forget_if_edited(&mut self, stat: &Stat) {
        let key = ObjectKey::of(stat);
        if self
            .known
            .get(&key)
            .is_some_and(|known| known.left.is_some_and(|left| !left.is(stat)))
        {
            self.known.remove(&key);
        }
    }
}

impl Keeper for UndoKeeper {
    fn alter(&self, object: &Object, alteration: Alteration<'_>, act: Act<'_>) -> Result<()> {
        // This is the way out for a tree that renames have made too deep for any path.
        if !self.keeps_content && object.location().is_err() {
            return act();
        }
        match alteration {
            Alteration::Attributes => self.change(&mut self.recording.lock(), object, Stake::Attributes, act),
            Alteration::Content => self.change(&mut self.recording.lock(), object, Stake::Content, act),
            Alteration::Add(name) => self.add(object, name, act),
            Alteration::Replace(name) => self.replace(&self.path_in(object, name)?, act),
            Alteration::Remove(name) => self.remove(&self.path_in(object, name)?, act),
            Alteration::Rename(name, to, new_name, flags) => {
                let paths = [self.path_in(object, name)?, self.path_in(to, new_name)?];
                if paths.iter().all(|path| self.skip.has(path, Kind::File)) {
                    return act();
                }
                self.rename(&mut self.recording.lock(), paths, flags, act)
            }
        }
    }

    fn opened(&self, file: Identity) {
        *self.writers.lock().entry(ObjectKey(file.ino, file.birth)).or_default() += 1;
    }

    fn closing(&self, file: Identity, fd: BorrowedFd<'_>) {
        let (key, mut recording) = (ObjectKey(file.ino, file.birth), self.recording.lock());
        let mut writers = self.writers.lock();
        if *writers.entry(key).and_modify(|count| *count -= 1).or_default() == 0 {
            writers.remove(&key);
        }
        drop(writers);
        if recording.known.contains_key(&key)
            && let Ok(stat) = Stat::of(fd, self.root.dir().object().filesystem())
        {
            self.note_left(&mut recording, &stat, None);
        }
    }
}

impl std::fmt::Debug for UndoKeeper {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("UndoKeeper")
    }
}
