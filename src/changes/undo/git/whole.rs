//! The repositories that a run has made or replaced, and the files that stay because of what the host's git has done.

use std::collections::{BTreeMap, BTreeSet};

use gix_hash::ObjectId;

use super::worktrees::main_work_tree;
use super::{GitLog, text_then};
use crate::changes::Change;
use crate::changes::plan::Step;
use crate::changes::trees::walk_readable;
use crate::changes::undo::Rewind;
use crate::contain::door::Dir;
use crate::git::refs::HEAD;
use crate::git::{Files, MAX_TEXT, Repository, is_checkout_of};
use crate::sys::backing::nanoseconds;
use crate::sys::path::{RelPath, absolute_spelling, ancestors};

/// Files of a work tree, which is given by its absolute path.
#[derive(Clone)]
pub enum HostsFiles {
    /// Somebody works in a repository or a worktree that a run has made. Its `.git` stays, and so does all else if the run
    /// has made that directory too.
    Checkout(RelPath),
    /// The same for a worktree, with the blobs that it began with. Its files go back to those.
    Worktree(RelPath, BTreeMap<RelPath, ObjectId>, Box<Repository<'static>>),
    /// These are another branch's by now.
    Switched(RelPath, BTreeMap<RelPath, SwitchedFile>),
}

#[derive(Clone, Copy)]
pub struct SwitchedFile {
    /// What the index had before the run.
    pub(super) blob: Option<ObjectId>,
    /// Whether the switch has taken out all that the run had done until then. What is left to undo has come after it.
    pub(super) is_taken_out: bool,
}

impl Rewind {
    /// Such a repository is a directory like any other, unless somebody else has worked in it.
    pub(super) fn take_back_whole(&mut self, top: &RelPath, root_path: &RelPath, log: &GitLog) {
        let goes = self
            .change_at(&top.with(HEAD))
            .is_some_and(|change| change.new.is_none());
        let has_steps = self.changes().any(|change| change.path.starts_with(top));
        let is_replaced = |step: &Step| step.change.old.is_some() && step.change.path.starts_with(top);
        if !has_steps || (!goes && !self.steps.iter().any(is_replaced)) {
            return;
        }
        // Where a repository comes back, only commits are a reason to refuse. Anything else is a conflict.
        let history = ["objects", "refs", "reftable", "worktrees", "modules"].map(|name| top.with(name));
        let searched = if goes { std::slice::from_ref(top) } else { &history };
        let has_commits = |dir| has_others_files(self.root.dir(), dir, self.span.time, log, |path| self.step_at(path));
        if !searched.iter().any(has_commits) {
            let indexes = self
                .steps
                .iter_mut()
                .filter(|step| step.change.path.starts_with(top) && step.change.path.is_named("index"));
            indexes.for_each(|step| step.change.conflict = None);
        } else if goes {
            let config = self.root.dir().text(&top.with("config")).unwrap_or_default();
            let work_tree = main_work_tree(&root_path.concat(top), &config);
            self.git.hosts_files.extend(work_tree.map(HostsFiles::Checkout));
            self.leave_out(|step| step.change.path.starts_with(top));
            if self.selection.has(top) {
                self.git.lines.push(format!(
                    "git: the repository {top} stays, since it has been worked in after the run made it"
                ));
            }
        } else if self.selection.touches(top) {
            let why =
                "it has been worked in since the run replaced it, and those commits would be lost; move it away first";
            self.git.refusals.push((top.clone(), why.into()));
        }
    }

    pub fn leave_hosts_files(&mut self, all: &[HostsFiles]) {
        let root = absolute_spelling(self.root.path()).unwrap_or_default();
        for files in all {
            let (HostsFiles::Checkout(work_tree)
            | HostsFiles::Worktree(work_tree, ..)
            | HostsFiles::Switched(work_tree, _)) = files;
            let Some(top) = work_tree.inside(&root) else { continue };
            match files {
                HostsFiles::Checkout(_) if self.git.made_dirs.contains(&top) => {
                    self.leave_out(|step| step.change.path.starts_with(&top));
                }
                HostsFiles::Checkout(_) => self.leave_out(|step| step.change.path == top.with(".git")),
                HostsFiles::Worktree(_, blobs, repository) => self.go_back_to_checkout(&top, blobs, repository),
                HostsFiles::Switched(_, blobs) => self.leave_out(|step| {
                    let file = step.change.path.inside(&top).and_then(|path| blobs.get(&path));
                    let is_clean = step.change.old.is_some() && step.change.conflict.is_none();
                    let blob = file
                        .filter(|file| !(file.is_taken_out && is_clean))
                        .map(|file| file.blob);
                    // What was not committed before the run is on no branch, and still has to come back.
                    let is_merged = step.change.new.as_ref().is_some_and(|new| new.made.is_some());
                    blob.is_some_and(|blob| match text_then(step).filter(|_| !is_merged) {
                        Some(text) => blob.is_some_and(|id| is_checkout_of(id, &text)),
                        None => true,
                    })
                }),
            }
        }
    }

