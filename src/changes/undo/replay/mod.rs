//! Plays the steps of a span backwards over the root as it is now, which gives the tree of its checkpoint.
//!
//! Each step says what must have been there just after it. Where the tree has something else, either the run was killed
//! between logging the step and making the change, or the host has been at work since. `host` notes the second.

mod host;
mod renames;

use foldhash::{HashMap, HashSet};

use super::edits::HostEdit;
use super::git::GitLog;
use super::past::{Kept, NameHistory, NameIndex, ObjectIndex, PastObject, PastTree};
use super::ranges::KeptRanges;
use super::reading::{Content, RootReader};
use super::{Rewind, Span};
use crate::changes::Conflict;
use crate::changes::trees::walk_readable;
use crate::changes::undo::record::{KeptState, ObjectKey, RecordedRun, SeenObject, UndoStep, Written};
use crate::contain::door::Visited;
use crate::sys::backing::{Kind, Version};
use crate::sys::failure::Outcome;
use crate::sys::path::RelPath;

struct Replay<'a> {
    rewind: &'a Rewind,
    /// The run of the step that is being taken back.
    run: &'a RecordedRun,
    tree: PastTree<'a>,
    /// How a run left each object. The log says so after the step that changed it, so going backwards this comes first.
    left: HashMap<ObjectKey, Version>,
    /// The same for the content of a file, by the run and the file. It counts for the step that began those writes.
    written: HashMap<(u64, ObjectKey), Written>,
    /// A digest of what each git index had staged when a run left it.
    staged: HashMap<ObjectKey, String>,
    /// The indexes that the host has only refreshed.
    refreshed: HashSet<ObjectIndex>,
    /// The files that the host has deleted. They are under no name.
    deleted: HashSet<ObjectIndex>,
    /// Those of them that were found by their inode, which the tree may know under a name that the host has given it.
    deleted_by_key: HashMap<ObjectKey, ObjectIndex>,
    /// The directories that a run has just been seen to make, and that stay for what the host has put in them.
    shared_dirs: HashSet<NameIndex>,
    /// For each name that is empty at the tree's moment, the file that came there next.
    next_at: HashMap<NameIndex, ObjectIndex>,
    /// For a file that `undo --no-redo` has replaced: what it has put there, which has all the host's edits.
    not_kept: HashMap<ObjectIndex, Content>,
    /// The newest first.
    edits: Vec<(ObjectIndex, HostEdit)>,
    /// What an `undo --force` has replaced.
    undone: Vec<(ObjectIndex, Content)>,
    /// The files that a step has kept, and that have a hard link which the step does not name.
    linked: HashSet<ObjectKey>,
    kept_ranges: KeptRanges,
    git: GitLog,
}

/// The tree at the start of the span, and what the logs say about git.
pub fn replay<'a>(rewind: &'a Rewind, root: &'a RootReader) -> Outcome<(PastTree<'a>, GitLog)> {
    let mut replay = Replay::new(rewind, root);
    replay.play(&rewind.span)?;
    // A write shows under all names of a file, so those must be in the tree from the start. Few runs need this second go.
    if !replay.linked.is_empty() {
        let linked = std::mem::replace(&mut replay, Replay::new(rewind, root)).linked;
        replay.find_names_of(&linked);
        replay.play(&rewind.span)?;
    }
    replay.tree.hand_down(replay.edits, replay.undone);
    Ok((replay.tree, replay.git))
}

/// The file that `step` has kept, if it has a hard link that the step does not name.
fn file_with_other_names(step: &UndoStep) -> Option<ObjectKey> {
    match step {
        UndoStep::Change { path: None, before, .. } => Some(before.key()),
        UndoStep::Write { path, before, .. } => (path.is_none() || before.has_other_names()).then(|| before.key()),
        UndoStep::Change { before, state, .. } | UndoStep::Remove { before, state, .. } => {
            (state.is_some() && before.has_other_names()).then(|| before.key())
        }
        _ => None,
    }
}

impl<'a> Replay<'a> {
    fn new(rewind: &'a Rewind, root: &'a RootReader) -> Self {
        Self {
            rewind,
            run: &rewind.span.runs[0],
            tree: PastTree::new(root),
            left: HashMap::default(),
            written: HashMap::default(),
            staged: HashMap::default(),
            refreshed: HashSet::default(),
            deleted: HashSet::default(),
            deleted_by_key: HashMap::default(),
            shared_dirs: HashSet::default(),
            next_at: HashMap::default(),
            not_kept: HashMap::default(),
            edits: Vec::new(),
            undone: Vec::new(),
            linked: HashSet::default(),
            kept_ranges: KeptRanges::default(),
            git: GitLog::default(),
        }
    }

