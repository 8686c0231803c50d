//! The linked worktrees that a run has added or removed.

use std::collections::{BTreeMap, BTreeSet};

use gix_hash::ObjectId;
use rustix::io::Result;

use super::playback::Checkout;
use super::role::{Role, place_of};
use super::whole::{HostsFiles, has_others_files};
use super::{GitUndo, text_then};
use crate::changes::change::beneath;
use crate::git::refs::{HEAD, git_path, symbolic_target};
use crate::git::{Index, Pointer, config, follow};
use crate::sys::path::RelPath;

impl GitUndo<'_> {
    pub(super) fn sort_worktrees(&mut self) -> Result<()> {
        for (place, _) in self.repository.worktrees()? {
            let pointer = self.at(&place.with("commondir"));
            let is_lost = self.steps.get(&pointer).is_some_and(|step| step.change.old.is_none());
            if place.is_root() || (self.log.has_stayed(self.root, &pointer) && !is_lost) {
                self.worktrees.insert(place);
                continue;
            }
            let goes = self.steps.get(&pointer).is_some_and(|step| step.change.new.is_none());
            let is_in_use = match Checkout::as_left(&self.events, &place) {
                Some(left) if goes => left != Checkout::in_table(&self.now, &place),
                // One that the run has only taken apart has no `commondir`, and nobody can have worked there.
                _ if is_lost => false,
                _ => has_others_files(self.root, &self.at(&place), self.start, self.log, |it| {
                    self.steps.get(it)
                }),
            };
            if is_in_use {
                let dir = self.at(&place);
                self.steps.retain(|path, _| !path.starts_with(&dir));
                let work_tree = self.work_tree_of(&place);
                let first = self.first_checkout(&place);
                self.hosts_files.extend(work_tree.map(|top| match first.is_empty() {
                    true => HostsFiles::Checkout(top),
                    false => HostsFiles::Worktree(top, first, Box::new(self.repository.clone())),
                }));
                self.report.used_worktrees.push(place.clone());
                self.new_worktrees.insert(place);
            } else if goes {
                self.remove_all(&place)?;
                self.report.going_worktrees.push(place.clone());
                self.going_worktrees.insert(place);
            } else {
                self.new_worktrees.insert(place);
            }
        }
        Ok(())
    }

    /// While a worktree was gone, nothing kept git from pruning what only its `HEAD`, index and reflog named.
    pub(super) fn mend_returning_worktrees(&mut self) -> Result<()> {
        let returning = self.steps.values().filter(|step| step.change.old.is_none());
        let places = returning.map(|step| place_of(&step.change.path.below(&self.top)));
        for place in BTreeSet::from_iter(places.filter(|place| !self.worktrees.contains(place))) {
            let dir = self.at(&place);
            let then = |this: &Self, name: &str| this.steps.get(&dir.with(name)).and_then(text_then);
            // Somebody else has removed it, and only the files that the run had changed are known.
            let is_gone = self.steps.get(&dir).is_some_and(|step| step.change.old.is_none());
            if is_gone && !self.steps.contains_key(&dir.with("commondir")) {
                self.steps.retain(|path, _| !path.starts_with(&dir));
                continue;
            }
            let head = then(self, HEAD).unwrap_or_default();
            let detached = ObjectId::from_hex(head.trim_ascii()).ok();
            if detached.is_some_and(|id| !self.has_object(id)) {
                self.steps.retain(|path, _| !path.starts_with(&dir));
                self.report.pruned_worktrees.push(place);
                continue;
            }
            let mut mended = BTreeMap::new();
            if let Some(log) = then(self, "logs/HEAD") {
                mended.insert(
                    dir.with("logs/HEAD"),
                    Some(self.without_missing(&log)).filter(|it| *it != log),
                );
            }
            let commit = detached.or_else(|| self.after.id(&symbolic_target(&head)?));
            let index = then(self, "index").and_then(|content| self.index_without_missing(&content, commit));
            mended.insert(dir.with("index"), index);
            for path in Vec::from_iter(beneath(&self.steps, &dir).map(|(path, _)| path.clone())) {
                let Some(step) = self.steps.get_mut(&path) else {
                    continue;
                };
                step.change.conflict = None;
                if let (Some(Some(content)), Some(new)) = (mended.get(&path), &step.change.new) {
                    (step.change.new, step.source) = (Some(new.with_content(&path, content)), None);
                }
                if Role::of(&path.below(&self.top)) == Role::Lock && step.change.old.is_none() {
                    self.steps.remove(&path);
                }
            }
            self.report.returning_worktrees.push(place);
        }
        Ok(())
    }

    /// `None` if all is there that the index in `content` names. Otherwise the index of `commit`.
    fn index_without_missing(&mut self, content: &[u8], commit: Option<ObjectId>) -> Option<Vec<u8>> {
        let hash = self.repository.hash().ok()?;
        let index = Index::from_bytes(content, 0, hash, self.repository.common_dir()).ok()?;
        let mut ids = index
            .entries
            .iter()
            .filter(|(_, it)| !it.mode.is_submodule())
            .map(|(_, it)| it.id);
        if ids.all(|id| self.has_object(id)) {
            return None;
        }
        Some(Index::of_commit(&mut self.objects, hash, commit)?.to_bytes())
    }

    pub(super) fn leave_switched_files(&mut self, place: &RelPath) {
        let files = self.switched_files(place);
        if !files.is_empty()
            && let Some(work_tree) = self.work_tree_of(place)
        {
            let left = Checkout::as_left(&self.events, place).map(|left| left.branch);
            self.report.switched_from.extend(left);
            self.hosts_files.push(HostsFiles::Switched(work_tree, files));
        }
    }

    /// The absolute path of the files that belong to `place`.
    fn work_tree_of(&self, place: &RelPath) -> Option<RelPath> {
        let git_dir = self.root_path.concat(&self.at(place));
        if place.is_root() {
            return main_work_tree(&git_dir, &self.text_now(&git_path("config")).unwrap_or_default());
        }
        let backlink = self.text_now(&place.with("gitdir"))?;
        Some(follow(&git_dir, Pointer::Backlink.text_in(&backlink)?)?.parent())
    }
}

/// Where the files are of the repository at the absolute path `git_dir`, which has this `config`.
pub(super) fn main_work_tree(git_dir: &RelPath, config: &[u8]) -> Option<RelPath> {
    let settings = config::parse(config).unwrap_or_default();
    match settings.iter().rfind(|setting| setting.is("core", "worktree")) {
        Some(setting) => follow(git_dir, &setting.unquoted()),
        None => git_dir.is_named(".git").then(|| git_dir.parent()),
    }
}
