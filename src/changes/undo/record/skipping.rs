//! What a run does about skipped names. It records no step there, but for the files that git tracks. And it lists what it
//! makes there, so that `undo` can tell that from the host's.

use std::collections::BTreeSet;

use foldhash::HashSet;
use parking_lot::{Mutex, RwLock};
use rustix::io::Result;

use super::git_tracked::WorkTrees;
use super::keeper::UndoKeeper;
use super::log::{ObjectKey, UndoStep};
use super::made::MadeList;
use super::notes::{RunNote, RunNotes};
use super::run::RunWriter;
use super::skip::SkipList;
use crate::contain::door::{Act, Dir, Object, Root};
use crate::sys::backing::{Kind, Stat};
use crate::sys::path::{NameBuf, RelPath, ancestors};

/// The ending has room for only a few.
const MAX_NAMED: usize = 8;

pub(super) struct Skipping {
    list: SkipList,
    root: Root,
    notes: RunNotes,
    /// The skipped paths that git has tracked at some time in this run, with the directories above them.
    tracked: RwLock<BTreeSet<RelPath>>,
    /// `None` if nothing is skipped.
    search: Option<Mutex<Search>>,
    changed: Mutex<Changed>,
}

struct Search {
    work_trees: WorkTrees,
    /// The files that git has come to track after the run had made them. They stay skipped until the log has them.
    made_and_tracked: Vec<RelPath>,
}

/// What has happened under skipped names.
#[derive(Default)]
struct Changed {
    made: MadeList,
    /// What the run has moved there, and the log has as removed.
    moved_in: HashSet<ObjectKey>,
    /// The skipped path beneath which the last change was.
    last_top: Option<RelPath>,
    named: HashSet<NameBuf>,
    noted_as_tracked: HashSet<RelPath>,
}

impl Skipping {
    /// `root` must not report to the keeper. Call this before the daemon is confined.
    pub fn new(list: SkipList, root: &Root, run: &RunWriter) -> Self {
        let mut changed = Changed::default();
        let mut search = None;
        if !list.is_empty() {
            changed.made = MadeList::create(&run.dir);
            search = Some(Mutex::new(Search {
                work_trees: WorkTrees::new(root),
                made_and_tracked: Vec::new(),
            }));
        }
        let skipping = Self {
            root: root.clone(),
            notes: run.notes.clone(),
            tracked: RwLock::default(),
            changed: Mutex::new(changed),
            list,
            search,
        };
        // The index of a linked worktree changes through another mount, unseen.
        skipping.look_for_tracked(&RelPath::default().with(".git"));
        skipping
    }

    pub fn outer_git_dir(&self) -> Option<Dir> {
        self.search.as_ref()?.lock().work_trees.outer_git_dir()
    }

    /// Whether changes to a `kind` of thing at `path` go unrecorded, as far as is known.
    pub fn has(&self, path: &RelPath, kind: Kind) -> bool {
        if !self.list.has(path, kind) {
            return false;
        }
        let is_tracked = self.tracked.read().contains(path);
        if is_tracked {
            self.note_tracked(path);
        }
        !is_tracked
    }

    /// Whether moving a directory from `old` to `new`, of which neither is skipped, can change that for what it holds.
    pub fn may_differ_beneath(&self, old: &RelPath, new: &RelPath) -> bool {
        self.list.may_differ_beneath(old, new) || self.list.has(old, Kind::Dir) != self.list.has(new, Kind::Dir)
    }

    /// Call this before what is at `path` is replaced, moved or removed.
    pub fn before_change(&self, path: &RelPath) {
        if path.is_named("index") {
            // What it tracks counts for the rest of the run, as after `git rm --cached`.
            self.look_in_index(path);
        } else if path.is_named(".git") {
            self.look_for_tracked(path);
            self.forget_tops();
        }
        if self.list.has(path, Kind::Dir) && !self.look_for_tracked(path) {
            self.track(path);
        }
    }

    /// The same before a write, or a change of attributes. True if that goes unrecorded.
    pub fn lets_pass(&self, path: &RelPath, stat: &Stat) -> bool {
        if !self.list.has(path, stat.kind()) {
            return false;
        }
        // A build writes its own files again and again, and they hold nothing that could be lost.
        if !self.changed.lock().made.contains(&ObjectKey::of(stat)) {
            self.before_change(path);
        }
        let is_skipped = self.has(path, stat.kind());
        if is_skipped {
            self.note_change(path);
        }
        is_skipped
    }

    /// Call this before a rename. What is tracked stays so at its new place, which git learns of only later.
    pub fn before_move(&self, from: &RelPath, to: &RelPath, kind: Kind) {
        if kind == Kind::Dir {
            self.look_for_tracked(from);
            self.forget_tops();
        }
        let tracked = self.tracked.read();
        let near = tracked
            .range(from..)
            .take_while(|path| path.bytes().starts_with(from.bytes()));
        let moving = Vec::from_iter(near.filter_map(|path| path.inside(from)));
        drop(tracked);
        for below in moving {
            self.track(&to.concat(&below));
            for path in [from, to].map(|top| top.concat(&below)) {
                self.note_tracked(&path);
            }
        }
    }

