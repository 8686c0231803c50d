//! Notices, while the steps are played backwards, what the host has done in between.

use super::Replay;
use crate::changes::Conflict;
use crate::changes::plan::Patch;
use crate::changes::undo::edits::HostEdit;
use crate::changes::undo::past::{NameHistory, NameIndex, ObjectIndex, PastObject};
use crate::changes::undo::ranges::{self, WrittenRanges};
use crate::changes::undo::reading::Content;
use crate::changes::undo::record::{KeptContent, SMALL, SeenObject};
use crate::git::dot_git_above;
use crate::git::index::staged_digest;
use crate::sys::backing::{Kind, Version};
use crate::sys::path::{NameBuf, RelPath};

impl Replay<'_> {
    /// Whether `name` has what a step has `seen` there. Editors and git write a file by replacing it, so another of the same
    /// type counts as that very one from here on.
    pub(super) fn recognise(&mut self, name: NameIndex, seen: &SeenObject) -> bool {
        if self.tree.has(name, seen) {
            return true;
        }
        let Some(object) = self.tree.names[name].object else {
            return false;
        };
        // With hard links, the other names would not follow.
        let can_stand_in = self.tree.objects[object].version().is_some_and(|found| {
            found.file_type() == seen.version.file_type() && (seen.is_dir() || found.nlink.max(seen.version.nlink) == 1)
        });
        if can_stand_in {
            self.tree.by_key_then.insert(seen.key(), object);
        }
        can_stand_in
    }

    /// Something is about to come back to `name`, which a step has freed. What is there is the host's. If a later step has
    /// destroyed that, it is noted as an edit. Returns the conflict that the name is to have.
    pub(super) fn give_way(&mut self, name: NameIndex) -> Option<Conflict> {
        let taken = &self.tree.names[name];
        let Some(hosts) = taken.object else {
            return taken.conflict;
        };
        let object = &mut self.tree.objects[hosts];
        let found = object
            .content()
            .filter(|it| matches!(it, Content::Kept(kept) if kept.version.nlink == 1));
        if found.is_none() {
            return taken.conflict.or(taken.now_at.is_none().then_some(Conflict::Made));
        }
        if let Some(now) = &taken.now_at {
            now.history.set(NameHistory::Accounted);
        }
        (object.is_later, object.replaces) = (true, None);
        self.edits.push((hosts, HostEdit::Content { left: None, found }));
        taken.conflict
    }

    /// Whether the directory that a run has just made under `name` has something in it, which the host must have put there.
    /// If the run has changed or removed that later, it can only come back with the directory.
    pub(super) fn holds_hosts_work(&self, name: NameIndex, path: &RelPath) -> bool {
        // Git's other directories, such as that of one worktree or of a rebase, are of no use in part.
        let may_stay = dot_git_above(path).is_none() || path.is_named("worktrees") || path.parent().is_named("objects");
        // No step says who has made what is skipped.
        let is_hosts = |(inner, &child): (&NameBuf, &NameIndex)| {
            self.tree.names[child].object.is_some() && !self.rewind.skip.has(&path.join(inner.as_name()), Kind::Dir)
        };
        may_stay && self.tree.is_dir(name) && self.tree.names[name].children.iter().any(is_hosts)
    }

    /// An object under no name for the file that a step has `seen`, and that the host has deleted since.
    pub(super) fn deleted_file(&mut self, seen: &SeenObject) -> ObjectIndex {
        let known = [&self.tree.by_key_then, &self.deleted_by_key].map(|by_key| by_key.get(&seen.key()).copied());
        let known = known.into_iter().flatten().find(|object| self.deleted.contains(object));
        known.unwrap_or_else(|| {
            let object = self.tree.new_object(PastObject::default());
            self.deleted.insert(object);
            self.deleted_by_key.insert(seen.key(), object);
            // If the host has only renamed it, the tree may know it by that name.
            self.tree.by_key_then.entry(seen.key()).or_insert(object);
            object
        })
    }

    /// Goes back over one step on `object`. If it was next seen other than that step left it, the host has been at it.
    pub(super) fn look_at_metadata(&mut self, object: ObjectIndex, before: &SeenObject) {
        let left = self.left.remove(&before.key());
        let Some(next) = self.tree.objects[object].next_seen.replace(before.version) else {
            return;
        };
        let is_as_left = match left {
            Some(left) => left.is_still(&next),
            // The log does not say how it was left, so it was being written when the run ended.
            None => before.version.is_still(&next) || self.may_be_from_run(&next),
        };
        if !is_as_left {
            self.tree.objects[object].may_be_edited = true;
            let [left, found] = [left.unwrap_or(before.version).mode, next.mode];
            self.edits.push((object, HostEdit::Attributes { left, found }));
        }
    }

    /// Goes back over a stretch of writes to `object`, or over its making. `link` is the text that a symlink was made with.
    pub(super) fn look_at_content(&mut self, object: ObjectIndex, before: &SeenObject, link: Option<Vec<u8>>) {
        let written = self.written.remove(&(self.run.number, before.key()));
        let left = written.and_then(|written| written.kept(self.run.number));
        let may_be_edited = std::mem::take(&mut self.tree.objects[object].may_be_edited);
        if self.deleted.remove(&object) {
            return self.edits.push((object, HostEdit::Content { left, found: None }));
        }
        // Without a copy, the run has removed it as it had left it.
        let found = self.tree.objects[object].content().or(self.not_kept.remove(&object));
        let Some(found) = found.filter(|_| !self.refreshed.remove(&object)) else {
            return;
        };
        // Other metadata does not prove an edit, and the same does not rule one out. Only the content can tell.
        let root = self.tree.root;
        if let Some(stretches) = self.tree.ranges.remove(&object) {
            return self.look_before_ranges(object, &stretches, (left, found), may_be_edited);
        }
        let is_as_left = match (written, link) {
            (Some(written), _) => root.open(&found).and_then(|(file, _)| written.is_in(&file)).ok(),
            (None, Some(text)) => root.link(&found).map(|found| found == text),
            (None, None) => None,
        };
        if !is_as_left.unwrap_or(!may_be_edited) {
            let found = Some(found);
            self.edits.push((object, HostEdit::Content { left, found }));
        }
    }

    /// The same, if later `stretches` have made `found` of what was left. Their writes must not pass for the host's.
    fn look_before_ranges(
        &mut self,
        object: ObjectIndex,
        stretches: &[WrittenRanges],
        (left, found): (Option<KeptContent>, Content),
        may_be_edited: bool,
    ) {
        let take_back = || {
            let (base, size) = self.tree.root.open(&found).ok()?;
            let back = ranges::take_back(stretches, &base, size).ok()?;
            let text = back.patch.unwrap_or_else(|| Patch::unchanged(size)).read(&base, SMALL);
            (!back.has_overlap).then_some(text.ok())
        };
        let (left, found) = match take_back() {
            Some(_) if !may_be_edited => return,
            Some(Some(text)) if left.is_some() => (left, Content::Text(text.into())),
            _ => (None, found),
        };
        let found = Some(found);
        self.edits.push((object, HostEdit::Content { left, found }));
    }

    /// Whether the last change to `version` may have been the run's. A mount has a supervisor that notes when it ended. An
    /// `undo` has none, so anything may be from a killed one.
    pub(super) fn may_be_from_run(&self, version: &Version) -> bool {
        self.run.header.undoes.is_some() || self.run.ended.is_none_or(|ended| version.ctime <= ended)
    }

    /// The host's `git status` replaces the index with a new file that has the same entries. That is no edit, so the new
    /// file counts as the one that the run `left` under `name`.
    pub(super) fn accept_refreshed_index(&mut self, name: NameIndex, path: &RelPath, left: &SeenObject) {
        let (Some(staged), Some(object)) = (self.staged.remove(&left.key()), self.tree.names[name].object) else {
            return;
        };
        if !self.tree.has(name, left) && self.staged_in(object, path) == Some(staged) {
            self.tree.by_key_then.insert(left.key(), object);
            self.tree.objects[object].next_seen = None;
            self.refreshed.insert(object);
        }
    }

    fn staged_in(&self, index: ObjectIndex, path: &RelPath) -> Option<String> {
        let content = self.tree.objects[index].content()?;
        let (file, _) = self.tree.root.open(&content).ok()?;
        let top = self.rewind.root.dir();
        match top.descend_to_parent(path) {
            Ok((git_dir, _)) => staged_digest(&git_dir, &file),
            // The directory is gone. Only a split index needs it, so any other will do.
            Err(_) => staged_digest(top, &file),
        }
    }
}