    fn play(&mut self, span: &'a Span) -> Outcome {
        let mut failure = None;
        span.backwards(|run, step| {
            self.run = run;
            self.linked.extend(file_with_other_names(&step));
            self.git.note(run, &step);
            match step {
                UndoStep::Checkpoint { .. } | UndoStep::Finished | UndoStep::Git { .. } => {}
                UndoStep::Write { path, before, note } => {
                    failure = failure.take().or(self.undo_write(path, &before, note).err());
                }
                UndoStep::Left {
                    after, staged, written, ..
                } => {
                    self.left.entry(after.key()).or_insert(after.version);
                    if let Some(written) = written {
                        self.written.entry((run.number, after.key())).or_insert(written);
                    }
                    self.staged.extend(staged.map(|digest| (after.key(), digest)));
                }
                UndoStep::Change { path, before, state } => self.undo_change(path, &before, state),
                UndoStep::Add { path } => self.undo_unconfirmed_add(&path),
                UndoStep::Added { path, after, link } => self.undo_add(&path, &after, link),
                UndoStep::Remove { path, before, state } => self.undo_remove(path, &before, state),
                UndoStep::Rename { from, to, moved, other } => self.undo_rename([&from, &to], &moved, other.as_ref()),
            }
        })?;
        failure.map_or(Ok(()), Err)
    }

    /// Reads each name of `files` into the tree. This walks the whole root.
    fn find_names_of(&mut self, files: &HashSet<ObjectKey>) {
        let Rewind { root, skip, .. } = self.rewind;
        walk_readable(root.dir(), |Visited { dir, name, path, .. }| {
            let found = dir.stat(name).ok().filter(|stat| !skip.has(&path, stat.kind()));
            if found.is_some_and(|stat| stat.kind() != Kind::Dir && files.contains(&ObjectKey::of(&stat))) {
                self.tree.at(&path);
            }
            found.is_some()
        });
    }

    /// Takes back a write, or a change of attributes.
    fn undo_change(&mut self, path: Option<RelPath>, before: &SeenObject, state: Option<KeptState>) {
        let has_content = state.as_ref().is_some_and(|state| state.content.is_some());
        if let Some(name) = path.as_ref().map(|path| self.tree.at(path))
            && !self.recognise(name, before)
        {
            // The host has deleted it since, or put something else there. It can come back only if this step has kept it.
            if !has_content {
                self.left.remove(&before.key());
                return;
            }
            if let Some(hosts) = std::mem::take(&mut self.tree.names[name]).now_at {
                hosts.history.set(NameHistory::ReplacedByHost);
            }
            let object = self.bring_back(name, before);
            self.deleted.insert(object);
        }
        let Some(&object) = self.tree.by_key_then.get(&before.key()) else {
            return;
        };
        self.look_at_metadata(object, before);
        if has_content {
            self.look_at_content(object, before, None);
        }
        self.use_kept_state(object, path, before, state);
    }

    /// Notes a stretch of which only ranges were kept. If the host has deleted the file since, those are of no use.
    fn undo_write(&mut self, path: Option<RelPath>, before: &SeenObject, note: u64) -> Outcome {
        let name = path.as_ref().map(|path| self.tree.at(path));
        let is_there = name.is_none_or(|name| self.recognise(name, before));
        let Some(&object) = self.tree.by_key_then.get(&before.key()).filter(|_| is_there) else {
            self.left.remove(&before.key());
            return Ok(());
        };
        self.look_at_metadata(object, before);
        let is_edited = self.tree.objects[object].may_be_edited;
        let store = &self.rewind.span.store;
        let stretch = self
            .kept_ranges
            .stretch(store, self.run, (path, before, note), is_edited)?;
        self.tree.ranges.entry(object).or_default().push(stretch);
        Ok(())
    }

    /// `Add` is logged before something is made, and `Added` afterwards. So `undo_add` has usually emptied the name by now.
    /// If not, the run was killed between the two, and only the time of what is there tells whether the run made it.
    fn undo_unconfirmed_add(&mut self, path: &RelPath) {
        let name = self.tree.at(path);
        if !self.shared_dirs.remove(&name)
            && let Some(object) = self.tree.names[name].object
            && let Some(seen) = self.tree.objects[object].next_seen
        {
            self.empty_name(name, self.may_be_from_run(&seen));
        }
    }