    /// Treats the skipped `path` as if git tracked it, unless the run has made what is there, or moved it there.
    pub fn record_unless_own(&self, path: &RelPath) {
        let is_own = |(_, stat)| {
            let (changed, key) = (self.changed.lock(), ObjectKey::of(&stat));
            changed.made.contains(&key) || changed.moved_in.contains(&key)
        };
        if !self.root.dir().inspect(path).is_ok_and(is_own) {
            self.track(path);
            self.note_tracked(path);
        }
    }

    pub fn note_moved_in(&self, objects: &[ObjectKey]) {
        self.changed.lock().moved_in.extend(objects);
    }

    /// Makes a change at the skipped `path`.
    pub fn pass(&self, path: &RelPath, act: Act<'_>) -> Result<()> {
        act()?;
        self.note_change(path);
        Ok(())
    }

    pub fn note_change(&self, path: &RelPath) {
        let mut changed = self.changed.lock();
        if changed.named.len() >= MAX_NAMED || changed.last_top.as_ref().is_some_and(|top| path.starts_with(top)) {
            return;
        }
        let skipped_above = ancestors(path).take_while(|dir| self.list.has(dir, Kind::Dir));
        let top = skipped_above.last().unwrap_or_else(|| path.clone());
        if (top.split_last()).is_some_and(|(_, name)| changed.named.insert(name.to_buf())) {
            self.notes.add(&RunNote::Skipped(top.clone()));
        }
        changed.last_top = Some(top);
    }

    /// The run has made this at the skipped `path`. If that cannot be written down, it counts as the host's.
    pub fn note_made(&self, path: &RelPath, stat: &Stat) {
        self.note_change(path);
        self.changed.lock().made.add(stat);
    }

    /// Runs `change`, which writes to `object` or gives it other attributes. If the run has made that under a skipped name,
    /// this notes how it leaves it, since a file with another time holds the host's work.
    pub fn following<T>(&self, object: &Object, key: Option<ObjectKey>, change: impl FnOnce() -> T) -> T {
        let may_be_made = {
            let made = &self.changed.lock().made;
            key.map_or(!made.is_empty(), |key| made.contains(&key))
        };
        let before = if may_be_made { object.stat().ok() } else { None };
        let is_own = before.is_some_and(|before| self.changed.lock().made.is_as_left(&before));
        let outcome = change();
        if is_own && let Ok(after) = object.stat() {
            self.changed.lock().made.update(&after);
        }
        outcome
    }

    /// How much it has written to the run's directory.
    pub fn bytes(&self) -> u64 {
        self.changed.lock().made.bytes()
    }

    fn note_tracked(&self, path: &RelPath) {
        if self.list.has(path, Kind::Dir) && self.changed.lock().noted_as_tracked.insert(path.clone()) {
            self.notes.add(&RunNote::Tracked(path.clone()));
        }
    }

    fn forget_tops(&self) {
        if let Some(search) = &self.search {
            search.lock().work_trees.forget_tops();
        }
    }

    fn look_in_index(&self, index: &RelPath) {
        let top = (self.search.as_ref()).and_then(|search| search.lock().work_trees.top_for_index(index));
        if let Some(top) = top {
            self.forget_tops();
            self.look_for_tracked(&top.with(".git"));
        }
    }

    /// Learns what the work trees above `path` track. False if that cannot be told.
    fn look_for_tracked(&self, path: &RelPath) -> bool {
        let Some(search) = &self.search else { return true };
        let mut search = search.lock();
        let mut found = Vec::new();
        let is_known = search.work_trees.read_around(path, &self.list, &mut found);
        found.retain(|path| !self.tracked.read().contains(path));
        for path in found {
            match self.made_at(&path) {
                Some(_) => search.made_and_tracked.push(path),
                None => self.track(&path),
            }
        }
        is_known
    }

    /// What the run has made at `path`, without a step.
    fn made_at(&self, path: &RelPath) -> Option<Stat> {
        let changed = self.changed.lock();
        if changed.made.is_empty() {
            return None;
        }
        let (_, stat) = self.root.dir().inspect(path).ok()?;
        changed.made.contains(&ObjectKey::of(&stat)).then_some(stat)
    }

    fn track(&self, path: &RelPath) {
        let both = [path.clone()].into_iter().chain(ancestors(path));
        self.tracked
            .write()
            .extend(both.take_while(|path| self.list.has(path, Kind::Dir)));
    }
}

impl UndoKeeper {
    /// Logs the files that the run has made under skipped names, and that git has come to track, as if they were made now.
    /// `index` is one that has just been written. Without it, those around the root's top are looked at.
    pub(super) fn log_newly_tracked(&self, index: Option<&RelPath>) {
        let skip = &self.skip;
        let Some(search) = skip.search.as_ref().filter(|_| skip.bytes() > 0) else {
            return;
        };
        match index {
            Some(index) => skip.look_in_index(index),
            None => _ = skip.look_for_tracked(&RelPath::default().with(".git")),
        }
        let files = std::mem::take(&mut search.lock().made_and_tracked);
        let mut recorder = self.recorder();
        for file in files.iter().filter(|file| skip.made_at(file).is_some()) {
            let mut paths = Vec::from_iter([file.clone()].into_iter().chain(ancestors(file)));
            paths.retain(|path| skip.has(path, Kind::Dir));
            for path in paths.iter().rev() {
                if let Some(stat) = skip.made_at(path)
                    && recorder.log(&UndoStep::Add { path: path.clone() }).is_ok()
                {
                    recorder.note_added(path, &stat);
                }
                skip.track(path);
                skip.note_tracked(path);
            }
        }
    }
}
