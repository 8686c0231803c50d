//! What waits in a store, as the user reviews it, and dropping it.

use std::cell::RefCell;

use foldhash::HashSet;
use rustix::io::{Errno, Result};

use super::editing::origin_of;
use super::record::{Content, HeldEntry, HostVersion, LogStep, StoredRelPath};
use super::{HeldFiles, Holding};
use crate::changes::Change;
use crate::changes::diff::{ChangeKind, Conflict, Contents, DiffEntry, Item, SourceLayer, Texts};
use crate::changes::plan::Source;
use crate::contain::door::Object;
use crate::rules::guard::MAX_CONFIG;
use crate::rules::{HeldAs, changed_settings};
use crate::sys::backing::{Kind, Stat};
use crate::sys::path::{Escaped, RelPath};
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
    holding: &'a Holding,
    changes: &'a [HeldChange],
    unseen: RefCell<HashSet<RelPath>>,
}

/// Whether `path` is among `selected` or beneath one of them. No path at all selects everything.
pub fn is_selected(selected: &[RelPath], path: &RelPath) -> bool {
    selected.is_empty() || selected.iter().any(|top| path.starts_with(top))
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
        let (old, new) = (self.old.as_ref(), self.new.as_ref());
        DiffEntry {
            status: ChangeKind::between(old, new),
            path: &self.path,
            old,
            new,
            conflict: self.conflict,
        }
    }
}

impl Holding {
    /// The `selected` changes that wait, sorted by path.
    pub fn changes(&self, selected: &[RelPath]) -> Result<Vec<HeldChange>> {
        let mut changes = Vec::new();
        for (path, entry) in self.store.entries_beneath(&RelPath::default())? {
            if entry.host == HostVersion::Directory {
                changes.extend(self.secrets_in(&path)?);
            }
            // A lookup gives a config the host's later keys, without which it would be a conflict.
            if entry.host.config().is_some() {
                self.view.refresh(&path)?;
            }
            if let Some(entry) = self.store.entry(&path)? {
                changes.extend(self.change_at(path, entry)?);
            }
        }
        changes.retain(|change| is_selected(selected, &change.path));
        changes.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(changes)
    }

    /// How many changes wait. This is cheaper than listing them, and changes nothing.
    pub fn waiting(&self) -> Result<usize> {
        let mut entries = self.store.entries_beneath(&RelPath::default())?;
        entries.retain(|(path, entry)| {
            let host = self.host.find(path).ok().flatten();
            self.entries.needs_review(path, entry, host.as_ref())
        });
        Ok(entries.len())
    }

    fn change_at(&self, path: RelPath, entry: HeldEntry) -> Result<Option<HeldChange>> {
        let host = self.host.find(&path)?;
        if !self.entries.needs_review(&path, &entry, host.as_ref()) {
            return Ok(None);
        }
        let host = match (entry.new_mode(), host) {
            (Some(mode), Some(dir)) => return Self::mode_change(path, entry, mode, dir).map(Some),
            (_, host) => host,
        };
        let held = match entry.file.as_ref().map(|file| self.store.file(file)).transpose() {
            // A mount has just replaced it.
            Err(Errno::NOENT) => {
                return self
                    .store
                    .entry(&path)?
                    .filter(|now| *now != entry)
                    .map_or(Ok(None), |now| self.change_at(path, now));
            }
            held => held?,
        };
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
        let item_in = |layer, found: &Option<_>| found.as_ref().map(|found| item(layer, &path, found)).transpose();
        Ok(Some(HeldChange {
            replaces_secret: found.is_some_and(is_secret),
            is_damaged: self.store.is_damaged(&entry),
            change: Change {
                old: item_in(SourceLayer::Root, &host)?,
                new: item_in(SourceLayer::Upper, &held)?,
                conflict,
                path,
            },
            content: held.map(|(object, stat)| Content::of(&object, &stat)),
            entry: Some(entry),
        }))
    }

    /// The deletions that the removal of the directory `dir` would take, although no caller has asked for them.
    fn secrets_in(&self, dir: &RelPath) -> Result<Vec<HeldChange>> {
        let names = self.host.root.dir().descend(dir).and_then(|dir| dir.names());
        let mut secrets = Vec::new();
        for path in names.iter().flatten().map(|(name, _)| dir.join(name.as_name())) {
            let Some(host) = self
                .host
                .find(&path)?
                .filter(|(_, stat)| self.host.is_secret(&path, stat))
            else {
                continue;
            };
            if self
                .store
                .entry(&path)?
                .is_none_or(|entry| self.store.is_unchanged(&entry))
            {
                secrets.push(HeldChange {
                    change: Change {
                        old: Some(item(SourceLayer::Root, &path, &host)?),
                        new: None,
                        conflict: None,
                        path,
                    },
                    replaces_secret: true,
                    is_damaged: false,
                    content: None,
                    entry: None,
                });
            }
        }
        Ok(secrets)
    }

