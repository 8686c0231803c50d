//! Plays the steps of a span backwards over the root as it is now, which gives the tree of its checkpoint.
//!
//! Each step says what must have been there just after it. Where the tree has something else, either the run was killed
//! between logging the step and making the change, or the host has been at work since. The second makes a conflict.

use foldhash::{HashMap, HashSet};

use super::past::{NameIndex, ObjectIndex, PastObject, PastTree};
use super::span::Span;
use crate::changes::Conflict;
use crate::changes::trees::walk_readable;
use crate::changes::undo::record::{KeptState, ObjectKey, RecordedRun, SeenObject, SkipList, UndoStep};
use crate::contain::door::{Root, Visited};
use crate::git::index::staged_digest;
use crate::sys::backing::{Kind, Version};
use crate::sys::failure::Outcome;
use crate::sys::path::RelPath;

struct Replay<'a> {
    root: &'a Root,
    span: &'a Span,
    /// The run of the step that is being taken back.
    run: &'a RecordedRun,
    tree: PastTree,
    /// How a run left each object. The log says so after the step that changed it, so going backwards this comes first.
    left: HashMap<ObjectKey, Version>,
    /// A digest of what each git index had staged when a run left it.
    staged: HashMap<ObjectKey, String>,
}

/// The tree at the start of `span`.
pub fn replay(root: &Root, span: &Span, skip: &SkipList) -> Outcome<PastTree> {
    let mut replay = Replay {
        root,
        span,
        run: &span.runs[0],
        tree: PastTree::new(root),
        left: HashMap::default(),
        staged: HashMap::default(),
    };
    let mut linked = HashSet::default();
    span.backwards(|_, step| linked.extend(file_with_other_names(&step)))?;
    if !linked.is_empty() {
        replay.find_names_of(&linked, skip);
    }
    span.backwards(|run, step| {
        replay.run = run;
        match &step {
            UndoStep::Checkpoint { .. } | UndoStep::Finished | UndoStep::Write { .. } => {}
            UndoStep::Left { after, staged, .. } => {
                replay.left.entry(after.key()).or_insert(after.version);
                if let Some(digest) = staged {
                    replay.staged.insert(after.key(), digest.clone());
                }
            }
            UndoStep::Change { path, before, state } => replay.undo_change(path.as_ref(), before, state.as_ref()),
            UndoStep::Add { path } => replay.undo_unconfirmed_add(path),
            UndoStep::Added { path, after, .. } => replay.undo_add(path, after),
            UndoStep::Remove { path, before, state } => replay.undo_remove(path, before, state.as_ref()),
            UndoStep::Rename { from, to, moved, other } => replay.undo_rename([from, to], moved, other.as_ref()),
        }
    })?;
    Ok(replay.tree)
}

/// The file that `step` has kept, if it has a hard link that the step does not name.
fn file_with_other_names(step: &UndoStep) -> Option<ObjectKey> {
    match step {
        UndoStep::Change { path: None, before, .. } => Some(before.key()),
        UndoStep::Change { before, state, .. } | UndoStep::Remove { before, state, .. } => {
            (state.is_some() && before.has_other_names()).then(|| before.key())
        }
        _ => None,
    }
}

