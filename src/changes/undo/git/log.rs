//! What the logs of a span say about git, gathered while they are played back.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashSet;
use gix_hash::ObjectId;

use crate::changes::undo::record::{GitEvent, ObjectKey, RecordedRun, UndoStep};
use crate::contain::door::Dir;
use crate::sys::backing::Version;
use crate::sys::path::{RelPath, ancestors};

#[derive(Default)]
pub struct GitLog {
    /// For each repository, the newest first.
    pub(super) events: BTreeMap<RelPath, Vec<GitEvent>>,
    /// For each repository, the loose objects that the runs have written. Git writes each new commit as one.
    pub(super) own_objects: BTreeMap<RelPath, HashSet<ObjectId>>,
    /// The paths that may be git's, with what was done to each.
    pub(super) touched: BTreeMap<RelPath, Touch>,
    /// For those that were removed: where the last version is kept in the history, and what that was.
    pub(super) last_kept: BTreeMap<RelPath, (RelPath, Version)>,
    /// The directories that were not there at first.
    pub(super) made_dirs: BTreeSet<RelPath>,
    /// Where directories were moved from and to, each with the directory that was there before.
    pub(super) moved_dirs: BTreeMap<RelPath, Option<ObjectKey>>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Touch {
    /// It was made, written or moved away, where git would have renamed a lock onto it.
    pub is_untold: bool,
    pub is_removed: bool,
    pub has_arrived: bool,
}

impl GitLog {
    /// Call this for each step, the last first.
    pub fn note(&mut self, run: &RecordedRun, step: &UndoStep) {
        // The objects that an `undo` brings back are somebody else's.
        if let UndoStep::Added { path, .. } | UndoStep::Rename { to: path, .. } = step
            && run.header.undoes.is_none()
            && let Some(id) = loose_object_at(path)
        {
            let repository = path.parent().parent().parent();
            self.own_objects.entry(repository).or_default().insert(id);
        }
        match step {
            UndoStep::Git {
                event: GitEvent::Kept(path, file, version),
                ..
            } => self.note_kept(path, run, *file, *version),
            UndoStep::Git { repository, event } => {
                if let GitEvent::Untold(file) = event {
                    self.touch(&repository.concat(file), |it| it.is_untold = true);
                }
                self.events.entry(repository.clone()).or_default().push(event.clone());
            }
            UndoStep::Rename { from, to, moved, other } => {
                if moved.is_dir() || other.is_some_and(|other| other.is_dir()) {
                    self.moved_dirs.insert(from.clone(), Some(moved.key()));
                    self.moved_dirs.insert(to.clone(), other.map(|other| other.key()));
                }
                self.touch(from, |it| (it.is_untold, it.is_removed) = (true, true));
                self.touch(to, |it| {
                    (it.is_untold, it.has_arrived) = (it.is_untold || other.is_some(), true)
                });
            }
            UndoStep::Remove { path, before, state } => {
                if let Some(file) = state.as_ref().and_then(|state| state.content) {
                    self.note_kept(path, run, file, before.version);
                }
                self.made_dirs.remove(path);
                self.touch(path, |it| it.is_removed = true);
            }
            UndoStep::Added { path, after, .. } => {
                self.made_dirs.extend(after.is_dir().then(|| path.clone()));
                self.touch(path, |it| {
                    (it.is_untold, it.has_arrived) = (it.is_untold || !after.is_dir(), true)
                });
            }
            UndoStep::Add { .. } => {}
            UndoStep::Change { before, .. } if before.is_dir() => {}
            step => step.paths().for_each(|path| self.touch(path, |it| it.is_untold = true)),
        }
    }

    fn note_kept(&mut self, path: &RelPath, run: &RecordedRun, file: u64, version: Version) {
        if !self.touched.contains_key(path) && path.names().any(|name| name.bytes().ends_with(b".git")) {
            let kept = RelPath::default().with(&format!("{}/{file}", run.number));
            self.last_kept.insert(path.clone(), (kept, version));
        }
    }

    fn touch(&mut self, path: &RelPath, note: impl FnOnce(&mut Touch)) {
        let is_gits = |name: &[u8]| match name {
            b"objects" | b"refs" | b"reftable" | b"logs" | b"worktrees" | b"index" | b"index.lock" => true,
            b"commondir" | b"config" | b"packed-refs" | b"shallow" => true,
            name => name.ends_with(b".git") || name.ends_with(b"HEAD"),
        };
        if path.names().any(|name| is_gits(name.bytes())) {
            note(self.touched.entry(path.clone()).or_default());
        }
    }

    /// Whether the root has the very object at `path` that was there when the span began.
    pub(super) fn has_stayed(&self, root: &Dir, path: &RelPath) -> bool {
        let touch = self.touch_at(path);
        let is_back = |dir: RelPath| {
            let now = || root.inspect(&dir).ok().map(|(_, stat)| ObjectKey::of(&stat));
            self.moved_dirs.get(&dir).is_none_or(|then| *then == now())
        };
        let was_there = !touch.has_arrived || self.moved_dirs.contains_key(path);
        was_there && ancestors(path).chain([path.clone()]).all(is_back)
    }

    pub(super) fn touch_at(&self, path: &RelPath) -> Touch {
        self.touched.get(path).copied().unwrap_or_default()
    }
}

fn loose_object_at(path: &RelPath) -> Option<ObjectId> {
    let mut names = path.names().rev().map(|name| name.bytes());
    let (rest, start) = (names.next()?, names.next()?);
    (names.next()? == b"objects").then(|| ObjectId::from_hex(&[start, rest].concat()).ok())?
}
