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
use crate::contain::door::Object;
use crate::rules::guard::MAX_CONFIG;
use crate::rules::{HeldAs, changed_settings};
use crate::sys::backing::{Kind, Stat};
use crate::sys::failure::{Context, Outcome};
use crate::sys::path::{Escaped, RelPath, Selection};
use crate::sys::sha256;

/// A path where the host has `old`, and the mounts were asked to put `new`.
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
        let origin = Escaped(origin.bytes());
        Some(format!(
            "it is earlier work on {origin}, which a later change did not start from"
        ))
    }

    pub fn entry(&self) -> DiffEntry<'_> {
        DiffEntry::of(self)
    }

    /// A change of which there is nothing more to say.
    fn plain(path: RelPath, old: Option<Item>, new: Option<Item>) -> Self {
        let conflict = None;
        Self {
            change: Change {
                path,
                old,
                new,
                conflict,
            },
            replaces_secret: false,
            is_damaged: false,
            content: None,
            entry: None,
        }
    }
}

impl HeldReview {
    /// The `selected` changes that wait, sorted by path.
    pub fn changes(&self, selected: &Selection) -> Outcome<Vec<HeldChange>> {
        self.list(selected).or_failed(CANNOT_READ)
    }

    fn list(&self, selected: &Selection) -> Result<Vec<HeldChange>> {
        let mut changes = Vec::new();
        for (path, entry) in self.store.entries_beneath(&RelPath::default())? {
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
        let old = host.as_ref().map(|it| item(SourceLayer::Root, &path, it)).transpose()?;
        if let (Some(mode), Some(mut dir)) = (entry.new_mode(), old.clone()) {
            dir.stat.mode = mode;
            let content = Content {
                mode: dir.stat.file_type.as_raw_mode() | mode,
                sha256: sha256(b""),
            };
            return Ok(Some(HeldChange {
                content: Some(content),
                entry: Some(entry),
                ..HeldChange::plain(path, old, Some(dir))
            }));
        }
        let held = match entry.file.as_ref().map(|file| self.store.file(file)).transpose() {
            // A mount has just replaced it.
            Err(Errno::NOENT) => match self.store.entry(&path)? {
                Some(now) if now != entry => return self.change_at(path, now),
                _ => return Ok(None),
            },
            held => held?,
        };
        let new = held
            .as_ref()
            .map(|it| item(SourceLayer::Upper, &path, it))
            .transpose()?;
        let found = host.as_ref().map(|(_, stat)| stat);
        let conflict = match (&entry.host, found) {
            _ if self.entries.host_still_has(&path, &entry.host, found) => None,
            (HostVersion::Earlier, None) => None,
            (HostVersion::Absent | HostVersion::Earlier, _) => Some(Conflict::Made),
            (_, None) => Some(Conflict::Deleted),
            _ => Some(Conflict::Changed),
        };
        let is_secret = |stat: &Stat| {
            stat.kind() != Kind::Dir
                && (entry.secret || self.host.is_secret(&path, stat) || self.host.is_hidden_by_user(&path))
        };
        Ok(Some(HeldChange {
            replaces_secret: found.is_some_and(is_secret),
            is_damaged: self.store.is_damaged(&entry),
            change: Change {
                path,
                old,
                new,
                conflict,
            },
            content: held.map(|(object, stat)| Content::of(&object, &stat)),
            entry: Some(entry),
        }))
    }

    /// The deletions that the removal of the directory `dir` would take, although no caller has asked for them.
    fn secrets_in(&self, dir: &RelPath) -> Result<Vec<HeldChange>> {
        let names = self.host.dir(dir).and_then(|dir| dir.names());
        let mut secrets = Vec::new();
        for path in names.iter().flatten().map(|(name, _)| dir.join(name.as_name())) {
            if let Some(found) = self.host.find(&path)?
                && self.host.is_secret(&path, &found.1)
                && self.store.entry(&path)?.is_none_or(|it| self.store.is_unchanged(&it))
            {
                let old = item(SourceLayer::Root, &path, &found)?;
                let mut deletion = HeldChange::plain(path, Some(old), None);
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
        let is_known = |now: &HeldChange| {
            let found = changes.binary_search_by(|change| change.path.cmp(&now.path));
            found.is_ok_and(|index| changes[index].content == now.content)
        };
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
        let found = self.changes.binary_search_by(|change| change.path.cmp(&item.at));
        let change = &self.changes[found.map_err(|_| Errno::NOENT)?];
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

    fn has_owners(&self) -> bool {
        false
    }
}

pub(super) fn item(layer: SourceLayer, path: &RelPath, (object, stat): &(Object, Stat)) -> Result<Item> {
    Ok(Item {
        layer,
        at: path.clone(),
        stat: *stat,
        link: (stat.kind() == Kind::Link).then(|| object.read_link()).transpose()?,
        // They never land.
        xattrs: Default::default(),
        made: None,
    })
}
