//! Takes back what a run has staged, entry by entry, and finds the files that a later switch of branches has replaced.

use std::collections::{BTreeMap, BTreeSet};

use gix_hash::ObjectId;
use rustix::io::Result;

use super::GitUndo;
use super::playback::{Checkout, all_moves, id_in};
use super::whole::SwitchedFile;
use crate::changes::undo::record::GitEvent;
use crate::git::Index;
use crate::git::index::{Staged, StagedChange};
use crate::git::refs::HEAD;
use crate::sys::path::RelPath;

const SUBMODULE: u32 = 0o160000;

/// What one command has staged.
struct Staging {
    changes: Vec<StagedChange>,
    /// What was checked out around that time. Some commands move the branch first, and others the index.
    commits: Vec<Option<ObjectId>>,
}

/// The mode and the id that a commit has at some paths.
struct Committed(Option<BTreeMap<RelPath, (u32, ObjectId)>>);

impl GitUndo<'_> {
    /// Returns how many paths get other entries.
    pub(super) fn take_back_index(&mut self, place: &RelPath) -> Result<usize> {
        let file = place.with("index");
        let [from, to] = [&self.now, &self.after].map(|refs| refs.resolve(&place.with(HEAD)));
        let is_told = self.is_told && !self.log.touch_at(&self.at(&file)).is_untold;
        let mut stagings = self.stagings(place);
        if !is_told && self.clean_step(&file).is_some() && self.is_back_at_start(place) {
            return Ok(0);
        }
        if stagings.is_empty() && is_told {
            self.leave_out(&file);
            return Ok(0);
        }
        // This is read before the content, so that the plan replaces no later file than the one that was merged.
        let old = self.edits().item(&file)?;
        // An index that cannot be read is a file like any other.
        let Some(mut index) = self.index_of(place) else {
            return Ok(0);
        };
        self.leave_out(&file);
        if !is_told && from != to {
            let [before, after] = [to, from].map(|commit| Index::of_commit(&mut self.objects, index.hash(), commit));
            let changes = before.zip(after).map(|(before, after)| before.changes_to(&after));
            let commits = vec![to];
            stagings.extend(changes.map(|changes| Staging { changes, commits }));
        }

        let earlier = earlier_entries(&index, &stagings);
        let in_head = self.committed(to, earlier.keys().copied());
        let mut count = 0;
        for (number, staging) in stagings.iter().enumerate() {
            let paths = staging.changes.iter().map(|change| &change.path);
            let paths = Vec::from_iter(paths.filter(|path| earlier.get(path).is_some_and(|it| it.1 == number)));
            // An index belongs with a commit: beside any other, it stages the reversal of all that lies between the two. So
            // where nothing was staged then, nothing is staged afterwards either. What somebody had staged comes back.
            let differs = |path: &&RelPath| in_head.at(path).is_some_and(|it| !is_alike(&it, &earlier[path].0));
            let in_doubt = Vec::from_iter(paths.iter().copied().filter(differs));
            let commits = BTreeSet::from_iter(staging.commits.iter().filter(|_| !in_doubt.is_empty()));
            let then = Vec::from_iter(
                commits
                    .into_iter()
                    .map(|&it| self.committed(it, in_doubt.iter().copied())),
            );
            for path in paths {
                let mut target = earlier[path].0.clone();
                let is_missing = |it: &Staged| it.mode != SUBMODULE && !self.has_object(it.id);
                if differs(&path) && (then.iter().any(|it| it.has(path, &target)) || target.iter().any(is_missing)) {
                    target = with_bit(&in_head.at(path).unwrap_or_default(), skips(&target));
                }
                if target != index.staged(path.bytes()) {
                    index.stage(path.bytes(), &target);
                    count += 1;
                }
            }
        }
        if count > 0 {
            self.put(&file, index.to_bytes())?.change.old = old;
        }
        Ok(count)
    }

    /// The blobs with which a worktree began that the run has added.
    pub(super) fn first_checkout(&self, place: &RelPath) -> BTreeMap<RelPath, ObjectId> {
        let first = self
            .stagings(place)
            .pop()
            .into_iter()
            .flat_map(|staging| staging.changes);
        first
            .filter_map(|change| Some((change.path, change.after.first()?.id)))
            .collect()
    }

    fn index_of(&mut self, place: &RelPath) -> Option<Index> {
        let mut worktrees = self.repository.worktrees().ok()?.into_iter();
        let mut index = worktrees.find(|(other, _)| other == place)?.1.index().ok()?;
        index.expand_sparse(&mut self.objects).ok()?;
        Some(index)
    }

    /// The newest comes first.
    fn stagings(&self, place: &RelPath) -> Vec<Staging> {
        let mut stagings = Vec::<Staging>::new();
        for event in &self.events {
            match (event, stagings.last_mut()) {
                (GitEvent::Staged { worktree, changes }, _) if worktree == place => stagings.push(Staging {
                    changes: changes.clone(),
                    commits: Vec::new(),
                }),
                (GitEvent::Head { worktree, commit, .. }, Some(last)) if worktree == place => {
                    last.commits.push(id_in(commit));
                }
                (GitEvent::Moves(moves), Some(last)) => {
                    let left = moves
                        .iter()
                        .filter(|it| it.new_id().is_some() && last.commits.contains(&it.new_id()));
                    let left = Vec::from_iter(left.filter_map(|it| it.old_id()).map(Some));
                    last.commits.extend(left);
                }
                _ => {}
            }
        }
        stagings
    }

    fn committed<'p>(&mut self, commit: Option<ObjectId>, paths: impl Iterator<Item = &'p RelPath>) -> Committed {
        let paths = Vec::from_iter(paths.cloned());
        Committed(commit.map_or(Some(BTreeMap::new()), |commit| {
            self.objects.files_at(commit, &paths).ok()
        }))
    }

    /// If somebody has switched to another branch since: the files that the run had committed or checked out, and that are
    /// now that branch's.
    pub(super) fn switched_files(&mut self, place: &RelPath) -> BTreeMap<RelPath, SwitchedFile> {
        let now = Checkout::in_table(&self.now, place);
        let Some(left) = Checkout::as_left(&self.events, place).filter(|left| left.branch != now.branch) else {
            return BTreeMap::new();
        };
        let is_own = left.commit.is_some_and(|id| self.own_objects.contains(&id));
        // On a branch that goes on from the run's, the files are still the run's.
        if left.commit.is_none_or(|id| self.objects.leads_to(now.commit, id)) {
            return BTreeMap::new();
        }
        let mut net = BTreeMap::<RelPath, StagedChange>::new();
        for change in self.stagings(place).into_iter().flat_map(|staging| staging.changes) {
            let before = change.before.clone();
            net.entry(change.path.clone()).or_insert(change).before = before;
        }
        let [as_left, as_now] = [left.commit, now.commit].map(|commit| self.committed(commit, net.keys()));
        net.retain(|path, StagedChange { before, after, .. }| {
            // The other branch may have the run's version too, as after a cherry-pick.
            let is_there = is_own && !after.is_empty() && as_now.has(path, after);
            before != after && as_left.has(path, after) && !is_there
        });
        let has_switched = all_moves(&self.events).any(|moved| moved.name == place.with(HEAD));
        let file = |change: StagedChange| SwitchedFile {
            blob: change.before.first().map(|it| it.id),
            is_taken_out: !has_switched && !as_now.has(&change.path, &change.after),
        };
        net.into_iter().map(|(path, change)| (path, file(change))).collect()
    }
}