    /// The steps beneath `top` would delete each file. One of the `blobs` stays instead, and loses only the run's edits.
    fn go_back_to_checkout(&mut self, top: &RelPath, blobs: &BTreeMap<RelPath, ObjectId>, repository: &Repository<'_>) {
        let mut objects = repository.objects();
        let mut unedited = BTreeSet::from([top.with(".git")]);
        for number in 0..self.steps.len() {
            let Change {
                path,
                old,
                new,
                conflict,
            } = &self.steps[number].change;
            let blob = path.inside(top).and_then(|inner| blobs.get(&inner));
            let (Some(&id), Some(old), None) = (blob, old, new) else {
                continue;
            };
            let as_left = conflict.map_or(Some(old), |_| self.as_left.get(path));
            let is_edited = as_left
                .and_then(|it| self.read(it, MAX_TEXT).ok())
                .is_some_and(|text| !is_checkout_of(id, &text));
            let first = (is_edited && old.stat.is_regular()).then(|| objects.read(id, gix_object::Kind::Blob));
            // The blob of a file in LFS only says where its content is.
            match first
                .flatten()
                .filter(|blob| !blob.starts_with(b"version https://git-lfs"))
            {
                Some(blob) => self.steps[number].change.new = Some(old.with_content(path, &blob)),
                None => drop(unedited.insert(path.clone())),
            }
        }
        self.leave_out(|step| unedited.contains(&step.change.path));
        let filled = self.changes().filter(|it| it.new.is_some() && it.path.starts_with(top));
        let filled = BTreeSet::from_iter(filled.flat_map(|it| ancestors(&it.path)));
        self.steps
            .retain(|step| step.change.new.is_some() || !filled.contains(&step.change.path));
    }

    /// Takes steps away, with those of the directories that would be made only for them, or removed with them.
    fn leave_out(&mut self, is_left: impl Fn(&Step) -> bool) {
        let left = Vec::from_iter(self.steps.extract_if(.., |step| is_left(step)));
        let above = |step: &Step| ancestors(&step.change.path);
        let affected = BTreeSet::from_iter(left.iter().flat_map(above));
        let staying = BTreeSet::from_iter(left.iter().filter(|step| step.change.old.is_some()).flat_map(above));
        let fills = |step: &&Step| step.change.new.is_some() && !affected.contains(&step.change.path);
        let filled = BTreeSet::from_iter(self.steps.iter().filter(fills).flat_map(above));
        self.steps.retain(|Step { change, .. }| match change.old {
            Some(_) if change.is_between_dirs() => true,
            Some(_) => !staying.contains(&change.path),
            None => !affected.contains(&change.path) || filled.contains(&change.path),
        });
    }
}

/// Whether `top` holds a file that somebody else has made or changed since `start`. Even `git status` replaces an index, so
/// that does not count.
pub(super) fn has_others_files<'a>(
    root: &Dir,
    top: &RelPath,
    start: i64,
    log: &GitLog,
    step_at: impl Fn(&RelPath) -> Option<&'a Step>,
) -> bool {
    let mut has_found = false;
    if let Ok(dir) = root.descend(top) {
        walk_readable(&dir, |found| {
            let is_older = || {
                found
                    .dir
                    .stat(found.name)
                    .is_ok_and(|stat| nanoseconds(stat.ctime) < start.into())
            };
            let path = top.concat(&found.path);
            // What a run has written anew as it was before, such as the same object, needs no step.
            let is_runs = || match step_at(&path) {
                Some(step) => step.change.conflict.is_none(),
                None => log.touch_at(&path).has_arrived || is_older(),
            };
            has_found |= !found.file_type.is_dir() && !found.path.is_named("index") && !is_runs();
            !has_found
        });
    }
    has_found
}
