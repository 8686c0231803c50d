//! A repository that a run has destroyed after somebody else had committed in it.
//!
//! As it was before the run, it would lack those commits. So it comes back as it was when it was destroyed: history stays.
//! In the same way, a commit of somebody else's that a run has pruned needs the run's own objects that went with it.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::GitLog;
use super::role::Role;
use crate::changes::change::beneath;
use crate::changes::git_edits::GitEdits;
use crate::changes::plan::{Author, Origin, Proof, Source, Step};
use crate::changes::undo::Rewind;
use crate::changes::{Change, Item};
use crate::git::refs::{HEAD, git_path};
use crate::sys::backing::nanoseconds;
use crate::sys::path::{RelPath, ancestors};

impl Rewind {
    pub(super) fn keep_history_of_destroyed(&mut self, log: &GitLog) {
        let heads = self.changes().filter(|it| it.path.is_named(HEAD) && it.old.is_none());
        let heads = Vec::from_iter(heads.filter_map(|it| it.new.clone().filter(|new| new.stat.is_regular())));
        for head in heads {
            let top = head.at.parent();
            let objects = self.change_at(&top.with("objects")).and_then(|it| it.new.clone());
            if let Some(objects) = objects.filter(|_| self.has_others_history(&top)) {
                self.bring_back_repository(log, &top, &head, &objects);
            }
        }
    }

    /// For a repository that has stayed in place.
    pub(super) fn keep_objects_of_pruned(&mut self, log: &GitLog, top: &RelPath) {
        let objects = top.with("objects");
        let is_object = |path: &RelPath| path.starts_with(&objects) && Role::of(&path.below(top)) == Role::Object;
        let gone = self.changes().filter(|it| it.old.is_none() && is_object(&it.path));
        let others = gone.filter_map(|it| it.new.as_ref()).find(|then| self.is_young(then));
        let dir = GitEdits::new(self.root.dir(), top).item(&git_path("objects"));
        if let Some((file, dir)) = others.cloned().zip(dir.ok().flatten()) {
            // A fetch has a `.keep` only while it works.
            let is_needed = |path: &RelPath| is_object(path) && !path.bytes().ends_with(b".keep");
            let lost = beneath(&log.last_kept, top).map(|(path, _)| path);
            let lost = Vec::from_iter(lost.filter(|path| is_needed(path) && self.step_at(path).is_none()));
            self.bring_back_last_files(log, lost, &file, &dir);
        }
    }

    fn is_young(&self, then: &Item) -> bool {
        !then.is_dir() && nanoseconds(then.stat.mtime) > self.span.time.into()
    }

    /// What a run has made does not come back. So an object that does, and is younger than the run, is somebody else's.
    fn has_others_history(&self, top: &RelPath) -> bool {
        let is_young = |then: &Item| self.is_young(then);
        self.changes()
            .any(|change| match change.path.inside(top).map(|inner| Role::of(&inner)) {
                Some(Role::Refs) => {
                    change.old.is_none() && (change.conflict.is_some() || change.new.iter().any(is_young))
                }
                Some(Role::Object) => change.new.iter().any(is_young),
                _ => false,
            })
    }

    fn bring_back_repository(&mut self, log: &GitLog, top: &RelPath, like_file: &Item, like_dir: &Item) {
        let is_history = |path: &&RelPath| {
            matches!(
                Role::of(&path.below(top)),
                Role::Object | Role::Refs | Role::Log | Role::Index
            )
        };
        let paths = beneath(&log.last_kept, top).map(|(path, _)| path).filter(is_history);
        self.bring_back_last_files(log, paths.collect(), like_file, like_dir);
        for Step { change, .. } in &mut self.steps {
            if change.old.is_none()
                && change
                    .path
                    .inside(top)
                    .is_some_and(|it| Role::of(&it) != Role::Ordinary)
            {
                change.conflict = None;
            }
        }
        if self.selection.has(top) {
            let line = format!("git: {top} comes back as it was when it was deleted, since others had committed in it");
            self.git.lines.push(line);
        }
    }

    /// Those of `paths` that are gone come back as they were when they were removed. They get the owner of `like_file`, and
    /// the directories that are missing that of `like_dir`.
    fn bring_back_last_files(&mut self, log: &GitLog, paths: Vec<&RelPath>, like_file: &Item, like_dir: &Item) {
        let store = Arc::new(self.span.store.dir().clone());
        let is_gone = |path: &RelPath| self.root.dir().inspect(path).is_err();
        let mut last = BTreeMap::new();
        for path in paths.into_iter().filter(|path| is_gone(path)) {
            let (kept, version) = &log.last_kept[path];
            let mut file = like_file.with_content(path, b"");
            (file.made, file.stat.size, file.stat.mode) = (None, version.size, version.mode & 0o777);
            let source = Source {
                dir: store.clone(),
                path: kept.clone(),
                proof: Proof::Private,
            };
            last.insert(path.clone(), (file, Some(source)));
            for dir in ancestors(path).filter(|dir| self.step_at(dir).is_none() && is_gone(dir)) {
                last.insert(dir.clone(), (like_dir.with_content(&dir, b""), None));
            }
        }
        self.steps.retain(|step| !last.contains_key(&step.change.path));
        for (path, (new, source)) in last {
            let origin = Origin {
                kept_from: Some(path.clone()),
                ..Origin::default()
            };
            let change = Change {
                path,
                new: Some(new),
                ..Change::default()
            };
            let author = Author::Restored(Box::new(origin));
            self.steps.push(Step { change, author, source });
        }
        self.steps.sort_by(|a, b| a.change.path.cmp(&b.change.path));
    }
}