    /// Takes back the making of a file, directory or symlink, or of a hard link. `link` is the text of a symlink.
    fn undo_add(&mut self, path: &RelPath, made: &SeenObject, link: Option<Vec<u8>>) {
        let name = self.tree.at(path);
        let is_own = self.recognise(name, made);
        if made.has_other_names() {
            // The host's edit is not lost with one name while the file has another.
            let object = self.tree.names[name].object.map(|index| &self.tree.objects[index]);
            let is_last_name = |now: &RelPath| self.tree.root.stat(now).is_none_or(|stat| stat.nlink == 1);
            let loses_edit =
                |it: &PastObject| it.may_be_edited && it.now.as_ref().is_none_or(|now| is_last_name(&now.path));
            let is_own = is_own && !object.is_some_and(loses_edit);
            return self.empty_name(name, is_own);
        }
        // The names in a directory have steps of their own.
        if !made.is_dir() {
            let object = self.tree.names[name].object.filter(|_| is_own);
            let object = object.unwrap_or_else(|| self.deleted_file(made));
            self.look_at_metadata(object, made);
            self.look_at_content(object, made, link);
            self.tree.objects[object].is_later = true;
            self.next_at.insert(name, object);
        }
        // Before this step, its inode number was free, or another object's.
        self.tree.by_key_then.remove(&made.key());
        self.left.remove(&made.key());
        if made.is_dir() && self.holds_hosts_work(name, path) {
            self.shared_dirs.insert(name);
            return;
        }
        self.empty_name(name, is_own);
    }

    /// Before this step there was nothing under `name`. `is_own` says whether what it has is what the run made.
    fn empty_name(&mut self, name: NameIndex, is_own: bool) {
        let had = std::mem::take(&mut self.tree.names[name]);
        let is_own = is_own && had.conflict.is_none();
        match had.now_at {
            Some(now) if is_own => now.history.set(NameHistory::Accounted),
            Some(now) => now.history.set(NameHistory::ReplacedByHost),
            // The host had put something there, and a later step has removed that. Going back does not bring it back.
            None if !is_own && had.object.is_some() => self.tree.names[name].conflict = Some(Conflict::Changed),
            None => self.tree.names[name].conflict = had.conflict,
        }
    }

    fn undo_remove(&mut self, path: RelPath, before: &SeenObject, state: Option<KeptState>) {
        let name = self.tree.at(&path);
        // It is still there, so the run was killed before the removal.
        if self.tree.has(name, before) && !before.is_dir() {
            return;
        }
        // What the host has put under this name since must give way. But if both are directories, what is in it can stay.
        if !(before.is_dir() && self.tree.is_dir(name)) {
            self.tree.names[name].conflict = self.give_way(name);
            self.tree.names[name].now_at = None;
        }
        let object = self.bring_back(name, before);
        if let Some(next) = self.next_at.remove(&name).filter(|_| !before.is_dir()) {
            self.tree.note_replacement(object, next);
            if self.run.header.undoes.as_ref().is_some_and(|request| request.is_final) {
                self.not_kept
                    .extend(self.tree.objects[next].content().map(|it| (object, it)));
            }
        }
        self.look_at_metadata(object, before);
        // A removal writes nothing. So what the host has written since, by another name of the file, simply stays.
        let is_edited = std::mem::take(&mut self.tree.objects[object].may_be_edited);
        if is_edited && self.tree.objects[object].content().is_some() {
            self.tree.objects[object].may_be_edited = true;
            return;
        }
        self.use_kept_state(object, Some(path), before, state);
        if self.run.header.is_forced {
            self.undone
                .extend(self.tree.objects[object].content().map(|it| (object, it)));
        }
    }

    /// Puts what was `seen` under `name`, which has lost it since. If it had other names, the tree may know it by one.
    fn bring_back(&mut self, name: NameIndex, seen: &SeenObject) -> ObjectIndex {
        let object = match self.tree.by_key_then.get(&seen.key()) {
            Some(&known) if seen.has_other_names() => known,
            _ => self.tree.new_object(PastObject {
                may_be_in_root: seen.has_other_names(),
                ..PastObject::default()
            }),
        };
        self.tree.by_key_then.insert(seen.key(), object);
        self.tree.names[name].object = Some(object);
        object
    }

    /// Gives `object` the state that a step at `path` has kept, if it has kept any. An earlier step overrides this.
    fn use_kept_state(
        &mut self,
        object: ObjectIndex,
        path: Option<RelPath>,
        before: &SeenObject,
        state: Option<KeptState>,
    ) {
        let Some(state) = state else { return };
        if state.content.is_some() {
            self.tree.ranges.remove(&object);
        }
        let mut kept = Kept {
            version: before.version,
            state,
            run: self.run.number,
            from: path,
        };
        let then = &mut self.tree.objects[object].then;
        // A step that kept only attributes leaves the content that a later step has kept, and where that came from.
        if let Some(later) = then
            .take()
            .filter(|later| later.state.content.is_some() && kept.state.content.is_none())
        {
            kept.state.content = later.state.content;
            (kept.version.size, kept.run, kept.from) = (later.version.size, later.run, later.from);
        }
        *then = Some(Box::new(kept));
    }
}
