//! Writes down the moves of refs as changes to files. Each ref that moves gets a file of its own, so the host's
//! `packed-refs` changes only when a ref is deleted.

use std::collections::BTreeSet;

use gix_hash::ObjectId;
use rustix::io::{Errno, Result};

use super::GitSides;
use super::moves::{RefMoves, STASH};
use super::tables::TABLE_LIST;
use crate::changes::overlay::apply::ApplyChoices;
use crate::changes::overlay::draft::Draft;
use crate::changes::{Change, Conflict, Item};
use crate::git::refs::{HEAD, MAX_PACKED_REFS, PACKED_REFS, git_path, packed_without};
use crate::sys::path::{RelPath, Selection, ancestors};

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
        let packed = git_path(PACKED_REFS);
        let mut names = self.names();
        names.insert(git_path(HEAD));
        for name in names.iter().chain([&packed]) {
            draft.leave_out(&self.at(name));
        }

        let mut after = moves.after.clone();
        let (stashes, dropped_stashes) = match self.uses_reftable {
            true => self.joined_stashes(moves)?,
            false => (None, self.dropped_stashes(draft)),
        };
        let mut keep = |id: ObjectId, what: &str| {
            let name = git_path(&format!("{DISPLACED}/{id}"));
            after.set(&name, Some(id.to_string().as_bytes()));
            draft.notes.push(format!("{what} is kept as {DISPLACED}/{id}"));
            draft.required.push(self.at(&name));
        };
        for name in moves.conflicts.keys() {
            let is_forced = choices.force && (selection.has(&self.at(name)) || selection.has(&self.at(&packed)));
            if is_forced && let Some(id) = self.theirs.id(name) {
                keep(id, &format!("what the host had at {name}"));
            }
        }
        for id in dropped_stashes {
            keep(id, "a stash of the host's that the overlay has dropped or popped");
        }
        if self.uses_reftable {
            let conflicts = moves
                .conflicts
                .iter()
                .filter(|_| selection.has(&self.path.with(TABLE_LIST)));
            draft
                .conflicts
                .extend(conflicts.map(|(name, conflict)| (self.at(name), *conflict)));
            return Ok(self.land_tables(draft, &after, stashes)?);
        }
        // The new ones are those of `--branch` and `--force`.
        names.extend(after.0.keys().cloned());
        names.retain(|name| after.get(name) != self.theirs.get(name));
        let like = self.host_item(&git_path(HEAD))?.ok_or(Errno::STALE)?;
        let mut packed_conflict = None;
        for name in &names {
            let new = after.get(name).map(|value| self.ref_file(&like, name, value));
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
                let new = old.with_content(&old.at, &left);
                self.put(draft, &packed, Some(old), Some(new), packed_conflict)?;
            }
        }
        Ok(())
    }

    /// The file of the ref `name`, with the owner and mode of `like`.
    pub(super) fn ref_file(&self, like: &Item, name: &RelPath, value: &[u8]) -> Item {
        like.with_content(&self.at(name), &[value, b"\n"].concat())
    }

    /// Only the stash's log names its older entries.
    fn dropped_stashes(&self, draft: &Draft) -> Vec<ObjectId> {
        let Some(change) = self.change(draft, &git_path("logs").with(STASH)) else {
            return Vec::new();
        };
        let entries = |log: &Option<Item>| {
            let text = log.as_ref().map(|log| self.overlay.read(log, MAX_PACKED_REFS));
            let text = text.and_then(Result::ok).unwrap_or_default();
            let id_in = |line: &[u8]| ObjectId::from_hex(line.split(|&byte| byte == b' ').nth(1)?).ok();
            BTreeSet::from_iter(text.split(|&byte| byte == b'\n').filter_map(id_in))
        };
        Vec::from_iter(&entries(&change.old) - &entries(&change.new))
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
        let parent = inner.parent();
        if new.is_some() && !parent.is_root() {
            self.put_dir(draft, &parent)?;
        }
        let path = self.at(inner);
        let change = Change {
            path,
            old,
            new,
            conflict,
        };
        draft.changes.insert(change.path.clone(), change);
        Ok(())
    }

    fn put_dir(&self, draft: &mut Draft, inner: &RelPath) -> Result<()> {
        let old = self.host_item(inner)?;
        if old.as_ref().is_some_and(Item::is_dir) {
            // The host has those above it too.
            for dir in ancestors(inner).filter(|dir| !dir.is_root()).chain([inner.clone()]) {
                draft.leave_out(&self.at(&dir));
            }
            return Ok(());
        }
        let like = self.host_item(&git_path("refs"))?.ok_or(Errno::STALE)?;
        // It may take the place of a ref whose deletion is a conflict.
        let conflict = old.as_ref().and_then(|_| self.change(draft, inner)?.conflict);
        self.put(
            draft,
            inner,
            old,
            Some(like.with_content(&self.at(inner), b"")),
            conflict,
        )
    }
}
