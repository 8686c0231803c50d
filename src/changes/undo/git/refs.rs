//! Decides which refs go back, and why the others stay.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use gix_hash::ObjectId;

use super::GitUndo;
use super::playback::{Checkout, Limits, all_moves, net_moves, play_back};
use crate::changes::change::beneath;
use crate::changes::undo::record::{GitEvent, is_of_head};
use crate::git::refs::{HEAD, RefMove, RefTable, STASH, git_path, split_worktree};
use crate::sys::path::{RelPath, ancestors};

/// How far a commit's date may lie before that of its parent, in seconds, for it still to count as built on that.
const CLOCK_SLACK: i64 = 60 * 60;

/// Why a ref that the run has moved does not go back, or not all the way.
#[derive(Clone, PartialEq)]
pub(super) enum Stay {
    MovedSince,
    /// This other ref has commits on top of the run's, or has published them.
    BuiltOn(RelPath),
    CheckedOut,
    Pruned,
    /// Git cannot have both `a` and `a/b`.
    InTheWay,
}

impl GitUndo<'_> {
    /// Sets `after`, and returns the refs that stay.
    pub(super) fn decide_refs(&mut self) -> BTreeMap<RelPath, Stay> {
        let mut limits = Limits::default();
        let mut stays = BTreeMap::new();
        // A ref that stays can be a reason for another to stay.
        loop {
            self.after = play_back(&self.now, &self.events, &limits);
            let mut moves = self.now.moves_to(&self.after);
            // The refs of a worktree that comes or goes as a whole are among its files.
            for other in moves.extract_if(.., |it| !self.worktrees.contains(&split_worktree(&it.name).0)) {
                self.after.set(&other.name, other.old.as_deref());
            }
            let mut found = self.built_on(&moves);
            let in_use = self.in_use_by_others();
            for moved in &moves {
                found.extend(self.hindrance(moved, &in_use).map(|why| (moved.name.clone(), why)));
            }
            let undeletable = Vec::from_iter(
                self.deleted_under_a_head()
                    .filter(|it| !limits.undeletable.contains(it)),
            );
            if found.is_empty() && undeletable.is_empty() {
                break;
            }
            limits.pinned.extend(found.keys().cloned());
            limits.undeletable.extend(undeletable);
            stays.extend(found);
        }
        for (name, net) in net_moves(&self.events) {
            if self.after.get(&name) != net.old.as_deref() && self.worktrees.contains(&split_worktree(&name).0) {
                let is_checked_out = limits.undeletable.contains(&name);
                stays.entry(name).or_insert(if is_checked_out {
                    Stay::CheckedOut
                } else {
                    Stay::MovedSince
                });
            }
        }
        stays
    }

    /// `moved` leads from now to then.
    fn hindrance(&mut self, moved: &RefMove, in_use: &BTreeSet<RelPath>) -> Option<Stay> {
        let name = &moved.name;
        let is_nested = |refs: &RefTable| {
            beneath(&refs.0, name).next().is_some() || ancestors(name).any(|above| refs.get(&above).is_some())
        };
        let is_taken = |other: &RelPath| {
            other.with(HEAD) != *name && self.after.end_of(&other.with(HEAD)) == self.after.end_of(name)
        };
        if in_use.contains(name) || (is_of_head(moved) && self.staying_worktrees().any(is_taken)) {
            Some(Stay::CheckedOut)
        } else if moved.old.is_none() && is_nested(&self.after) {
            Some(Stay::InTheWay)
        } else if !moved.is_plain() || moved.new_id().is_some_and(|id| !self.has_object(id)) {
            Some(Stay::Pruned)
        } else {
            None
        }
    }

    /// The branches that somebody else has checked out or is rebasing. Their files and index would stay behind, and the next
    /// commit there would bring the run's work back.
    fn in_use_by_others(&self) -> BTreeSet<RelPath> {
        let mut in_use = BTreeSet::new();
        for place in self.staying_worktrees() {
            let branch = Checkout::in_table(&self.now, place).branch;
            let is_runs = match Checkout::as_left(&self.events, place) {
                Some(left) => left.branch == branch,
                // A commit of what is staged already changes no index, but takes its lock.
                None => self.tells_refs && self.log.touched.contains_key(&self.at(&place.with("index.lock"))),
            };
            let is_others = |name: &&str| self.is_others(&place.with(name));
            let is_merging = ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD"].iter().any(is_others);
            if (!is_runs || is_merging || !self.worktrees.contains(place)) && branch != place.with(HEAD) {
                in_use.insert(branch);
            }
        }
        let rebased = self.repository.branches_in_use().into_iter();
        let is_others = |file: &RelPath| file.is_named("head-name") && self.is_others(file);
        in_use.extend(rebased.filter(|(_, file)| is_others(file)).map(|(branch, _)| branch));
        in_use
    }

    /// The branches that would go although a worktree is left on them. Only before its first commit is that right.
    fn deleted_under_a_head(&self) -> impl Iterator<Item = RelPath> {
        self.staying_worktrees().filter_map(|place| {
            let name = self.after.end_of(&place.with(HEAD));
            let was_unborn = self.events.iter().any(|event| {
                matches!(event, GitEvent::Head { worktree, branch: Some(branch), commit: None }
                    if worktree == place && *branch == name)
            });
            (self.now.get(&name).is_some() && self.after.get(&name).is_none() && !was_unborn).then_some(name)
        })
    }

    /// Those of `moves` that would drop a commit of the run's which is part of somebody else's history by now. A branch or a
    /// tag that only names such a commit keeps it, and does not count.
    fn built_on(&mut self, moves: &[RefMove]) -> BTreeMap<RelPath, Stay> {
        let is_own = |id: &ObjectId| self.own_objects.contains(id);
        let is_tag = |moved: &RefMove| moved.name.starts_with(&git_path("refs/tags"));
        let leaving = Vec::from_iter(
            moves
                .iter()
                .filter(|it| !is_tag(it) && it.old_id().as_ref().is_some_and(is_own)),
        );
        let oldest = std::cell::Cell::new(i64::MAX);
        let mut dropped = Vec::new();
        for moved in leaving {
            let note_own = |id, date: i64| is_own(&id).then(|| oldest.set(oldest.get().min(date))).is_some();
            dropped.push((moved, self.objects.reach(moved.old_id(), note_own)));
        }
        // No older commit can have one of the run's in its history, so the rest of that need not be read.
        let is_recent = |_, date: i64| date >= oldest.get().saturating_sub(CLOCK_SLACK);
        for (moved, commits) in &mut dropped {
            let staying = self.objects.reach(self.after.resolve(&moved.name), is_recent);
            commits.retain(|id, _| !staying.contains_key(id));
        }
        if dropped.iter().all(|(_, commits)| commits.is_empty()) {
            return BTreeMap::new();
        }

        let is_remote = |name: &RelPath| name.starts_with(&git_path("refs/remotes"));
        let by_run = Vec::from_iter(all_moves(&self.events).filter(|it| is_remote(&it.name)));
        let fetched_or_pushed = self
            .objects
            .reach(by_run.iter().filter_map(|it| it.new_id()), is_recent);
        let mut used_by = HashMap::<ObjectId, RelPath>::default();
        for remotes in [true, false] {
            let counts = |(name, id): &(&RelPath, ObjectId)| {
                let is_history = **name != git_path(STASH) && !name.starts_with(&git_path("refs/notes"));
                let stays = !self.going_worktrees.contains(&split_worktree(name).0);
                is_history && stays && (remotes || !is_own(id))
            };
            let mut commit_of = |name| Some(self.objects.commit_at(self.after.id(name)?)?.id);
            let names = self.after.0.keys().filter(|name| is_remote(name) == remotes);
            let tips = names.filter_map(|name| Some((name, commit_of(name)?)));
            let tips = Vec::from_iter(tips.filter(counts));
            let mut reached = self.objects.reach(tips.iter().map(|(_, id)| *id), is_recent);
            // That a remote still has what the run found or put there is nobody's further work.
            reached.retain(|id, _| !remotes || !fetched_or_pushed.contains_key(id));
            used_by.extend(reached.into_iter().map(|(id, tip)| (id, tips[tip].0.clone())));
        }
        let verdict = |(moved, commits): (&RefMove, HashMap<ObjectId, usize>)| {
            let user = commits.keys().filter_map(|id| used_by.get(id)).min()?;
            Some((moved.name.clone(), Stay::BuiltOn(user.clone())))
        };
        dropped.into_iter().filter_map(verdict).collect()
    }
}
