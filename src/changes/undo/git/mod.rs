//! Takes back what runs did to git repositories as git would, and not file by file.
//!
//! This edits the steps that the comparison has found. `whole` deals with a repository that a run has made or replaced, and
//! `destroyed` with one that it has deleted. One that has stayed in place gets a [`GitUndo`], which goes by what the `log` says that the runs meant:
//!
//! | | goes back | in |
//! | --- | --- | --- |
//! | a ref | unless somebody has moved it, checked it out or built on it since | `playback`, `refs` |
//! | the stash | entry by entry | `stashes` |
//! | an index | path by path | `index` |
//! | a config | key by key | `files` |
//! | objects and reflogs | what was removed comes back, and what was added stays | `files` |
//! | a linked worktree that came or went | as a whole, unless somebody works there | `worktrees` |
//!
//! If the log does not tell how the refs moved, `untold` works that out from the kept files. `report` has the words.

mod destroyed;
mod files;
mod index;
mod log;
mod playback;
mod refs;
mod report;
mod role;
mod stashes;
mod untold;
mod whole;
mod worktrees;

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashSet;
use gix_hash::ObjectId;
use rustix::io::{Errno, Result};

pub use log::GitLog;
pub use whole::HostsFiles;

use super::Rewind;
use super::record::{GitEvent, repository_above};
use crate::changes::git_edits::GitEdits;
use crate::changes::plan::{Author, Origin, Source, Step};
use crate::changes::{Change, Conflict};
use crate::contain::door::Dir;
use crate::git::refs::{HEAD, MAX_PACKED_REFS, RefError, RefTable, RefUpdate, STASH, git_path};
use crate::git::{ObjectReader, Repository};
use crate::sys::path::{RelPath, Selection};
use report::Report;
use role::Role;

/// What `undo` does about the repositories in a root, beyond its steps.
#[derive(Default)]
pub struct GitOutcome {
    /// For the user, and escaped.
    pub lines: Vec<String>,
    /// Whether git's own files are listed like any others.
    pub lists_files: bool,
    /// Files that are not to be taken back. They may lie in another root.
    pub hosts_files: Vec<HostsFiles>,
    pub(super) refusals: Vec<(RelPath, String)>,
    /// The repositories that have stayed in place.
    repositories: Vec<RelPath>,
    /// The directories that the runs have made.
    made_dirs: BTreeSet<RelPath>,
    /// The repositories, and the git directories of their worktrees.
    pub(super) dirs: Vec<RelPath>,
}

/// One repository that has stayed in place. A `place` is the path in it of a worktree's git directory, which is empty for
/// the main one.
struct GitUndo<'a> {
    root: &'a Dir,
    /// The root's absolute path.
    root_path: &'a RelPath,
    top: RelPath,
    repository: Repository<'static>,
    /// With those that come back.
    objects: ObjectReader<'static>,
    own_objects: HashSet<ObjectId>,
    log: &'a GitLog,
    /// The newest comes first.
    events: Vec<GitEvent>,
    /// Whether the logs have events at all.
    is_told: bool,
    /// Whether those tell of every move of a ref.
    tells_refs: bool,
    /// When the span began.
    start: i64,
    /// The steps beneath `top`, by their paths in the root.
    steps: BTreeMap<RelPath, Step>,
    /// The places that were there all along, those that `undo` removes, and the rest.
    worktrees: BTreeSet<RelPath>,
    going_worktrees: BTreeSet<RelPath>,
    new_worktrees: BTreeSet<RelPath>,
    /// The places in whose `HEAD` reflog somebody else has made an entry since the run's.
    with_others_work: BTreeSet<RelPath>,
    now: RefTable,
    after: RefTable,
    report: Report,
    hosts_files: Vec<HostsFiles>,
}

impl GitOutcome {
    /// The lines stand for the files that git keeps for itself, unless the user has asked for those.
    pub(super) fn is_listed(&self, path: &RelPath, selection: &Selection) -> bool {
        let is_named = |top: &RelPath| selection.paths().iter().any(|named| named.starts_with(top));
        let is_gits = |top: &&RelPath| path.inside(top).is_some_and(|inner| Role::of(&inner) != Role::Ordinary);
        self.lists_files || self.repositories.iter().filter(is_gits).all(is_named)
    }
}

