//! What waits in a store, as the user reviews it, and dropping it.

use std::cell::RefCell;

use foldhash::HashSet;
use rustix::io::{Errno, Result};

use super::editing::origin_of;
use super::record::{Content, HeldEntry, HostVersion, LogStep, StoredRelPath};
use super::{CANNOT_READ, HeldFiles, HeldReview};
use crate::changes::diff::{Contents, DiffEntry, Texts};
use crate::changes::plan::Source;
use crate::changes::{Change, Conflict, Item, SourceLayer};
use crate::rules::guard::MAX_CONFIG;
use crate::rules::{HeldAs, changed_settings};
use crate::sys::backing::{Kind, Stat};
use crate::sys::failure::{Context, Outcome};
use crate::sys::path::{RelPath, Selection};

/// A path where the host has `old`, and the mounts were asked to put `new`.
#[derive(Default)]
pub struct HeldChange {
    pub change: Change,
    /// Whether `old` is a hidden file.
    pub replaces_secret: bool,
    /// Whether `new` is no longer what its callers left.
    pub is_damaged: bool,
    /// What `new` held when it was looked at. Only that is shown, and only that can land.
    pub(super) content: Option<Content>,
    /// `None` for a hidden file in a removed directory, which no caller has seen.
    pub(super) entry: Option<HeldEntry>,
}

/// The content of `changes`. It notes those that could not be shown because they have changed again.
pub struct HeldContents<'a> {
    review: &'a HeldReview,
    changes: &'a [HeldChange],
    unseen: RefCell<HashSet<RelPath>>,
}

impl std::ops::Deref for HeldChange {
    type Target = Change;

    fn deref(&self) -> &Change {
        &self.change
    }
}

impl HeldChange {
    /// The path of which this is an earlier version, if it is one.
    pub fn earlier_version_of(&self) -> Option<RelPath> {
        let is_earlier = self.entry.as_ref()?.host == HostVersion::Earlier;
        is_earlier.then(|| origin_of(&self.path))?
    }

    /// What a reader must know that no patch says.
    pub fn remark(&self) -> Option<String> {
        if self.is_damaged {
            return Some("its copy in the store is damaged: it is not what was written".into());
        }
        let origin = self.earlier_version_of()?;
        Some(format!(
            "it is earlier work on {origin}, which a later change did not start from"
        ))
    }

    pub fn entry(&self) -> DiffEntry<'_> {
        DiffEntry::of(self)
    }
}

/// The one at `path` among `changes`, which are sorted by path.
pub(super) fn find<'a>(changes: &'a [HeldChange], path: &RelPath) -> Result<&'a HeldChange> {
    let found = changes.binary_search_by(|change| change.path.cmp(path));
    Ok(&changes[found.or(Err(Errno::NOENT))?])
}

impl HeldReview {
    /// The `selected` changes that wait, sorted by path.
    pub fn changes(&self, selected: &Selection) -> Outcome<Vec<HeldChange>> {
        self.list(selected).or_failed(CANNOT_READ)
    }

    pub(super) fn list(&self, selected: &Selection) -> Result<Vec<HeldChange>> {
        let mut changes = Vec::new();
        for (path, entry) in self.store.entries_beneath(&RelPath::default())? {
            if self.entries.follow_branch(&path, &entry)? {
                continue;
            }
            if entry.host == HostVersion::Directory {
                changes.extend(self.secrets_in(&path)?);
            }
            // A lookup gives a config the host's later keys, without which it would be a conflict.
            if entry.host.config().is_some() {
                self.holding.view.refresh(&path)?;
            }
            if let Some(entry) = self.store.entry(&path)? {
                changes.extend(self.change_at(path, entry)?);
            }
        }
        changes.retain(|change| selected.has(&change.path));
        changes.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(changes)
    }

    fn change_at(&self, path: RelPath, entry: HeldEntry) -> Result<Option<HeldChange>> {
        let host = self.host.find(&path)?;
        if !self.entries.needs_review(&path, &entry, host.as_ref()) {
            return Ok(None);
        }
        let mut held = HeldChange::default();
        if let Some((object, stat)) = &host {
            held.change.old = Some(Item::without_xattrs(SourceLayer::Root, &path, object, *stat)?);
        }
        if let Some(id) = &entry.file {
            let (object, stat) = match self.store.file(id) {
                // A mount has just replaced it.
                Err(Errno::NOENT) => match self.store.entry(&path)? {
                    Some(now) if now != entry => return self.change_at(path, now),
                    _ => return Ok(None),
                },
                file => file?,
            };
            held.change.new = Some(Item::without_xattrs(SourceLayer::Upper, &path, &object, stat)?);
            held.is_damaged = self.store.is_damaged(&entry);
            held.content = Some(Content::of(&object, &stat));
        }
        let found = host.as_ref().map(|(_, stat)| stat);
        if let (Some(mode), Some(mut dir)) = (entry.new_mode(), held.old.clone()) {
            dir.stat.mode = mode;
            held.content = Some(Content::of_text(dir.stat.file_type, mode, b""));
            held.change.new = Some(dir);
        } else {
            held.change.conflict = self.conflict_at(&path, &entry.host, found);
        }
        held.replaces_secret = found.is_some_and(|stat| {
            stat.kind() != Kind::Dir
                && (entry.secret || self.host.is_secret(&path, stat) || self.host.is_hidden_by_user(&path))
        });
        held.change.path = path;
        held.entry = Some(entry);
        Ok(Some(held))
    }

