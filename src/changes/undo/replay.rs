//! Plays steps backwards over the root as it is now.
//!
//! Each step says what must have been there just after it. Where the tree has something else, the host has been at work.

use foldhash::{HashMap, HashSet};

use super::past::{NameIndex, ObjectIndex, PastName, PastObject, PastTree};
use super::span::Span;
use crate::changes::diff::Conflict;
use crate::changes::undo::record::{KeptState, ObjectKey, RecordedRun, SeenObject, SkipList, UndoStep, staged_digest};
use crate::contain::door::Root;
use crate::sys::backing::{Kind, Version};
use crate::sys::path::RelPath;

struct Replaying<'a> {
    root: &'a Root,
    span: &'a Span,
    tree: PastTree,
    /// How the step that comes next, going backwards, has left each object.
    left: HashMap<ObjectKey, Version>,
    /// What each git index had staged when a run left it.
    staged: HashMap<ObjectKey, &'a str>,
}

/// The tree at the start of `span`.
pub fn replay(root: &Root, span: &Span, skip: &SkipList) -> PastTree {
    let mut replaying = Replaying {
        root,
        span,
        tree: PastTree::new(root),
        left: HashMap::default(),
        staged: HashMap::default(),
    };
    let steps = span.backwards();
    replaying.find_other_names(steps.iter().map(|(_, step)| *step), skip);
    for (run, step) in steps {
        match step {
            UndoStep::Checkpoint { .. } | UndoStep::Finished => {}
            UndoStep::Left { after, staged } => {
                replaying.left.entry(after.key()).or_insert(after.version);
                replaying
                    .staged
                    .extend(staged.as_deref().map(|digest| (after.key(), digest)));
            }
            UndoStep::Change { path, before, state } => replaying.change(run, path.as_ref(), before, state.as_ref()),
            UndoStep::Add { path } => replaying.add(run, path),
            UndoStep::Added { path, after } => replaying.added(run, path, after),
            UndoStep::Remove { path, before, state } => replaying.remove(run, path, before, state.as_ref()),
            UndoStep::Rename { from, to, moved, other } => replaying.rename(run, [from, to], moved, other.as_ref()),
        }
    }
    replaying.tree
}