impl Committed {
    /// `None` if the commit cannot be read.
    fn at(&self, path: &RelPath) -> Option<Vec<Staged>> {
        Some(Vec::from_iter(
            self.0.as_ref()?.get(path).map(|&(mode, id)| Staged::new(mode, id)),
        ))
    }

    fn has(&self, path: &RelPath, entries: &[Staged]) -> bool {
        self.at(path).is_some_and(|found| is_alike(&found, entries))
    }
}

/// For each path whose last changes were the run's: what it had before those, and the number of the first in `stagings`.
fn earlier_entries<'a>(index: &Index, stagings: &'a [Staging]) -> BTreeMap<&'a RelPath, (Vec<Staged>, usize)> {
    let mut earlier = BTreeMap::<&RelPath, (Vec<Staged>, usize)>::new();
    let mut restaged = BTreeSet::new();
    for (number, staging) in stagings.iter().enumerate() {
        for StagedChange { path, before, after } in &staging.changes {
            let has = earlier
                .get(path)
                .map_or_else(|| index.staged(path.bytes()), |(has, _)| has.clone());
            if is_alike(&has, after) && !restaged.contains(path) {
                // The bit goes back only if the run has set or cleared it. Reviews do so too.
                let is_runs_bit = has.is_empty() || skips(before) != skips(after);
                let bit = skips(if is_runs_bit { before } else { &has });
                earlier.insert(path, (with_bit(before, bit), number));
            } else if !is_alike(&has, before) {
                restaged.insert(path);
            }
        }
    }
    earlier
}

/// Whether they are the same but for `skip-worktree`.
fn is_alike(one: &[Staged], other: &[Staged]) -> bool {
    with_bit(one, false) == with_bit(other, false)
}

fn skips(entries: &[Staged]) -> bool {
    entries.iter().any(Staged::skips_worktree)
}

fn with_bit(entries: &[Staged], skips: bool) -> Vec<Staged> {
    entries.iter().map(|entry| entry.skipping_worktree(skips)).collect()
}
