//! Gives each index and ref of a plan the marks that it would get in a mount, before it lands.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::sync::Arc;

use rustix::io::Errno;

use super::{Landing, Stopped, Task, Written, stopped_at};
use crate::changes::Item;
use crate::changes::marks::{IndexFrom, MarkError, Marks};
use crate::changes::plan::Source;
use crate::changes::trust::{Trust, TrustRecords, WorkTrees};
use crate::git::Repository;
use crate::git::index::MAX_INDEX;
use crate::git::refs::{holds_refs, split_worktree};
use crate::rules::{Preset, RuleSet, Rules};
use crate::sys::path::{RelPath, ancestors};

/// What is opened or compiled when the first such file is met.
#[derive(Default)]
pub(super) struct Marking {
    records: OnceCell<Option<Option<Arc<TrustRecords>>>>,
    rules: OnceCell<Option<Rules>>,
}

/// An index, or a file that holds refs.
struct MarkedFile {
    common_dir: RelPath,
    /// Its path in there.
    inner: RelPath,
}

type Marked<T> = Result<T, MarkError>;

impl Landing<'_> {
    /// Writes the file or directory of `task`, or does nothing for a deletion.
    pub(super) fn add_marked(&mut self, task: &Task<'_>) -> Written {
        let Some(file) = self.marked_file(task).filter(|_| task.new.is_some()) else {
            return self.add(task).map_err(stopped_at(task.path));
        };
        let marked = self.before_file(task, &file)?;
        let new = marked.as_ref().or(task.new);
        let added = self.add(&Task { new, ..*task }).map_err(stopped_at(task.path));
        added.and(self.after_file(task, &file))
    }

    pub(super) fn delete_marked(&self, task: &Task<'_>) -> Written {
        let Some(file) = self.marked_file(task) else {
            return self.delete(task).map_err(stopped_at(task.path));
        };
        self.before_file(task, &file)?;
        let deleted = self.delete(task).map_err(stopped_at(task.path));
        deleted.and(self.after_file(task, &file))
    }

    fn before_file(&self, task: &Task<'_>, file: &MarkedFile) -> Written<Option<Item>> {
        let marked = self.on_marks(&file.common_dir, |marks, work_trees| {
            self.mark_before(task, file, marks, work_trees)
        });
        Ok(marked.map_err(|error| Stopped::because(task.path, &error))?.flatten())
    }

    fn after_file(&self, task: &Task<'_>, file: &MarkedFile) -> Written {
        let after = self.on_marks(&file.common_dir, |marks, work_trees| match is_index(&file.inner) {
            true => marks.refresh(&split_worktree(&file.inner).0),
            false => marks.after_ref(&file.inner, &|| work_trees.clone()),
        });
        after.map(drop).map_err(|error| Stopped::because(task.path, &error))
    }

    /// Some repositories are whole only now, and files that were moved back have not been looked into.
    pub(super) fn finish_marks(&self, tasks: &[Task<'_>]) -> Written {
        let files = tasks.iter().filter_map(|task| self.marked_file(task));
        let mut common_dirs = BTreeSet::from_iter(files.map(|file| file.common_dir));
        common_dirs.extend(self.plan.git_dirs.iter().cloned());
        for dir in common_dirs {
            // The objects of a caller's new repository have come before it was one.
            let is_new = self
                .plan
                .step_at(&dir.with("objects"))
                .is_some_and(|it| it.is_callers() && it.change.old.is_none());
            let refreshed = self.on_marks(&dir, |marks, work_trees| {
                if is_new {
                    marks.trust.note_unlisted()?;
                    marks.examine_heads(work_trees, false)?;
                }
                marks.examine_awaited(&|| work_trees.clone())?;
                marks.refresh_all()
            });
            refreshed.map_err(|error| Stopped::because(&dir, &error))?;
        }
        Ok(())
    }

    /// What the index of `task` must be instead, if it is one.
    fn mark_before(
        &self,
        task: &Task<'_>,
        file: &MarkedFile,
        marks: &Marks<'_>,
        work_trees: &WorkTrees<'_>,
    ) -> Marked<Option<Item>> {
        let read = |new| Source::read(task.step.source.as_ref(), new, MAX_INDEX);
        // What is only moved back has no copy to read.
        let content = match task.new.map(read).transpose() {
            Err(_) if task.step.origin().is_some() => return Ok(None),
            content => content?,
        };
        let is_restored = task.step.origin().is_some();
        if !is_index(&file.inner) {
            let may_be_incomplete = is_restored || !self.plan.git_dirs.contains(&file.common_dir);
            return marks
                .before_ref(&file.inner, content.as_deref(), may_be_incomplete, &|| {
                    work_trees.clone()
                })
                .map(|()| None);
        }
        let Some(new) = task.new else { return Ok(None) };
        let modified = new.stat.mtime.tv_sec;
        let from = match is_restored {
            true => IndexFrom::Past(modified),
            false => IndexFrom::Overlay(work_trees, modified),
        };
        let marked = match marks.before_index(&split_worktree(&file.inner).0, content.as_deref(), from) {
            // The host had it so before, and no git can read it.
            Err(MarkError::Forged(_)) if is_restored => None,
            marked => marked?,
        };
        // What lands is what was checked, even if the file that it was read from changes.
        let made = marked.or(content).map(Into::into);
        Ok(Some(Item { made, ..new.clone() }))
    }

    fn marked_file(&self, task: &Task<'_>) -> Option<MarkedFile> {
        let is_telling = |name: &[u8]| matches!(name, b"index" | b"HEAD" | b"packed-refs" | b"refs" | b"reftable");
        if task.new.or(task.old)?.is_dir() || !task.path.names().any(|name| is_telling(name.bytes())) {
            return None;
        }
        ancestors(task.path).find_map(|common_dir| {
            let inner = task.path.below(&common_dir);
            let is_one = (is_index(&inner) || holds_refs(&inner)) && self.repository_at(&common_dir).is_some();
            is_one.then_some(MarkedFile { common_dir, inner })
        })
    }

    fn repository_at(&self, common_dir: &RelPath) -> Option<Repository<'static>> {
        Repository::if_whole(self.root.dir().descend(common_dir).ok()?)
    }

    /// `None` unless a whole repository is there, and runs with the preset have had to do with it.
    fn trusted(&self, common_dir: &RelPath) -> Marked<Option<(Repository<'static>, Arc<Trust>)>> {
        let policy = &self.plan.policy;
        let Some(repository) = self.repository_at(common_dir) else {
            return Ok(None);
        };
        let records = self
            .marking
            .records
            .get_or_init(|| TrustRecords::open(&policy.config.survey).ok());
        let trust = match records.as_ref().ok_or(Errno::ACCESS)? {
            Some(records) if policy.has_preset() => Some(records.of(&repository)?),
            Some(records) => records.find(&repository)?,
            None => None,
        };
        Ok(trust.map(|trust| (repository, trust)))
    }

    /// `None` as for [`Self::trusted`].
    fn on_marks<T>(
        &self,
        common_dir: &RelPath,
        work: impl FnOnce(&Marks<'_>, &WorkTrees<'_>) -> Marked<T>,
    ) -> Marked<Option<T>> {
        let policy = &self.plan.policy;
        let Some((repository, trust)) = self.trusted(common_dir)? else {
            return Ok(None);
        };
        let rules = self.marking.rules.get_or_init(|| {
            let sets = || policy.sources.iter().map(|source| &source.set);
            let patterns =
                |all: Vec<&String>| Vec::from_iter(all.into_iter().filter(|it| !it.starts_with('!')).cloned());
            // Any of the runs may have committed at a path that only its own rules guard.
            let set = RuleSet {
                preset: Preset::Agent,
                hide: patterns(sets().flat_map(|set| &set.hide).collect()),
                protect: patterns(sets().flat_map(|set| &set.protect).collect()),
            };
            policy.config.compile(set, Vec::new(), false).ok()
        });
        let rules = rules.as_ref().ok_or(Errno::INVAL)?;
        let work_trees = WorkTrees::of_git_dir(rules, self.root, &policy.config.survey, common_dir);
        trust.catch_up(&repository, &work_trees)?;
        // The plan has git's lock on each index that it changes. A lock that it removes keeps git away as well.
        let is_planned = |place: &RelPath, name| self.plan.step_at(&common_dir.concat(place).with(name)).is_some();
        let has_index_lock = |place: &RelPath| is_planned(place, "index") || is_planned(place, "index.lock");
        let marks = Marks {
            root: self.root,
            rules,
            repository: &repository,
            trust: &trust,
            has_index_lock: &has_index_lock,
        };
        work(&marks, &work_trees).map(Some)
    }
}

/// `inner` is a path in a common directory.
fn is_index(inner: &RelPath) -> bool {
    split_worktree(inner).1.bytes() == b"index"
}