impl Replaying<'_> {
    /// A change to a file shows under all its names, of which a step has one at most. This takes a walk of the root, so it
    /// is done only if such a file was kept.
    fn find_other_names<'s>(&mut self, steps: impl Iterator<Item = &'s UndoStep>, skip: &SkipList) {
        let wanted = HashSet::from_iter(steps.filter_map(|step| match step {
            UndoStep::Change { path: None, before, .. } => Some(before.key()),
            UndoStep::Change {
                before, state: Some(_), ..
            }
            | UndoStep::Remove {
                before, state: Some(_), ..
            } => before.has_other_names().then(|| before.key()),
            _ => None,
        }));
        let mut dirs = Vec::from_iter((!wanted.is_empty()).then(RelPath::default));
        while let Some(path) = dirs.pop() {
            let Ok(dir) = self.root.dir().descend(&path) else {
                continue;
            };
            for (name, _) in dir.names().unwrap_or_default() {
                let path = path.join(name.as_name());
                match dir.stat(name.as_name()) {
                    Ok(stat) if skip.has(&path, stat.kind()) => {}
                    Ok(stat) if stat.kind() == Kind::Dir => dirs.push(path),
                    Ok(stat) if wanted.contains(&ObjectKey::of(&stat)) => drop(self.tree.at(&path)),
                    _ => {}
                }
            }
        }
    }

    fn change(&mut self, run: &RecordedRun, path: Option<&RelPath>, before: &SeenObject, state: Option<&KeptState>) {
        let name = path.map(|path| self.tree.at(path));
        if let Some(name) = name.filter(|&name| !self.tree.has(name, before)) {
            // The host has deleted or replaced it. Attributes alone cannot bring it back.
            if state.is_none_or(|state| state.content.is_none()) {
                self.left.remove(&before.key());
                return;
            }
            let conflict = self.displace(name);
            self.put(name, before, before.has_other_names());
            self.tree.names[name].conflict = Some(conflict);
        }
        if let Some(&object) = self.tree.meant.get(&before.key()) {
            self.step_back(run, object, before);
            self.restore(run, object, path, before, state);
            if let Some(name) = name.filter(|_| self.tree.objects[object].loses_edit) {
                self.tree.names[name].conflict.get_or_insert(Conflict::Changed);
            }
        }
    }

    /// Normally `added` has emptied the name. If not, the run was killed just before or after it made something.
    fn add(&mut self, run: &RecordedRun, path: &RelPath) {
        let name = self.tree.at(path);
        let seen = self.tree.names[name]
            .object
            .and_then(|object| self.tree.objects[object].next_seen);
        if let Some(seen) = seen {
            self.take_away(name, was_during(run, &seen));
        }
    }

    fn added(&mut self, run: &RecordedRun, path: &RelPath, after: &SeenObject) {
        let name = self.tree.at(path);
        let object = self.tree.names[name].object.filter(|_| self.tree.has(name, after));
        if !after.has_other_names() {
            // Only a file can be edited. The names in a directory have steps of their own.
            object
                .filter(|_| after.version.file_type().is_file())
                .inspect(|&object| self.step_back(run, object, after));
            // Before this, the key meant another object or none.
            self.tree.meant.remove(&after.key());
            self.left.remove(&after.key());
        }
        // An edit is not lost with one name while the file has others.
        let loses_edit = |it: &PastObject| {
            it.is_edited && (!after.has_other_names() || it.now.as_ref().is_none_or(|now| now.stat.nlink == 1))
        };
        self.take_away(
            name,
            object.is_some_and(|object| !loses_edit(&self.tree.objects[object])),
        );
    }

    fn take_away(&mut self, name: NameIndex, is_own: bool) {
        let PastName {
            object,
            now_at,
            conflict,
            ..
        } = std::mem::take(&mut self.tree.names[name]);
        match (now_at, is_own && conflict.is_none()) {
            (Some(path), true) => drop(self.tree.own.insert(path)),
            (Some(path), false) => drop(self.tree.replaced.insert(path)),
            // A later step has removed what the host had put there. That is given up too, if the name is taken back.
            (None, false) if object.is_some() => self.tree.names[name].conflict = Some(Conflict::Changed),
            (None, _) => self.tree.names[name].conflict = conflict,
        }
    }

    fn remove(&mut self, run: &RecordedRun, path: &RelPath, before: &SeenObject, state: Option<&KeptState>) {
        let name = self.tree.at(path);
        // It is still there, so the run was killed before the removal.
        if self.tree.has(name, before) && !before.is_dir() {
            return;
        }
        // What the host has made in a directory of the same name can stay in it.
        if !(before.is_dir() && self.tree.is_dir(name)) {
            // A later step has removed something that the host had made here.
            let held_the_hosts = self.tree.names[name].object.is_some() && self.tree.names[name].now_at.is_none();
            self.tree.names[name].now_at = None;
            self.tree.names[name].conflict = self.tree.names[name]
                .conflict
                .or(held_the_hosts.then_some(Conflict::Made));
        }
        let object = self.put(name, before, before.has_other_names());
        self.step_back(run, object, before);
        self.restore(run, object, Some(path), before, state);
    }

    fn rename(&mut self, run: &RecordedRun, [from, to]: [&RelPath; 2], moved: &SeenObject, other: Option<&SeenObject>) {
        let (source, target) = (self.tree.at(from), self.tree.at(to));
        self.accept_refreshed_index(target, to, moved);
        // The run was killed before the rename, or the host has taken it back.
        if self.tree.has(source, moved) && !self.tree.has(target, moved) {
            return;
        }
        for (name, seen) in [(target, Some(moved)), (source, other)] {
            let Some((object, seen)) = self.tree.names[name].object.zip(seen) else {
                continue;
            };
            if !self.tree.has(name, seen) {
                // What the host has put there would be moved to where it never was.
                self.tree.objects[object].loses_edit = true;
                self.tree.names[name].conflict = Some(Conflict::Changed);
            } else if !seen.is_dir() {
                self.step_back(run, object, seen);
            }
        }
        // If the host has deleted it, what the host has at the old path can stay.
        if other.is_some() || self.tree.names[target].object.is_some() {
            self.tree.names.swap(source, target);
        }
        if other.is_none() && self.tree.names[target].object.is_some() {
            let conflict = self.tree.names[target].now_at.is_none().then_some(Conflict::Made);
            self.tree.names[target] = PastName::default();
            self.tree.names[source].conflict = self.tree.names[source].conflict.or(conflict);
        }
    }

    /// `git status` replaces the index with one that has the same entries. That counts as the one that the run left.
    fn accept_refreshed_index(&mut self, name: NameIndex, path: &RelPath, left: &SeenObject) {
        let (Some(staged), Some(object)) = (self.staged.remove(&left.key()), self.tree.names[name].object) else {
            return;
        };
        if !self.tree.has(name, left) && self.staged_in(object, path).as_deref() == Some(staged) {
            self.tree.meant.insert(left.key(), object);
            self.tree.objects[object].next_seen = None;
        }
    }

    fn staged_in(&self, index: ObjectIndex, path: &RelPath) -> Option<String> {
        let file = match &self.tree.objects[index] {
            PastObject {
                kept: Some((run, file)),
                ..
            } => self.span.store.file(*run, file).ok()?,
            PastObject { now, .. } => self.root.dir().inspect(&now.as_ref()?.at).ok()?.0,
        };
        // Only a split index needs its directory, which may be gone.
        let git_dir = self
            .root
            .dir()
            .descend_to_parent(path)
            .map_or_else(|_| self.root.dir().clone(), |(dir, _)| dir);
        staged_digest(&git_dir, &file)
    }

    /// Empties a name under which the host has put something else, or nothing.
    fn displace(&mut self, name: NameIndex) -> Conflict {
        let PastName { object, now_at, .. } = std::mem::take(&mut self.tree.names[name]);
        self.tree.replaced.extend(now_at);
        object.map_or(Conflict::Deleted, |_| Conflict::Changed)
    }

    /// Puts what was `seen` under `name`. Unless it `lives_on` under other names, nothing is known of it yet.
    fn put(&mut self, name: NameIndex, seen: &SeenObject, lives_on: bool) -> ObjectIndex {
        let known = self.tree.meant.get(&seen.key()).copied().filter(|_| lives_on);
        let last_left = self.left.get(&seen.key()).copied();
        let object = known.unwrap_or_else(|| {
            self.tree.new_object(PastObject {
                is_awaited: lives_on,
                last_left,
                ..PastObject::default()
            })
        });
        self.tree.meant.insert(seen.key(), object);
        self.tree.names[name].object = Some(object);
        object
    }

    /// Goes back over one step of `run` on `object`, and notes whether the host edited the object after it.
    fn step_back(&mut self, run: &RecordedRun, object: ObjectIndex, before: &SeenObject) {
        let (left, object) = (self.left.remove(&before.key()), &mut self.tree.objects[object]);
        if let Some(next) = object.next_seen.replace(before.version) {
            // Without a note of how it was left, it was open for writing until the run ended.
            let is_as_left = left.map_or(before.version.is_still(&next) || was_during(run, &next), |left| {
                left.is_still(&next)
            });
            object.is_edited |= !is_as_left;
        }
    }

    fn restore(
        &mut self,
        run: &RecordedRun,
        object: ObjectIndex,
        path: Option<&RelPath>,
        before: &SeenObject,
        state: Option<&KeptState>,
    ) {
        let (object, Some(state)) = (&mut self.tree.objects[object], state) else {
            return;
        };
        object.then = Some((before.version, state.clone()));
        if state.content.is_some() || object.kept.is_none() {
            object.kept_from = path.cloned();
            object.kept_by = Some(run.number);
        }
        object.kept = state.content.map(|file| (run.number, file)).or(object.kept);
        object.loses_edit |= object.is_edited;
    }
}

/// Whether the last change to `version` may have been `run`'s. An `undo` has nobody to note when it was killed.
fn was_during(run: &RecordedRun, version: &Version) -> bool {
    run.header.undoes.is_some() || run.ended.is_none_or(|ended| version.ctime <= ended)
}
