//! Decides which refs move. A branch or a tag moves only forward, so that no commit is lost.

use std::collections::{BTreeMap, BTreeSet};

use gix_hash::ObjectId;

use super::GitSides;
use super::tables::TABLE_LIST;
use crate::changes::Conflict;
use crate::changes::overlay::apply::ApplyChoices;
use crate::changes::overlay::draft::Draft;
use crate::git::ObjectReader;
use crate::git::refs::{HEAD, PACKED_REFS, RefTable, git_path, is_ref_name};
use crate::sys::path::{Escaped, RelPath, ancestors};

pub(super) const STASH: &str = "refs/stash";

pub(super) struct RefMoves {
    /// The host's refs as they will be.
    pub after: RefTable,
    /// The refs that move only with `--force`.
    pub conflicts: BTreeMap<RelPath, Conflict>,
    /// Whether what the overlay has checked out goes to the branch of `--branch`.
    pub is_set_aside: bool,
    /// Whether the host ends up on the overlay's commit.
    pub follows: bool,
}

enum Verdict {
    Stays,
    Moves,
    Conflicts(Conflict),
}

impl GitSides<'_> {
    pub(super) fn decide(&self, draft: &mut Draft, choices: &ApplyChoices) -> RefMoves {
        let head = git_path(HEAD);
        let current = self.ours.current();
        let mut objects = self.objects();
        let new_branch = choices.branch.as_ref();
        let is_set_aside = new_branch.zip(self.ours.head_commit()).is_some_and(|(branch, commit)| {
            // An interrupted `apply` may have made the branch already.
            self.theirs.id(branch) == Some(commit)
                || (self.is_own_commit() && !objects.leads_to(self.theirs.tips(), commit))
        });
        let busy = self.busy_branches(draft);
        let head_moves = !is_set_aside
            && self.is_own(&head, draft)
            && !busy.contains(&current)
            && self.is_head_free(draft, &mut objects);
        let checked_out = if head_moves { &self.ours } else { &self.theirs }.current();

        let mut after = self.theirs.clone();
        let mut conflicts = BTreeMap::new();
        let mut aside = Vec::from_iter(is_set_aside.then(|| current.clone()));
        let mut names = self.names();
        names.retain(|name| !aside.contains(name));
        for name in names {
            let verdict = match self.judge(&name, draft, &mut objects) {
                // The host's files and index would stay behind, and its next commit would take the move back.
                Verdict::Moves if busy.contains(&name) || (name == checked_out && name != current) => {
                    Verdict::Conflicts(Conflict::Changed)
                }
                verdict => verdict,
            };
            match verdict {
                Verdict::Stays => continue,
                Verdict::Conflicts(_) if new_branch.is_some() => {
                    aside.push(name);
                    continue;
                }
                Verdict::Conflicts(conflict) => drop(conflicts.insert(name.clone(), conflict)),
                Verdict::Moves => {}
            }
            after.set(&name, self.ours.get(&name));
        }
        // Commits that were made on no branch have nothing else that names them.
        let would_be_lost = |commit| {
            !is_set_aside && !head_moves && self.is_own(&head, draft) && !objects.leads_to(after.tips(), commit)
        };
        if self.ours.id(&head).is_some_and(would_be_lost) {
            conflicts.insert(head.clone(), Conflict::Changed);
        }
        if head_moves || conflicts.contains_key(&head) {
            after.set(&head, self.ours.get(&head));
        }
        if let Some(branch) = new_branch {
            self.set_aside(&aside, branch, &mut after, draft);
        }
        self.refuse_nested_names(&after, draft);
        self.refuse_pruned_history(&after, draft);
        let started_at = self.base.as_ref().map(RefTable::head_commit);
        if started_at.is_some_and(|commit| commit != self.theirs.head_commit()) && self.is_own_commit() {
            let doubt = "the host has switched or committed meanwhile, and its files showed in the overlay; check that git add -A or commit -a has not taken them in there";
            draft.notes.push(doubt.into());
        }
        let follows = !is_set_aside && after.head_commit() == self.ours.head_commit();
        if !follows && !is_set_aside && after.get(&current) != self.theirs.get(&current) {
            let [ours, theirs] = [&current, &after.current()].map(short_name);
            draft.notes.push(format!(
                "the commits are on {ours}; the host stays on {theirs}, where their files show as uncommitted changes"
            ));
        }
        RefMoves {
            after,
            conflicts,
            is_set_aside,
            follows,
        }
    }

    /// Those that the host has in a linked worktree or a rebase, unless the overlay has gone on with that very work.
    fn busy_branches(&self, draft: &Draft) -> Vec<RelPath> {
        let is_taken_over = |inner: &RelPath| self.change(draft, inner).is_some_and(|it| it.conflict.is_none());
        let mut in_use = self.host.branches_in_use();
        in_use.retain(|(_, file)| !is_taken_over(file) && !is_taken_over(&file.parent().with("index")));
        in_use.into_iter().map(|(branch, _)| branch).collect()
    }

    /// A branch whose history has a gap would break the host's `git gc`.
    fn refuse_pruned_history(&self, after: &RefTable, draft: &mut Draft) {
        // A shallow clone has such gaps on purpose, and borrowed objects are not read here.
        if self.upper.is_shallow() || self.host.is_shallow() || self.host.borrows_objects() {
            return;
        }
        let [mut ours, mut theirs] = [self.upper.objects(), self.host.objects()];
        let is_moved =
            |name: &&RelPath| name.starts_with(&git_path("refs/heads")) && after.get(name) != self.theirs.get(name);
        for name in after.0.keys().filter(is_moved) {
            let missing = ours.missing_ancestors(after.id(name));
            if let Some(id) = missing.into_iter().find(|&id| !theirs.has_commit(id)) {
                let why = format!(
                    "it builds on {id}, which the host has pruned; fetch that commit, or apply only other paths"
                );
                draft.refusals.push((self.at(name), why));
            }
        }
    }

    /// The refs that name an object on either side, without `HEAD`. Any other file in `refs` is a change like any other.
    pub(super) fn names(&self) -> BTreeSet<RelPath> {
        let has_id = |name: &RelPath| self.ours.id(name).or(self.theirs.id(name)).is_some();
        let all = self.ours.0.keys().chain(self.theirs.0.keys());
        all.filter(|name| has_id(name) && is_ref_name(name)).cloned().collect()
    }

    fn judge(&self, name: &RelPath, draft: &Draft, objects: &mut ObjectReader<'_>) -> Verdict {
        if !self.is_own(name, draft) {
            return Verdict::Stays;
        }
        if self.is_in_the_way(name) {
            return Verdict::Conflicts(Conflict::Made);
        }
        let (Some(theirs), ours) = (self.theirs.id(name), self.ours.id(name)) else {
            return Verdict::Moves;
        };
        let is_under = |dir: &str| name.starts_with(&git_path(dir));
        let has_moved = self.has_host_moved(name, draft);
        match ours {
            Some(ours) if objects.leads_to([ours], theirs) => Verdict::Moves,
            // The host has the overlay's commits already.
            Some(ours) if has_moved && objects.leads_to([theirs], ours) => Verdict::Stays,
            // The stash is a list, which its log holds. The two are joined, with the overlay's entries on top.
            Some(_) if *name == git_path(STASH) => Verdict::Moves,
            None if has_moved && *name == git_path(STASH) => Verdict::Stays,
            // The next fetch puts this right.
            _ if has_moved && is_under("refs/remotes") => Verdict::Stays,
            _ if has_moved => Verdict::Conflicts(Conflict::Changed),
            // Only these are meant to move forward.
            _ if !is_under("refs/heads") && !is_under("refs/tags") => Verdict::Moves,
            // It was deleted after it had been merged.
            None if self.ours.get(name).is_none() && objects.leads_to(self.lasting_tips(), theirs) => Verdict::Moves,
            _ => Verdict::Conflicts(Conflict::Diverged),
        }
    }

    /// Whether the overlay has given `name` a value that the host lacks, or has deleted it.
    fn is_own(&self, name: &RelPath, draft: &Draft) -> bool {
        let ours = self.ours.get(name);
        let is_written = match &self.base {
            Some(base) => base.get(name) != ours,
            // An old `packed-refs` lacks what the host has made and packed since.
            None => ours.is_some() || self.change(draft, name).is_some() || !self.has_host_moved(name, draft),
        };
        is_written && ours != self.theirs.get(name)
    }

    pub(super) fn is_own_commit(&self) -> bool {
        self.base.as_ref().map(RefTable::head_commit) != Some(self.ours.head_commit())
    }

    fn has_host_moved(&self, name: &RelPath, draft: &Draft) -> bool {
        if let Some(base) = &self.base {
            return base.get(name) != self.theirs.get(name);
        }
        if self.uses_reftable {
            return draft.has_conflict(&self.path.with(TABLE_LIST));
        }
        match self.change(draft, name) {
            Some(change) if change.old.is_some() || change.conflict.is_some() => change.conflict.is_some(),
            _ => self.host.git_dir().inspect(name).is_ok() || draft.has_conflict(&self.path.with(PACKED_REFS)),
        }
    }

    /// Whether the host has neither switched branches nor committed, so that its `HEAD` may go where the overlay's went.
    fn is_head_free(&self, draft: &Draft, objects: &mut ObjectReader<'_>) -> bool {
        let branch = self.theirs.current();
        let commit = self.theirs.head_commit();
        let has_not_committed = match &self.base {
            // An interrupted `apply` may have moved the branch already.
            Some(base) => commit == base.head_commit() || commit == self.ours.id(&branch),
            None => {
                !draft.has_conflict(&self.path.with("index"))
                    || commit.is_none_or(|commit| objects.leads_to(self.ours.head_commit(), commit))
            }
        };
        has_not_committed && !self.has_host_moved(&git_path(HEAD), draft)
    }

    /// Whether the host has made a ref `a` and the overlay `a/b`, or the reverse. Git cannot have both.
    fn is_in_the_way(&self, name: &RelPath) -> bool {
        let is_nested = |other: &&RelPath| *other != name && (other.starts_with(name) || name.starts_with(other));
        let is_new = |other: &RelPath| self.base.as_ref().is_some_and(|base| base.get(other).is_none());
        self.ours.get(name).is_some()
            && self.theirs.get(name).is_none()
            && self.theirs.0.keys().filter(is_nested).any(is_new)
    }

    /// The commits that stay reachable however the rest is decided: those of the refs that the overlay has written, and of
    /// those that both sides have alike.
    fn lasting_tips(&self) -> Vec<ObjectId> {
        let is_lasting = |name: &&RelPath| {
            let ours = self.ours.get(name);
            self.base.as_ref().is_none_or(|base| base.get(name) != ours) || ours == self.theirs.get(name)
        };
        let names = self.ours.0.keys().filter(|name| is_ref_name(name)).filter(is_lasting);
        names.filter_map(|name| self.ours.id(name)).collect()
    }

    /// For `--branch`. The first of `names` lands as `branch`, and each other with its own name added to that.
    fn set_aside(&self, names: &[RelPath], branch: &RelPath, after: &mut RefTable, draft: &mut Draft) {
        for (index, name) in names.iter().filter(|name| self.ours.id(name).is_some()).enumerate() {
            let own: RelPath = name.names().skip(name.depth().saturating_sub(1).min(2)).collect();
            let target = match index {
                0 => branch.clone(),
                _ => RelPath::parse(&[branch.bytes(), b"-", own.bytes()].concat()).unwrap_or_default(),
            };
            // The overlay's own branch may have the very name that was asked for.
            if after.get(&target).is_some() && after.get(&target) != self.ours.get(name) {
                let why = "that branch exists; give --branch another name";
                draft.refusals.push((self.at(&target), why.into()));
            }
            after.set(&target, self.ours.get(name));
            let [from, to] = [name, &target].map(short_name);
            draft.notes.push(format!(
                "the overlay's commits on {from} are on the branch {to}; to take them in: git merge {to}"
            ));
        }
    }

    fn refuse_nested_names(&self, after: &RefTable, draft: &mut Draft) {
        for name in after.0.keys() {
            if let Some(above) = ancestors(name).find(|above| after.0.contains_key(above)) {
                let why = format!(
                    "git cannot have it beside {}; use --branch with another name",
                    short_name(&above)
                );
                draft.refusals.push((self.at(name), why));
            }
        }
    }
}

fn short_name(name: &RelPath) -> String {
    Escaped(name.bytes().strip_prefix(b"refs/heads/").unwrap_or(name.bytes())).to_string()
}