    pub fn contents<'a>(&'a self, changes: &'a [HeldChange]) -> HeldContents<'a> {
        HeldContents {
            holding: self,
            changes,
            unseen: RefCell::default(),
        }
    }

    /// Forgets the selected `changes`, so that the mounts show the host's files again. `ESTALE` if others wait by now.
    pub fn drop_changes(&self, selected: &[RelPath], changes: &[HeldChange]) -> Result<()> {
        let _editing = self.entries.edit()?;
        // What a caller has written meanwhile would go without ever being named.
        let is_known = |now: &HeldChange| {
            let found = changes.binary_search_by(|change| change.path.cmp(&now.path));
            found.is_ok_and(|index| changes[index].content == now.content)
        };
        if !self.changes(selected)?.iter().all(is_known) {
            return Err(Errno::STALE);
        }
        for path in self.store.forget(selected)? {
            self.host.touch_parent(&path);
        }
        Ok(())
    }

    /// What a review shows of `entry`, which holds `mode` for the host's `dir` at `path`.
    pub(super) fn mode_change(
        path: RelPath,
        entry: HeldEntry,
        mode: u32,
        dir: (Object, Stat),
    ) -> rustix::io::Result<HeldChange> {
        let old = item(SourceLayer::Root, &path, &dir)?;
        let mut new = old.clone();
        new.stat.mode = mode;
        let content = Content {
            mode: new.stat.file_type.as_raw_mode() | mode,
            sha256: sha256(b""),
        };
        Ok(HeldChange {
            change: Change {
                path,
                old: Some(old),
                new: Some(new),
                conflict: None,
            },
            replaces_secret: false,
            is_damaged: false,
            content: Some(content),
            entry: Some(entry),
        })
    }
}

impl HeldFiles {
    /// Takes out the `selected` entries, and returns their paths. `ENOTDIR` if a held file stands where one of them needs
    /// a directory.
    pub fn forget(&self, selected: &[RelPath]) -> Result<Vec<RelPath>> {
        let writing = self.write()?;
        let mut steps = self.forget_review(selected)?;
        let mut dropped = Vec::new();
        for (path, entry) in self.entries_beneath(&RelPath::default())? {
            // A file cannot come back while the directory above it stays removed.
            let is_in_the_way = entry.host == HostVersion::Directory && selected.iter().any(|it| it.starts_with(&path));
            if is_in_the_way && entry.file.is_some() && !is_selected(selected, &path) {
                return Err(Errno::NOTDIR);
            }
            if is_selected(selected, &path) || is_in_the_way {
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
        if self.holding.held_as(&change.path, Kind::File) != Some(HeldAs::GitConfig) {
            return Vec::new();
        }
        let text = |item: &Option<Item>| {
            item.as_ref()
                .map_or(Ok(Vec::new()), |item| self.read(item, MAX_CONFIG))
                .ok()
        };
        let keys = text(&change.old)
            .zip(text(&change.new))
            .and_then(|(old, new)| changed_settings(&old, &new));
        keys.unwrap_or_else(|| vec!["its keys cannot be told; read the whole file before you accept it".into()])
    }

    /// Records that the user has been shown these changes.
    pub fn mark_shown(&self) -> Result<()> {
        let writing = self.holding.write()?;
        let mut steps = Vec::new();
        for change in self.changes {
            // What could not be shown is recorded as a content that no file has.
            let unseen = self.unseen.borrow().contains(&change.path).then(Content::default);
            let content = unseen.or_else(|| change.content.clone());
            steps.push(LogStep::Shown(StoredRelPath(change.path.clone()), content));
        }
        writing.commit(steps)
    }

    fn read(&self, item: &Item, limit: u64) -> Result<Vec<u8>> {
        let found = self.changes.binary_search_by(|change| change.path.cmp(&item.at));
        let change = &self.changes[found.map_err(|_| Errno::NOENT)?];
        if item.layer == SourceLayer::Root {
            let read = |(object, _): (Object, Stat)| item.link.clone().map_or_else(|| object.read_all(limit), Ok);
            // A review may be run by a script, or be pasted somewhere, so it shows no secret of the host's either.
            let host = self.holding.on_host(&item.at)?.filter(|_| !change.replaces_secret);
            return host.map_or(Ok(Vec::new()), read);
        }
        let text = Source::read(self.holding.source(change).as_ref(), item, limit);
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
