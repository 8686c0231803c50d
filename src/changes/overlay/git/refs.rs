//! Writes down the moves of refs as changes to files. Each ref that moves gets a file of its own, so the host's
//! `packed-refs` changes only when a ref is deleted.

use std::collections::BTreeSet;

use gix_hash::ObjectId;
use rustix::io::{Errno, Result};

use super::GitSides;
use super::moves::{RefMoves, STASH};
use crate::changes::overlay::apply::ApplyChoices;
use crate::changes::overlay::draft::{Draft, made};
use crate::changes::{Change, Conflict, Item};
use crate::git::refs::{HEAD, MAX_PACKED_REFS, PACKED_REFS, git_path, packed_without};
use crate::sys::path::{Escaped, RelPath, Selection, ancestors};

/// Where `--force` keeps the commits that it takes off a ref. It sorts before `heads` and `tags`, and so lands first.
const DISPLACED: &str = "refs/displaced";

impl GitSides<'_> {
    pub(super) fn land_refs(
        &self,
        draft: &mut Draft,
        moves: &RefMoves,
        selection: &Selection,
        choices: &ApplyChoices,
    ) -> Result<()> {
        let (mut names, packed) = (self.names(), git_path(PACKED_REFS));
        names.insert(git_path(HEAD));
        names
            .iter()
            .chain([&packed])
            .for_each(|name| draft.leave_out(&self.at(name)));

        let mut after = moves.after.clone();
        for (name, id) in moves
            .conflicts
            .keys()
            .filter_map(|name| Some((name, self.theirs.id(name)?)))
        {
            if choices.force && (selection.has(&self.at(name)) || selection.has(&self.at(&packed))) {
                let keeper = git_path(&format!("{DISPLACED}/{id}"));
                after.set(&keeper, self.theirs.get(name));
                let [name, keeper_name] = [name, &keeper].map(|name| Escaped(name.bytes()));
                draft
                    .notes
                    .push(format!("what the host had at {name} is kept as {keeper_name}"));
                draft.required.push(self.at(&keeper));
            }
        }
        for id in self.dropped_stashes(draft) {
            let keeper = git_path(&format!("{DISPLACED}/{id}"));
            after.set(&keeper, Some(id.to_string().as_bytes()));
            draft.notes.push(format!(
                "a stash of the host's that the overlay has dropped or popped is kept as {DISPLACED}/{id}"
            ));
            draft.required.push(self.at(&keeper));
        }
        // The new ones are those of `--branch` and `--force`.
        names.extend(after.0.keys().cloned());
        names.retain(|name| after.get(name) != self.theirs.get(name));
        let like = self.host_item(&git_path(HEAD))?.ok_or(Errno::STALE)?;
        let mut packed_conflict = None;
        for name in &names {
            let new = after
                .get(name)
                .map(|value| made(&like, &self.at(name), &[value, b"\n"].concat()));
            let conflict = moves.conflicts.get(name).copied();
            match self.host_item(name)? {
                None if new.is_none() => packed_conflict = packed_conflict.or(conflict),
                old => self.put(draft, name, old, new, conflict)?,
            }
        }
        if let Some(old) = self.host_item(&packed)? {
            let text = self.overlay.read(&old, MAX_PACKED_REFS)?;
            let left = packed_without(&text, |name| names.contains(name) && after.get(name).is_none());
            if left != text {
                let new = made(&old, &old.at, &left);
                self.put(draft, &packed, Some(old), Some(new), packed_conflict)?;
            }
        }
        Ok(())
    }

    /// Only the stash's log names its older entries.
    fn dropped_stashes(&self, draft: &Draft) -> Vec<ObjectId> {
        let Some(change) = draft.changes.get(&self.at(&git_path("logs").concat(&git_path(STASH)))) else {
            return Vec::new();
        };
        let entries = |log: &Option<Item>| {
            let text = log
                .as_ref()
                .and_then(|log| self.overlay.read(log, MAX_PACKED_REFS).ok())
                .unwrap_or_default();
            let id_in = |line: &[u8]| ObjectId::from_hex(line.split(|&byte| byte == b' ').nth(1)?).ok();
            BTreeSet::from_iter(text.split(|&byte| byte == b'\n').filter_map(id_in))
        };
        entries(&change.old)
            .difference(&entries(&change.new))
            .copied()
            .collect()
    }

    /// Adds a change at `inner`, and the directories that it needs.
    fn put(
        &self,
        draft: &mut Draft,
        inner: &RelPath,
        old: Option<Item>,
        new: Option<Item>,
        conflict: Option<Conflict>,
    ) -> Result<()> {
        for dir in ancestors(inner).filter(|dir| new.is_some() && !dir.is_root()) {
            let (path, old) = (self.at(&dir), self.host_item(&dir)?);
            if old.as_ref().is_some_and(Item::is_dir) {
                draft.leave_out(&path);
                continue;
            }
            let like = self.host_item(&git_path("refs"))?.ok_or(Errno::STALE)?;
            // It may take the place of a ref whose deletion is a conflict.
            let conflict = draft
                .changes
                .get(&path)
                .filter(|_| old.is_some())
                .and_then(|change| change.conflict);
            let new = Some(made(&like, &path, b""));
            draft.insert(Change {
                path,
                old,
                new,
                conflict,
            });
        }
        let path = self.at(inner);
        draft.insert(Change {
            path,
            old,
            new,
            conflict,
        });
        Ok(())
    }

    /// Such a table cannot be read here, and overwriting it would lose the host's commits.
    pub(super) fn refuse_reftable_conflicts(&self, draft: &mut Draft) {
        let tables = self.at(&git_path("reftable"));
        if draft.beneath(&tables).iter().any(|path| draft.has_conflict(path)) {
            let why =
                "both sides have moved refs, and a reftable is not merged; mount the overlay and git fetch from there";
            draft.refusals.push((tables, why.into()));
        }
    }
}