impl Rewind {
    pub(super) fn take_back_git(&mut self, mut log: GitLog) {
        let root = self.root.dir().clone();
        let root_path = crate::sys::path::absolute_spelling(self.root.path()).unwrap_or_default();
        self.git.made_dirs = std::mem::take(&mut log.made_dirs);
        self.keep_history_of_destroyed(&log);
        // Inner ones come first.
        for top in self.touched_repositories(&log).into_iter().rev() {
            let Some(repository) = root.descend(&top).ok().and_then(Repository::if_whole) else {
                continue;
            };
            if !log.has_stayed(&root, &top.with("objects")) || !log.has_stayed(&root, &top.with("refs")) {
                self.take_back_whole(&top, &root_path, &log);
                continue;
            }
            self.keep_objects_of_pruned(&log, &top);
            let is_inside = |step: &mut Step| {
                step.change
                    .path
                    .inside(&top)
                    .is_some_and(|it| Role::of(&it) != Role::Ordinary)
            };
            let steps = self.steps.extract_if(.., is_inside);
            let mut undo = GitUndo {
                steps: steps.map(|step| (step.change.path.clone(), step)).collect(),
                events: log.events.remove(&top).unwrap_or_default(),
                own_objects: log.own_objects.remove(&top).unwrap_or_default(),
                objects: repository.objects(),
                is_told: self.span.runs.iter().all(|run| run.header.notes_git),
                tells_refs: false,
                start: self.span.time,
                worktrees: BTreeSet::new(),
                going_worktrees: BTreeSet::new(),
                new_worktrees: BTreeSet::new(),
                with_others_work: BTreeSet::new(),
                now: RefTable::default(),
                after: RefTable::default(),
                report: Report::default(),
                hosts_files: Vec::new(),
                top: top.clone(),
                root: &root,
                root_path: &root_path,
                log: &log,
                repository,
            };
            let outcome = undo.take_back();
            if self.selection.has(&top) {
                self.git
                    .refusals
                    .extend(outcome.err().map(|error| (top.clone(), error.to_string())));
                self.git.lines.extend(undo.report.lines(&top));
            } else if let Some(part) = undo
                .steps
                .keys()
                .find(|path| self.selection.has(path) && !path.is_named("config"))
            {
                let why = format!("git's own files go back only together; name {top} as a whole");
                self.git.refusals.push((part.clone(), why));
            }
            self.git
                .dirs
                .extend(undo.worktrees.iter().map(|place| top.concat(place)));
            self.git.repositories.push(top);
            self.git.hosts_files.extend(undo.hosts_files);
            self.steps.extend(undo.steps.into_values());
            self.steps.sort_by(|a, b| a.change.path.cmp(&b.change.path));
        }
        self.leave_hosts_files(&self.git.hosts_files.clone());
    }

    fn touched_repositories(&self, log: &GitLog) -> BTreeSet<RelPath> {
        // A repository that lies in a directory which has moved has steps, though no run has touched it.
        let heads = self
            .changes()
            .map(|change| &change.path)
            .filter(|path| path.is_named(HEAD));
        let mut dirs = BTreeMap::new();
        for path in log.touched.keys().chain(heads) {
            dirs.entry(path.parent()).or_insert(path);
        }
        let tops = dirs
            .into_values()
            .filter_map(|path| repository_above(self.root.dir(), path));
        tops.map(|(top, _)| top).chain(log.events.keys().cloned()).collect()
    }
}