impl Replay<'_> {
    /// Reads each name of `files` into the tree, since a write shows under all of them. This walks the whole root.
    fn find_names_of(&mut self, files: &HashSet<ObjectKey>, skip: &SkipList) {
        walk_readable(self.root.dir(), |Visited { dir, name, path, .. }| {
            let found = dir.stat(name).ok().filter(|stat| !skip.has(&path, stat.kind()));
            if found.is_some_and(|stat| stat.kind() != Kind::Dir && files.contains(&ObjectKey::of(&stat))) {
                self.tree.at(&path);
            }
            found.is_some()
        });
    }

    /// Takes back a write, or a change of attributes.
    fn undo_change(&mut self, path: Option<&RelPath>, before: &SeenObject, state: Option<&KeptState>) {
        let name = path.map(|path| self.tree.at(path));
        if let Some(name) = name
            && !self.tree.has(name, before)
        {
            // The host has deleted or replaced it since. It can come back only if this step has kept its content.
            if state.is_none_or(|state| state.content.is_none()) {
                self.left.remove(&before.key());
                return;
            }
            let hosts = std::mem::take(&mut self.tree.names[name]);
            self.tree.changed_by_host.extend(hosts.now_at);
            self.bring_back(name, before);
            self.tree.names[name].conflict = Some(match hosts.object {
                Some(_) => Conflict::Changed,
                None => Conflict::Deleted,
            });
        }
        let Some(&object) = self.tree.by_key_then.get(&before.key()) else {
            return;
        };
        self.look_for_host_edit(object, before);
        self.use_kept_state(object, path, before, state);
        if let Some(name) = name
            && self.tree.objects[object].loses_edit
        {
            self.tree.names[name].conflict.get_or_insert(Conflict::Changed);
        }
    }

    /// `Add` is logged before something is made, and `Added` afterwards. So `undo_add` has usually emptied the name by now.
    /// If not, the run was killed between the two, and only the time of what is there tells whether the run made it.
    fn undo_unconfirmed_add(&mut self, path: &RelPath) {
        let name = self.tree.at(path);
        if let Some(object) = self.tree.names[name].object
            && let Some(seen) = self.tree.objects[object].next_seen
        {
            self.empty_name(name, may_be_from(self.run, &seen));
        }
    }

    /// Takes back the making of a file, directory or symlink, or of a hard link.
    fn undo_add(&mut self, path: &RelPath, made: &SeenObject) {
        let name = self.tree.at(path);
        let is_hard_link = made.has_other_names();
        let mut is_own = false;
        if let Some(index) = self.tree.names[name].object
            && self.tree.has(name, made)
        {
            // Only a file can be edited. The names in a directory have steps of their own.
            if !is_hard_link && made.version.file_type().is_file() {
                self.look_for_host_edit(index, made);
            }
            // The host's edit is not lost with one name while the file has another.
            let object = &self.tree.objects[index];
            let edit_survives = is_hard_link && object.now.as_ref().is_some_and(|now| now.stat.nlink != 1);
            is_own = !object.is_edited || edit_survives;
        }
        if !is_hard_link {
            // Before this step, its inode number was free, or another object's.
            self.tree.by_key_then.remove(&made.key());
            self.left.remove(&made.key());
        }
        self.empty_name(name, is_own);
    }

    /// Before this step there was nothing under `name`. `is_own` says whether what it has is only the run's work.
    fn empty_name(&mut self, name: NameIndex, is_own: bool) {
        let had = std::mem::take(&mut self.tree.names[name]);
        let is_own = is_own && had.conflict.is_none();
        match had.now_at {
            Some(path) if is_own => _ = self.tree.made_by_run.insert(path),
            Some(path) => _ = self.tree.changed_by_host.insert(path),
            // The host had put something there, and a later step has removed that. Going back does not bring it back.
            None if !is_own && had.object.is_some() => self.tree.names[name].conflict = Some(Conflict::Changed),
            None => self.tree.names[name].conflict = had.conflict,
        }
    }

    fn undo_remove(&mut self, path: &RelPath, before: &SeenObject, state: Option<&KeptState>) {
        let name = self.tree.at(path);
        // It is still there, so the run was killed before the removal.
        if self.tree.has(name, before) && !before.is_dir() {
            return;
        }
        // What the host has put under this name since must give way. But if both are directories, what is in it can stay.
        if !(before.is_dir() && self.tree.is_dir(name)) {
            let taken = &mut self.tree.names[name];
            // A later step has removed what the host had made here. Going back does not bring that back.
            if taken.object.is_some() && taken.now_at.is_none() {
                taken.conflict.get_or_insert(Conflict::Made);
            }
            taken.now_at = None;
        }
        let object = self.bring_back(name, before);
        self.look_for_host_edit(object, before);
        self.use_kept_state(object, Some(path), before, state);
    }

    /// With `other`, which was at `to`, the rename was an exchange.
    fn undo_rename(&mut self, [from, to]: [&RelPath; 2], moved: &SeenObject, other: Option<&SeenObject>) {
        let source = self.tree.at(from);
        let target = self.tree.at(to);
        self.accept_refreshed_index(target, to, moved);
        // The run was killed before the rename, or the host has taken it back.
        if self.tree.has(source, moved) && !self.tree.has(target, moved) {
            return;
        }
        for (name, expected) in [(target, Some(moved)), (source, other)] {
            let Some((object, expected)) = self.tree.names[name].object.zip(expected) else {
                continue;
            };
            if !self.tree.has(name, expected) {
                // What the host has put there would be moved to where it never was.
                self.tree.objects[object].loses_edit = true;
                self.tree.names[name].conflict = Some(Conflict::Changed);
            } else if !expected.is_dir() {
                self.look_for_host_edit(object, expected);
            }
        }
        let names = &mut self.tree.names;
        // If the host has deleted what was moved, nothing moves back, and what the host has at the old path can stay.
        if other.is_some() || names[target].object.is_some() {
            names.swap(source, target);
        }
        // After a plain rename the old path was free, so what the swap has brought from there is the host's.
        if other.is_none() && names[target].object.is_some() {
            let hosts = std::mem::take(&mut names[target]);
            if hosts.now_at.is_none() {
                names[source].conflict.get_or_insert(Conflict::Made);
            }
        }
    }

    /// The host's `git status` replaces the index with a new file that has the same entries. That is no edit, so the new
    /// file counts as the one that the run `left` under `name`.
    fn accept_refreshed_index(&mut self, name: NameIndex, path: &RelPath, left: &SeenObject) {
        let (Some(staged), Some(object)) = (self.staged.remove(&left.key()), self.tree.names[name].object) else {
            return;
        };
        if !self.tree.has(name, left) && self.staged_in(object, path) == Some(staged) {
            self.tree.by_key_then.insert(left.key(), object);
            self.tree.objects[object].next_seen = None;
        }
    }

    fn staged_in(&self, index: ObjectIndex, path: &RelPath) -> Option<String> {
        let index = &self.tree.objects[index];
        let file = match &index.kept {
            Some(kept) => self.span.store.dir().inspect(kept).ok()?.0,
            None => self.root.dir().inspect(&index.now.as_ref()?.at).ok()?.0,
        };
        match self.root.dir().descend_to_parent(path) {
            Ok((git_dir, _)) => staged_digest(&git_dir, &file),
            // The directory is gone. Only a split index needs it, so any other will do.
            Err(_) => staged_digest(self.root.dir(), &file),
        }
    }

    /// Puts what was `seen` under `name`, which has lost it since. If it had other names, the tree may know it by one.
    fn bring_back(&mut self, name: NameIndex, seen: &SeenObject) -> ObjectIndex {
        let object = match self.tree.by_key_then.get(&seen.key()) {
            Some(&known) if seen.has_other_names() => known,
            _ => self.tree.new_object(PastObject {
                may_be_in_root: seen.has_other_names(),
                last_left: self.left.get(&seen.key()).copied(),
                ..PastObject::default()
            }),
        };
        self.tree.by_key_then.insert(seen.key(), object);
        self.tree.names[name].object = Some(object);
        object
    }

    /// Goes back over one step on `object`. If it was next seen other than that step left it, the host has edited it.
    fn look_for_host_edit(&mut self, object: ObjectIndex, before: &SeenObject) {
        let left = self.left.remove(&before.key());
        let object = &mut self.tree.objects[object];
        let Some(next) = object.next_seen.replace(before.version) else {
            return;
        };
        let is_as_left = match left {
            Some(left) => left.is_still(&next),
            // The log does not say how it was left, so it was open for writing until the run ended.
            None => before.version.is_still(&next) || may_be_from(self.run, &next),
        };
        object.is_edited |= !is_as_left;
    }

    /// Gives `object` the state that a step at `path` has kept, if it has kept any. An earlier step overrides this.
    fn use_kept_state(
        &mut self,
        object: ObjectIndex,
        path: Option<&RelPath>,
        before: &SeenObject,
        state: Option<&KeptState>,
    ) {
        let Some(state) = state else { return };
        let run = self.run.number;
        let object = &mut self.tree.objects[object];
        object.then = Some((before.version, state.clone()));
        // A step that kept only attributes leaves the content that a later step has kept, and where that came from.
        if state.content.is_some() || object.kept.is_none() {
            object.kept = state
                .content
                .map(|file| RelPath::default().with(&format!("{run}/{file}")));
            object.kept_from = path.cloned();
            object.kept_by = Some(run);
        }
        object.loses_edit |= object.is_edited;
    }
}

/// Whether the last change to `version` may have been `run`'s. A mount has a supervisor that notes when it ended. An
/// `undo` has none, so anything may be from a killed one.
fn may_be_from(run: &RecordedRun, version: &Version) -> bool {
    run.header.undoes.is_some() || run.ended.is_none_or(|ended| version.ctime <= ended)
}
