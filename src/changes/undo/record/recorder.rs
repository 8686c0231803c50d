//! Writes the steps of one change, and remembers which objects need not be kept again before the next checkpoint.

use std::os::fd::AsFd;

use foldhash::HashMap;
use parking_lot::MutexGuard;
use rustix::io::Result;

use super::content::{AtRisk, LinkedFile};
use super::keeper::UndoKeeper;
use super::log::{KeptState, ObjectKey, SeenObject, UndoStep};
use super::run::RunWriter;
use crate::contain::door::{Act, Object};
use crate::git::index::staged_digest;
use crate::sys::backing::{Kind, Stat, Version};
use crate::sys::path::RelPath;

pub(super) struct Recording {
    pub run: RunWriter,
    /// The objects that were kept or made since the last checkpoint.
    kept: HashMap<ObjectKey, Kept>,
    /// What has been kept for the change that is under way. It counts only once that change has succeeded.
    pending: Vec<(ObjectKey, Kept, Option<LinkedFile>)>,
    /// The git indexes that were renamed into place while they were still open.
    open_indexes: HashMap<ObjectKey, RelPath>,
    checkpoints: usize,
}

#[derive(Clone, Copy)]
struct Kept {
    /// False if only its attributes were kept.
    has_content: bool,
    /// How the run left it. `None` while it is being changed.
    left: Option<Version>,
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
            kept: HashMap::default(),
            pending: Vec::new(),
            open_indexes: HashMap::default(),
            checkpoints: 0,
        }
    }
}

impl Recorder<'_> {
    /// Logs a checkpoint, keeps the files that are `written`, and returns its id. If that fails, no trace is left.
    pub fn checkpoint(&mut self, name: Option<String>, written: &[impl AsFd]) -> Result<String> {
        let keeper = self.keeper;
        let start = self.recording.run.position();
        self.log(&UndoStep::Checkpoint { name })?;
        let kept_before = std::mem::take(&mut self.recording.kept);
        let keep = |file| keeper.change(self, &keeper.duplicate(file)?, AtRisk::Content, &mut || Ok(()));
        if let Err(errno) = written.iter().try_for_each(keep) {
            self.recording.run.go_back(start);
            self.recording.kept = kept_before;
            return Err(errno);
        }
        self.recording.checkpoints += 1;
        Ok(format!("{}.{}", self.recording.run.number, self.recording.checkpoints))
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
        for (key, kept, linked) in pending {
            self.recording.kept.insert(key, kept);
            if let Some(linked) = linked
                && let Err(errno) = self.recording.run.make_private(linked)
            {
                tracing::warn!("what is kept of {path} can still be changed by whoever has it open: {errno}");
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
            state: self.keep(object, stat, at_risk)?,
        };
        self.log(&step)
    }

    /// Keeps what is `at_risk` of `object`. `None` if that was kept before, and the host has not changed it since.
    pub fn keep(&mut self, object: &Object, stat: &Stat, at_risk: AtRisk) -> Result<Option<KeptState>> {
        self.forget_if_edited(stat);
        let key = ObjectKey::of(stat);
        let has_content = at_risk != AtRisk::Attributes;
        if let Some(&before) = self.recording.kept.get(&key)
            && (before.has_content || !has_content)
        {
            self.recording.pending.push((key, Kept { left: None, ..before }, None));
            return Ok(None);
        }
        let wanted = if self.keeper.keeps_content {
            at_risk
        } else {
            AtRisk::Attributes
        };
        let (state, linked) = self.recording.run.keep(self.keeper.duplicate(object)?, stat, wanted)?;
        let kept = Kept {
            has_content,
            left: None,
        };
        self.recording.pending.push((key, kept, linked));
        Ok(Some(state))
    }

    pub fn has_kept(&self, key: ObjectKey) -> bool {
        self.recording.kept.contains_key(&key)
    }

    /// Whether the file's content was kept, and it has been open for writing ever since. More changes then need no step.
    pub fn is_being_rewritten(&self, key: ObjectKey) -> bool {
        let kept = self.recording.kept.get(&key);
        self.keeper.has_writers(key) && kept.is_some_and(|kept| kept.has_content && kept.left.is_none())
    }

    /// The next change to the object has to keep it again.
    pub fn forget(&mut self, key: ObjectKey) {
        self.recording.kept.remove(&key);
    }

    /// If the host has edited the object since the run left it, the run's next change would destroy that edit.
    pub fn forget_if_edited(&mut self, stat: &Stat) {
        let key = ObjectKey::of(stat);
        let left = self.recording.kept.get(&key).and_then(|kept| kept.left);
        if left.is_some_and(|left| !left.is(stat)) {
            self.forget(key);
        }
    }

    pub fn note_added(&mut self, path: &RelPath, stat: &Stat) {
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
        let kept = Kept {
            has_content: true,
            left: None,
        };
        self.recording.kept.insert(after.key(), kept);
        if stat.kind() == Kind::File {
            self.note_left(stat, None);
        }
    }

    /// `object` has lost a name. `before` is from before that.
    pub fn note_removed(&mut self, object: &Object, before: &Stat) {
        if SeenObject::of(before).has_other_names()
            && let Ok(now) = object.stat()
        {
            self.note_left(&now, None);
        } else {
            self.forget(ObjectKey::of(before));
        }
    }

    /// Notes how the run has left an object, so that `undo` can tell whether the host edits it later. If it is open for
    /// writing, its close does this instead. `renamed_to` is given if it has just been renamed.
    pub fn note_left(&mut self, stat: &Stat, renamed_to: Option<&RelPath>) {
        let after = SeenObject::of(stat);
        let key = after.key();
        // Git closes `index.lock` and renames it to `index`, but the kernel may send RELEASE only after RENAME.
        if let Some(path) = renamed_to
            && path.is_named("index")
        {
            self.recording.open_indexes.insert(key, path.clone());
        }
        if self.keeper.has_writers(key) {
            return;
        }
        if let Some(kept) = self.recording.kept.get_mut(&key) {
            kept.left = Some(after.version);
        }
        let index = self.recording.open_indexes.remove(&key);
        let staged = index.and_then(|path| self.staged_in(&path, key));
        let _ = self.recording.run.add_note(&UndoStep::Left {
            after,
            staged,
            note: None,
            written: None,
        });
    }

    /// `None` unless `file` is a git index, and is at `path`.
    fn staged_in(&self, path: &RelPath, file: ObjectKey) -> Option<String> {
        let (dir, name) = self.keeper.root.dir().descend_to_parent(path).ok()?;
        let (index, stat) = dir.inspect(&name.into()).ok()?;
        (ObjectKey::of(&stat) == file).then(|| staged_digest(&dir, &index))?
    }
}