impl GitUndo<'_> {
    fn take_back(&mut self) -> std::result::Result<(), RefError> {
        // Lines of git's files cannot be merged as text.
        for Step { change, .. } in self.steps.values_mut() {
            if change.new.as_ref().is_some_and(|new| new.made.is_some()) && !change.path.is_named("config") {
                change.conflict = Some(Conflict::Changed);
            }
        }
        self.add_objects_only();
        let refs = self.repository.all_refs();
        self.now = refs.clone().unwrap_or_default();
        self.sort_worktrees()?;
        self.tells_refs = self.is_told && refs.is_ok() && !self.has_untold_refs();
        let earlier_logs = self.take_earlier_logs();
        if self.tells_refs || (refs.is_ok() && !self.repository.uses_reftable()?) {
            self.take_back_refs()?;
            for place in self.worktrees.clone() {
                self.report.staged += self.take_back_index(&place)?;
                self.take_back_unfinished(&place)?;
                self.leave_switched_files(&place);
            }
        } else {
            self.take_back_as_files(refs.is_ok());
        }
        self.bring_back_logs(earlier_logs)?;
        self.take_back_other_files()?;
        self.mend_returning_worktrees()?;
        self.mend_directories();
        Ok(())
    }

    fn take_back_refs(&mut self) -> std::result::Result<(), RefError> {
        let stashes = self.repository.stashes(&mut self.objects)?;
        let as_files = (!self.tells_refs).then(|| self.tell_from_kept_files(&stashes));
        let stays = self.decide_refs();
        self.report.stays.extend(stays);
        let mut stashes_after = stashes::play_back(&stashes, &self.events);
        let count = stashes_after.len();
        stashes_after.retain(|entry| stashes.contains(entry) || self.has_object(entry.id));
        self.report.pruned_stashes = count - stashes_after.len();
        self.report.note_stashes(&stashes, &stashes_after);
        self.report.moves = self.now.moves_to(&self.after);

        // Where the kept files give just that, they are put back, which also mends those that git cannot read.
        if as_files.is_some_and(|refs| refs == self.after) && count == stashes_after.len() {
            return Ok(());
        }
        for inner in self.paths_of(Role::Refs) {
            let old = self.clean_step(&inner).and_then(|step| step.change.old.as_ref());
            if !old.is_some_and(|old| self.is_garbled_ref(old)) {
                self.leave_out(&inner);
            }
        }
        self.leave_out(&git_path("logs").with(STASH));
        // An `undo` that was killed may have written the list, and not yet the ref.
        let is_stale = stashes
            .last()
            .is_some_and(|it| Some(it.id) != self.now.id(&git_path(STASH)));
        let is_emptied = stashes.is_empty() && self.now.get(&git_path(STASH)).is_some();
        let has_touched_stashes = self.events.iter().any(|it| matches!(it, GitEvent::StashesBefore(_)));
        let has_other_stashes = stashes_after != stashes || (has_touched_stashes && (is_stale || is_emptied));
        let update = RefUpdate {
            moves: self.report.moves.clone(),
            message: "rootbound: undo".into(),
            stashes: has_other_stashes.then_some(stashes_after),
        };
        if !update.moves.is_empty() || update.stashes.is_some() {
            let mut edits = GitEdits::new(self.root, &self.top);
            edits.move_refs(&update, &mut self.objects)?;
            let changes = edits.changes;
            self.add_changes(changes);
        }
        Ok(())
    }

    /// The path in the root of what is at `inner` in the repository.
    fn at(&self, inner: &RelPath) -> RelPath {
        self.top.concat(inner)
    }

    fn staying_worktrees(&self) -> impl Iterator<Item = &RelPath> {
        self.worktrees.union(&self.new_worktrees)
    }

    /// The paths with a step that have `role`, in the repository itself or a worktree that was there all along.
    fn paths_of(&self, role: Role) -> Vec<RelPath> {
        let inner = self.steps.keys().map(|path| path.below(&self.top));
        let is_in_place = |inner: &RelPath| self.worktrees.contains(&role::place_of(inner));
        inner
            .filter(|inner| Role::of(inner) == role && is_in_place(inner))
            .collect()
    }

    /// The step at `inner`, unless somebody else has changed that file too.
    fn clean_step(&self, inner: &RelPath) -> Option<&Step> {
        self.steps
            .get(&self.at(inner))
            .filter(|step| step.change.conflict.is_none())
    }

    fn has_conflict(&self, inner: &RelPath) -> bool {
        self.steps
            .get(&self.at(inner))
            .is_some_and(|step| step.change.conflict.is_some())
    }

    /// Whether there is something at `inner` that is not as a run left it.
    fn is_others(&self, inner: &RelPath) -> bool {
        self.repository.common_dir().inspect(inner).is_ok() && self.clean_step(inner).is_none()
    }

    fn leave_out(&mut self, inner: &RelPath) -> Option<Step> {
        self.steps.remove(&self.at(inner))
    }

    /// Objects that are borrowed from another repository are not read, and git prunes none of those.
    fn has_object(&mut self, id: ObjectId) -> bool {
        self.objects.lists(id) || self.repository.borrows_objects()
    }

    fn edits(&self) -> GitEdits<'_> {
        GitEdits::new(self.root, &self.top)
    }

    /// Has the plan write `content` at `inner`.
    fn put(&mut self, inner: &RelPath, content: Vec<u8>) -> Result<&mut Step> {
        let mut edits = self.edits();
        edits.put((inner.clone(), Some(content)))?;
        let changes = edits.changes;
        self.add_changes(changes);
        self.steps.get_mut(&self.top.concat(inner)).ok_or(Errno::INVAL)
    }

    /// Has the plan remove `inner` with all that it holds, whoever has put that there.
    fn remove_all(&mut self, inner: &RelPath) -> Result<()> {
        let mut edits = self.edits();
        edits.remove_all(inner)?;
        let changes = edits.changes;
        self.add_changes(changes);
        Ok(())
    }

    /// What is made up here consists of values that the files at those very paths have had.
    fn add_changes(&mut self, changes: BTreeMap<RelPath, Change>) {
        for (path, change) in changes {
            let origin = Origin {
                kept_from: Some(path.clone()),
                ..Origin::default()
            };
            let step = Step {
                change,
                author: Author::Restored(Box::new(origin)),
                source: None,
            };
            self.steps.insert(path, step);
        }
    }

    /// What the regular file at `inner` holds now.
    fn text_now(&self, inner: &RelPath) -> Option<Vec<u8>> {
        crate::git::read_file(self.repository.common_dir(), inner, MAX_PACKED_REFS).ok()?
    }
}

/// What the regular file holds that `step` brings back.
fn text_then(step: &Step) -> Option<Vec<u8>> {
    let then = step.change.new.as_ref().filter(|then| then.stat.is_regular())?;
    Source::read(step.source.as_ref(), then, MAX_PACKED_REFS).ok()
}
