//! Works out how refs have moved from the files that were kept.
//!
//! That is for a log of version 1, and for a run that has changed refs other than git does, as by writing to a ref's file.
//! A file that somebody else has changed too tells nothing, and stays.

use gix_hash::ObjectId;

use super::playback::Checkout;
use super::refs::Stay;
use super::role::{Role, place_of};
use super::{GitUndo, text_then};
use crate::changes::Item;
use crate::changes::change::beneath;
use crate::changes::undo::record::GitEvent;
use crate::changes::undo::skipped::CLOCK_LAG;
use crate::git::refs::{HEAD, LogEntry, PACKED_REFS, RefTable, STASH, git_path, holds_refs, symbolic_target};
use crate::sys::backing::nanoseconds;
use crate::sys::path::{RelPath, ancestors};

impl GitUndo<'_> {
    pub(super) fn has_untold_refs(&self) -> bool {
        let mut touched = beneath(&self.log.touched, &self.top).filter(|(_, touch)| touch.is_untold);
        // Under another name, the repository may have been changed in any way.
        let has_been_away = ancestors(&self.top.with("refs")).any(|dir| self.log.moved_dirs.contains_key(&dir));
        has_been_away
            || touched.any(|(path, _)| {
                let inner = path.below(&self.top);
                let is_ref = holds_refs(&inner) || inner == git_path("refs");
                is_ref && Role::of(&inner) == Role::Refs && self.worktrees.contains(&place_of(&inner))
            })
    }

    /// Leaves the steps of refs that are the run's alone, and replaces the events with what those steps would do. Returns
    /// the refs as they would be then.
    pub(super) fn tell_from_kept_files(&mut self, stashes: &[LogEntry]) -> RefTable {
        let packed_file = git_path(PACKED_REFS);
        let is_repacked = self.has_others_written(&packed_file);
        let packed_now = self.repository.packed_refs().ok().flatten().unwrap_or_default();
        let packed_then = match self.clean_step(&packed_file) {
            Some(step) => RefTable::of_packed(&text_then(step).unwrap_or_default()),
            None => packed_now.clone(),
        };
        let mut then = self.now.clone();
        for moved in packed_now.moves_to(&packed_then) {
            if self.text_now(&moved.name).is_none() {
                then.set(&moved.name, moved.new.as_deref());
            }
        }
        let stash_log = git_path("logs").with(STASH);
        let is_stash_others = self.has_conflict(&stash_log) || self.has_conflict(&git_path(STASH));
        if is_stash_others {
            self.leave_out(&stash_log);
        }
        let mut is_switched = Vec::new();
        for inner in self.paths_of(Role::Refs) {
            let step = &self.steps[&self.at(&inner)];
            let place = place_of(&inner);
            let is_head = inner == place.with(HEAD);
            // Its old file would count before the value that somebody has packed since.
            let is_packed = step.change.old.is_none() && is_repacked && self.now.get(&inner).is_some();
            let is_held = is_head && self.with_others_work.contains(&place);
            if step.change.conflict.is_some() || is_packed || is_held || (is_stash_others && inner == git_path(STASH)) {
                if self.now.get(&inner).is_some() && inner != git_path(STASH) {
                    self.report.stays.insert(inner.clone(), Stay::MovedSince);
                }
                is_switched.extend((is_head && step.change.conflict.is_some()).then_some(place));
                self.leave_out(&inner);
            } else if holds_refs(&inner) && inner != packed_file {
                let value = text_then(step);
                then.set(
                    &inner,
                    value.as_deref().map(<[u8]>::trim_ascii).or(packed_then.get(&inner)),
                );
            }
        }
        then.set(&git_path(STASH), self.now.get(&git_path(STASH)));

        let mut events = vec![GitEvent::Moves(then.moves_to(&self.now))];
        for place in &self.worktrees {
            let has_worked_there =
                place.is_root() || self.log.touched.contains_key(&self.at(&place.with("index.lock")));
            let may_be_switched = self.with_others_work.contains(place) && self.has_others_written(&place.with(HEAD));
            if has_worked_there && !may_be_switched && !is_switched.contains(place) {
                events.insert(0, head_in(&self.now, place));
                events.push(head_in(&then, place));
            }
        }
        if let Some(step) = self.clean_step(&stash_log) {
            let before = LogEntry::all_in(&text_then(step).unwrap_or_default());
            events.extend([GitEvent::StashesAfter(stashes.into()), GitEvent::StashesBefore(before)]);
        }
        self.events
            .retain(|event| matches!(event, GitEvent::Staged { .. } | GitEvent::Settings { .. }));
        self.events.extend(events);
        then
    }

    /// For refs that only git can read, or nobody. They go back with the indexes, if nobody else has changed any of that.
    pub(super) fn take_back_as_files(&mut self, is_readable: bool) {
        let refs = self.paths_of(Role::Refs);
        let has_moved_on = refs.iter().any(|inner| self.has_conflict(inner));
        self.report.restores_tables = !refs.is_empty() && !has_moved_on;
        // No commit can be lost with refs that are damaged, and the user decides about their conflicts.
        if !is_readable {
            return;
        }
        self.report.keeps_tables = has_moved_on;
        for inner in [refs, self.paths_of(Role::Index), self.paths_of(Role::Unfinished)].concat() {
            if has_moved_on || self.has_conflict(&inner) {
                self.leave_out(&inner);
            }
        }
    }

    /// Whether `old`, which is where a ref belongs, is something that git cannot read.
    pub(super) fn is_garbled_ref(&self, old: &Item) -> bool {
        let inner = old.at.below(&self.top);
        let is_ref = |value: &[u8]| ObjectId::from_hex(value).is_ok() || symbolic_target(value).is_some();
        !old.is_dir() && (!old.stat.is_regular() || self.now.get(&inner).is_some_and(|value| !is_ref(value)))
    }

    fn has_others_written(&self, inner: &RelPath) -> bool {
        let found = self.repository.common_dir().inspect(inner);
        self.is_others(inner) && found.is_ok_and(|(_, stat)| nanoseconds(stat.ctime) + CLOCK_LAG >= self.start.into())
    }
}

fn head_in(refs: &RefTable, place: &RelPath) -> GitEvent {
    let Checkout { branch, commit } = Checkout::in_table(refs, place);
    GitEvent::Head {
        worktree: place.clone(),
        branch: (branch != place.with(HEAD)).then_some(branch),
        commit: commit.map(|id| id.to_string()),
    }
}