    /// What the host has done to `path`, which had `version` when its change was first held, and has `found` now.
    fn conflict_at(&self, path: &RelPath, version: &HostVersion, found: Option<&Stat>) -> Option<Conflict> {
        match (version, found) {
            _ if self.entries.host_still_has(path, version, found) => None,
            // A version that was put aside under a spare name has no original, so it expects that name to be free.
            (HostVersion::Earlier, None) => None,
            // The change wants the directory gone too. An `accept` that was killed may have got that far.
            (HostVersion::Directory, None) => None,
            (HostVersion::Absent | HostVersion::Earlier, _) => Some(Conflict::Made),
            (_, None) => Some(Conflict::Deleted),
            _ => Some(Conflict::Changed),
        }
    }

    /// The deletions that the removal of the directory `dir` would take, although no caller has asked for them.
    fn secrets_in(&self, dir: &RelPath) -> Result<Vec<HeldChange>> {
        let names = self.host.dir(dir).and_then(|dir| dir.names());
        let mut secrets = Vec::new();
        for path in names.iter().flatten().map(|(name, _)| dir.join(name.as_name())) {
            if let Some((object, stat)) = self.host.find(&path)?
                && self.host.is_secret(&path, &stat)
                && self.store.entry(&path)?.is_none_or(|it| self.store.is_unchanged(&it))
            {
                let mut deletion = HeldChange::default();
                deletion.change.old = Some(Item::without_xattrs(SourceLayer::Root, &path, &object, stat)?);
                deletion.change.path = path;
                deletion.replaces_secret = true;
                secrets.push(deletion);
            }
        }
        Ok(secrets)
    }

    pub fn contents<'a>(&'a self, changes: &'a [HeldChange]) -> HeldContents<'a> {
        HeldContents {
            review: self,
            changes,
            unseen: RefCell::default(),
        }
    }

    /// Forgets the selected `changes`, so that the mounts show the host's files again. `ESTALE` if others wait by now.
    pub fn drop_changes(&self, selected: &Selection, changes: &[HeldChange]) -> Result<()> {
        let _editing = self.entries.edit()?;
        // What a caller has written meanwhile would go without ever being named.
        let is_known = |now: &HeldChange| find(changes, &now.path).is_ok_and(|known| known.content == now.content);
        if !self.list(selected)?.iter().all(is_known) {
            return Err(Errno::STALE);
        }
        for path in self.store.forget(selected)? {
            self.host.touch_parent(&path);
        }
        Ok(())
    }
}

impl HeldFiles {
    /// Takes out the `selected` entries, and returns their paths. `ENOTDIR` if a held file stands where one of them needs
    /// a directory.
    pub fn forget(&self, selected: &Selection) -> Result<Vec<RelPath>> {
        let writing = self.write()?;
        let mut steps = self.forget_review(selected)?;
        let mut dropped = Vec::new();
        for (path, entry) in self.entries_beneath(&RelPath::default())? {
            // A file cannot come back while the directory above it stays removed.
            let is_in_the_way = entry.host == HostVersion::Directory && selected.is_beneath(&path);
            if is_in_the_way && entry.file.is_some() && !selected.has(&path) {
                return Err(Errno::NOTDIR);
            }
            if selected.has(&path) || is_in_the_way {
                steps.push(LogStep::put(&path, None));
                dropped.push(path);
            }
        }
        writing.commit(steps).map(|()| dropped)
    }
}

impl HeldContents<'_> {
    /// Each key that `change` sets or removes, if it is to a git config. In a patch, a section's header can be out of view.
    pub fn config_keys(&self, change: &HeldChange) -> Vec<String> {
        if self.review.host.held_as(&change.path, Kind::File) != Some(HeldAs::GitConfig) {
            return Vec::new();
        }
        let text = |side: &Option<Item>| match side {
            Some(item) => self.read(item, MAX_CONFIG).ok(),
            None => Some(Vec::new()),
        };
        let keys = match (text(&change.old), text(&change.new)) {
            (Some(old), Some(new)) => changed_settings(&old, &new),
            _ => None,
        };
        keys.unwrap_or_else(|| vec!["its keys cannot be told; read the whole file before you accept it".into()])
    }

    /// Records that the user has been shown these changes.
    pub fn mark_shown(&self) -> Result<()> {
        let writing = self.review.entries.edit()?.log;
        let mut steps = Vec::new();
        for change in self.changes {
            // What could not be shown is recorded as a content that no file has.
            let unseen = self.unseen.borrow().contains(&change.path).then(Content::default);
            let content = unseen.or_else(|| change.content.clone());
            steps.push(LogStep::Shown(StoredRelPath(change.path.clone()), content));
        }
        writing.commit(steps)
    }

    pub(super) fn read(&self, item: &Item, limit: u64) -> Result<Vec<u8>> {
        let change = find(self.changes, &item.at)?;
        if item.layer == SourceLayer::Root {
            // A review may be run by a script, or be pasted somewhere, so it shows no secret of the host's either.
            return match self.review.host.find(&item.at)? {
                Some((file, _)) if !change.replaces_secret => {
                    item.link.clone().map_or_else(|| file.read_all(limit), Ok)
                }
                _ => Ok(Vec::new()),
            };
        }
        let text = Source::read(self.review.source(change).as_ref(), item, limit);
        if text.is_err() && item.stat.size <= limit {
            self.unseen.borrow_mut().insert(item.at.clone());
        }
        text
    }
}

impl Contents for HeldContents<'_> {
    fn texts(&self, old: Option<&Item>, new: Option<&Item>) -> std::result::Result<Texts, String> {
        // The host's side must not keep the held one from being read.
        Texts::read(old, new, |item, limit| self.read(item, limit))
            .or_else(|why| Texts::read(None, new, |item, limit| self.read(item, limit)).map_err(|_| why))
    }
}
