//! A repository that a run has destroyed after somebody else had committed in it.
//!
//! As it was before the run, it would lack those commits. So it comes back as it was when it was destroyed: history stays.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::GitLog;
use super::role::Role;
use crate::changes::change::beneath;
use crate::changes::plan::{Author, Origin, Proof, Source, Step};
use crate::changes::undo::Rewind;
use crate::changes::{Change, Item};
use crate::git::refs::HEAD;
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
                self.bring_back_last_files(log, &top, &head, &objects);
            }
        }
    }

    /// What a run has made does not come back. So an object that does, and is younger than the run, is somebody else's.
    fn has_others_history(&self, top: &RelPath) -> bool {
        let is_young = |then: &Item| !then.is_dir() && nanoseconds(then.stat.mtime) > self.span.time.into();
        self.changes()
            .any(|change| match change.path.inside(top).map(|inner| Role::of(&inner)) {
                Some(Role::Refs) => {
                    change.old.is_none() && (change.conflict.is_some() || change.new.iter().any(is_young))
                }
                Some(Role::Object) => change.new.iter().any(is_young),
                _ => false,
            })
    }

    /// Files get the owner of `like_file`, and the directories that are missing that of `like_dir`.
    fn bring_back_last_files(&mut self, log: &GitLog, top: &RelPath, like_file: &Item, like_dir: &Item) {
        let store = Arc::new(self.span.store.dir().clone());
        let is_gone = |path: &RelPath| self.root.dir().inspect(path).is_err();
        let mut last = BTreeMap::new();
        for (path, (kept, version)) in beneath(&log.last_kept, top) {
            if matches!(
                Role::of(&path.below(top)),
                Role::Object | Role::Refs | Role::Log | Role::Index
            ) && is_gone(path)
            {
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
        }
        self.steps.retain(|step| !last.contains_key(&step.change.path));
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
        if self.selection.has(top) {
            let line = format!("git: {top} comes back as it was when it was deleted, since others had committed in it");
            self.git.lines.push(line);
        }
    }
}
