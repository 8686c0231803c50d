//! The files of a git directory that are neither refs nor an index.

use std::collections::BTreeSet;

use gix_hash::ObjectId;
use rustix::io::Result;

use super::playback::{Checkout, id_in};
use super::role::{Role, place_of};
use super::{GitUndo, text_then};
use crate::changes::plan::Author;
use crate::changes::undo::record::GitEvent;
use crate::changes::{Item, change};
use crate::git::config::KeyChange;
use crate::git::refs::{HEAD, STASH, git_path, split_worktree};
use crate::sys::path::RelPath;

impl GitUndo<'_> {
    /// What a run has written stays, since anybody may have come to need it. What it has removed or spoiled comes back.
    pub(super) fn add_objects_only(&mut self) {
        let top = &self.top;
        self.steps.retain(|path, step| {
            let change = &mut step.change;
            match Role::of(&path.below(top)) {
                // Git gives an object a new time instead of writing it again.
                Role::Object if matches!(&step.author, Author::Restored(origin) if origin.is_only_time) => false,
                Role::Object if change.old.is_none() => {
                    change.conflict = None;
                    true
                }
                Role::Object => change.new.is_some() && change.conflict.is_none(),
                // An earlier one may list what has been pruned since, and git does as well without.
                Role::ObjectCache => {
                    change.new = None;
                    change.conflict.is_none() && change.old.as_ref().is_some_and(|old| !old.is_dir())
                }
                _ => true,
            }
        });
        for (path, step) in change::beneath(&self.steps, &top.with("objects")) {
            if let (Some(source), Some(_)) = (&step.source, &step.change.new) {
                self.objects
                    .add_file(&path.below(top), source.dir.bare(), source.path.clone());
            }
        }
    }

    /// Takes the steps of the reflogs away, and returns what each held before a run removed or rewrote it.
    pub(super) fn take_earlier_logs(&mut self) -> Vec<(RelPath, Vec<u8>)> {
        let logs = self.paths_of(Role::Log).into_iter();
        let mut earlier = Vec::new();
        for inner in logs.filter(|inner| *inner != git_path("logs").with(STASH)) {
            let step = &self.steps[&self.at(&inner)];
            if step.change.conflict.is_some() && inner.is_named(HEAD) {
                self.with_others_work.insert(place_of(&inner));
            }
            if step.change.conflict.is_none() || self.log.touch_at(&step.change.path).is_removed {
                earlier.extend(text_then(step).map(|text| (inner.clone(), text)));
            }
            // A link in a log's place would have git append to another file.
            let is_planted = |old: &Item| !old.is_dir() && !old.stat.is_regular();
            if !step.change.old.as_ref().is_some_and(is_planted) {
                self.leave_out(&inner);
            }
        }
        earlier
    }

    /// A log keeps the run's entries, which lead to the commits that were taken back. It gets the ones that it has lost.
    pub(super) fn bring_back_logs(&mut self, earlier: Vec<(RelPath, Vec<u8>)>) -> Result<()> {
        for (inner, then) in earlier {
            let (place, log) = split_worktree(&inner);
            if self.after.get(&place.concat(&log.below(&git_path("logs")))).is_none() {
                continue;
            }
            let planned = self.steps.get(&self.at(&inner)).and_then(text_then);
            let text = planned.or_else(|| self.text_now(&inner)).unwrap_or_default();
            let known = foldhash::HashSet::from_iter(lines(&text));
            let lost = Vec::from_iter(lines(&then).filter(|line| !known.contains(line))).concat();
            let lost = self.without_missing(&lost);
            if !lost.is_empty() {
                self.put(&inner, [&lost[..], &text].concat())?;
            }
        }
        Ok(())
    }

    /// The lines of a reflog whose two objects are there.
    pub(super) fn without_missing(&mut self, log: &[u8]) -> Vec<u8> {
        let is_sound = |line: &&[u8]| {
            let mut ids = line.split(|&byte| byte == b' ').take(2).map(ObjectId::from_hex);
            ids.all(|id| id.is_ok_and(|id| id.is_null() || self.has_object(id)))
        };
        Vec::from_iter(lines(log).filter(is_sound)).concat()
    }

    /// Whether the worktree ends up on the branch and the commit at which the run found it.
    pub(super) fn is_back_at_start(&self, place: &RelPath) -> bool {
        let after = Checkout::in_table(&self.after, place);
        let first = self.events.iter().rev().find_map(|event| match event {
            GitEvent::Head {
                worktree,
                branch,
                commit,
            } if worktree == place => Some((branch, id_in(commit))),
            _ => None,
        });
        // In a linked worktree, the first commit moves the branch before anything is noted.
        let net = super::playback::net_moves(&self.events);
        let is_branch_back = net.get(&after.branch).map(|it| it.old_id() == after.commit);
        let is_back = first.is_none_or(|(branch, commit)| {
            *branch.as_ref().unwrap_or(&place.with(HEAD)) == after.branch
                && is_branch_back.unwrap_or(commit == after.commit)
        });
        is_back && (self.tells_refs || !self.with_others_work.contains(place))
    }

    /// The files of an unfinished merge or rebase belong together, and with the commit at which it has stopped.
    pub(super) fn take_back_unfinished(&mut self, place: &RelPath) -> Result<()> {
        let mut paths = self.paths_of(Role::Unfinished);
        paths.retain(|inner| place_of(inner) == *place);
        let names_commit = |inner: &&RelPath| inner.bytes().ends_with(b"_HEAD") || inner.is_named("orig-head");
        let is_runs = Checkout::as_left(&self.events, place)
            .is_none_or(|it| it == Checkout::in_table(&self.now, place))
            && !paths.iter().filter(names_commit).any(|inner| self.has_conflict(inner));
        let only_go = paths
            .iter()
            .all(|inner| self.steps[&self.at(inner)].change.new.is_none());
        let is_on_branch = self.after.id(&place.with(HEAD)).is_none();
        let goes_back = is_runs && (self.is_back_at_start(place) || (only_go && is_on_branch));
        for inner in paths {
            match self.steps.get_mut(&self.top.concat(&inner)) {
                Some(step) if goes_back => step.change.conflict = None,
                _ => drop(self.leave_out(&inner)),
            }
            let says_unfinished = ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "head-name"];
            if goes_back && only_go && says_unfinished.iter().any(|name| inner.is_named(name)) {
                self.report.ends_unfinished = true;
                if inner.is_named("head-name") {
                    self.remove_all(&inner.parent())?;
                }
            }
        }
        Ok(())
    }

    pub(super) fn take_back_other_files(&mut self) -> Result<()> {
        for inner in self.paths_of(Role::Config) {
            self.take_back_settings(&inner);
        }
        for inner in self.paths_of(Role::Shallow) {
            self.take_back_shallow(&inner)?;
        }
        // A lock that comes back would shut git out. One that a killed git has left goes.
        for inner in self.paths_of(Role::Lock) {
            if self.clean_step(&inner).is_none_or(|step| step.change.new.is_some()) {
                self.leave_out(&inner);
            }
        }
        for inner in self.paths_of(Role::Scratch) {
            // Git removes `worktrees` with the last worktree, and one that comes back needs it.
            let change = &self.steps[&self.at(&inner)].change;
            if change.conflict.is_some() && (change.old.is_some() || !change.leaves_dir()) {
                self.leave_out(&inner);
            }
        }
        Ok(())
    }

    fn take_back_settings(&mut self, inner: &RelPath) {
        let path = self.at(inner);
        let is_told = self.is_told && !self.log.touch_at(&path).is_untold;
        let Some(now) = self.text_now(inner).filter(|_| is_told) else {
            if self.has_conflict(inner) {
                self.report.kept_settings.push(inner.clone());
                self.leave_out(inner);
            }
            return;
        };
        let changes = self.events.iter().flat_map(|event| match event {
            GitEvent::Settings { file, changes } if file == inner => &changes[..],
            _ => &[],
        });
        let merged = changes.fold(now.clone(), |text, change| change.taken_back(&text).unwrap_or(text));
        let differences = |other: &[u8]| KeyChange::between(other, &merged).map(|changes| changes.len());
        self.report.settings += differences(&now).unwrap_or(0);
        let is_as_kept = |step| differences(&text_then(step).unwrap_or_default()) == Some(0);
        if self.clean_step(inner).is_some_and(is_as_kept) {
            return;
        }
        // The step stays one of what the run has kept, so that the plan asks whether it was guarded then.
        if let Some(mut step) = self.leave_out(inner).filter(|_| merged != now)
            && let (Some(old), Author::Restored(origin)) = (&step.change.old, &mut step.author)
        {
            step.change.new = Some(old.with_content(&path, &merged));
            (step.change.conflict, step.source) = (None, None);
            (origin.survivor, origin.is_only_time) = (None, false);
            origin.kept_from.get_or_insert(path.clone());
            self.steps.insert(path, step);
        }
    }

    /// It lists the commits whose parents are not to be looked for. One whose parents are missing has to stay listed.
    fn take_back_shallow(&mut self, inner: &RelPath) -> Result<()> {
        let Some(step) = self.leave_out(inner).filter(|step| step.change.conflict.is_none()) else {
            return Ok(());
        };
        let ids = |text: Option<Vec<u8>>| {
            let text = text.unwrap_or_default();
            BTreeSet::from_iter(lines(&text).filter_map(|line| ObjectId::from_hex(line.trim_ascii()).ok()))
        };
        let (mut listed, now) = (ids(text_then(&step)), ids(self.text_now(inner)));
        listed.retain(|&id| self.has_object(id));
        for id in now {
            if self
                .objects
                .commit_at(id)
                .is_some_and(|commit| !commit.parents.iter().all(|&it| self.has_object(it)))
            {
                listed.insert(id);
            }
        }
        let text = String::from_iter(listed.iter().map(|id| format!("{id}\n"))).into_bytes();
        if text.is_empty() {
            self.remove_all(inner)?;
        } else if Some(&text) != self.text_now(inner).as_ref() {
            self.put(inner, text)?;
        }
        Ok(())
    }

    /// A directory goes only with all that it holds. One that comes back is no conflict.
    pub(super) fn mend_directories(&mut self) {
        for path in Vec::from_iter(self.steps.keys().rev().cloned()) {
            let change = &self.steps[&path].change;
            if change.new.is_none() && change.old.as_ref().is_some_and(Item::is_dir) {
                let names = self.root.descend(&path).and_then(|dir| dir.names()).unwrap_or_default();
                let goes = |path: RelPath| self.steps.get(&path).is_some_and(|step| step.change.new.is_none());
                let gets_something = change::beneath(&self.steps, &path).any(|(_, step)| step.change.new.is_some());
                if gets_something || !names.iter().all(|(name, _)| goes(path.join(name.as_name()))) {
                    self.steps.remove(&path);
                }
            } else if change.old.is_none() && change.leaves_dir() {
                self.steps.entry(path).and_modify(|step| step.change.conflict = None);
            }
        }
    }
}

/// Each with its line break.
fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split_inclusive(|&byte| byte == b'\n')
}
