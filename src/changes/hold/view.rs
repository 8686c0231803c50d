//! What the mount shows at a path: the host's file, a stand-in, or nothing.

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use rustix::fs::FileType;
use rustix::io::{Errno, Result};

use super::HeldFiles;
use super::entries::Entries;
use super::host::Host;
use super::record::{FileId, HeldEntry};
use super::tracked::{Indexes, MAX_INDEXES};
use crate::changes::change::beneath;
use crate::changes::trees;
use crate::contain::door::Object;
use crate::rules::guard::MAX_CONFIG;
use crate::rules::{merge_git_configs, same_settings};
use crate::sys::backing::{Kind, Stat};
use crate::sys::path::{Name, NameBuf, RelPath};

/// How often a lookup starts again because another request has just replaced the stand-in.
const TRIES: usize = 8;

#[expect(clippy::large_enum_variant, reason = "it is only ever returned, and never stored")]
pub(super) enum Showing {
    Host,
    Nothing,
    StandIn(FileId, Object, Stat),
}

pub struct View {
    pub(super) host: Arc<Host>,
    pub(super) store: Arc<HeldFiles>,
    pub(super) entries: Entries,
    pub(super) indexes: Mutex<Indexes>,
}

impl View {
    pub(super) fn new(entries: &Entries) -> Self {
        Self {
            host: entries.host.clone(),
            store: entries.store.clone(),
            entries: entries.clone(),
            indexes: Mutex::new(Indexes::new(MAX_INDEXES)),
        }
    }

    /// `found` is what the host has at `path`.
    pub(super) fn showing(&self, path: &RelPath, found: Option<&Stat>) -> Result<Showing> {
        // This is all that holding costs an ordinary file.
        if found.is_none_or(|stat| stat.kind() != Kind::Dir) && !self.host.guard.rules().may_hold(path) {
            return Ok(Showing::Host);
        }
        for _ in 0..TRIES {
            match self.current_entry(path, found)? {
                Some(HeldEntry { file: None, .. }) => return Ok(Showing::Nothing),
                Some(HeldEntry { file: Some(file), .. }) => match self.store.file(&file) {
                    Err(Errno::NOENT) => {}
                    held => return held.map(|(object, stat)| Showing::StandIn(file, object, stat)),
                },
                None if found.is_some_and(|stat| self.host.is_secret(path, stat)) => return Ok(Showing::Nothing),
                None => return Ok(Showing::Host),
            }
        }
        Err(Errno::IO)
    }

    /// The metadata of the file, link or directory that a caller finds at `path`.
    pub fn stat(&self, path: &RelPath) -> Result<Option<Stat>> {
        let found = self.host.stat(path)?;
        Ok(match self.showing(path, found.as_ref())? {
            Showing::Host => found,
            Showing::Nothing => None,
            Showing::StandIn(_, _, stat) => Some(stat),
        })
    }

    pub fn is_dir(&self, path: &RelPath) -> Result<bool> {
        Ok(self.stat(path)?.is_some_and(|stat| stat.kind() == Kind::Dir))
    }

    /// Does what a lookup of `path` does by the way: it merges what the host has changed since into a held git config.
    pub fn refresh(&self, path: &RelPath) -> Result<()> {
        self.stat(path).map(drop)
    }

    /// The entry that mounts show at `path`. It may have to be made first, for a tracked secret or a merged git config.
    fn current_entry(&self, path: &RelPath, found: Option<&Stat>) -> Result<Option<HeldEntry>> {
        let intact = match self.store.entry(path)? {
            Some(entry) if self.entries.follow_branch(path, &entry)? => None,
            Some(entry) if self.entries.is_in_view(path, &entry, found) => {
                if let Some(stat) = found
                    && self.is_outdated_copy(path, &entry)
                    && let Some(newer) = self.stand_in_from_index(path, stat)?
                {
                    return Ok(Some(newer));
                }
                return Ok(Some(entry));
            }
            Some(_) if let Some(entry) = self.entry_once_landed(path)? => return Ok(Some(entry)),
            entry => entry.filter(|entry| !self.store.is_damaged(entry)),
        };
        match (found, intact) {
            (Some(stat), _) if self.host.is_secret(path, stat) => self.stand_in_from_index(path, stat),
            (Some(_), Some(entry)) if entry.host.config().is_some() => self.merge_host_keys(path),
            _ => Ok(None),
        }
    }

    /// A change lands in two steps: the host gets the file, and then the entry learns of that. In between it looks like a
    /// conflict, and a caller would see the name lead to another file and back. The store's lock is held over both steps.
    fn entry_once_landed(&self, path: &RelPath) -> Result<Option<HeldEntry>> {
        let _editing = self.entries.edit()?;
        let found = self.host.stat(path)?;
        let entry = self.store.entry(path)?;
        Ok(entry.filter(|entry| self.entries.is_in_view(path, entry, found.as_ref())))
    }

    /// Gives the held config at `path` the keys that the host has changed since. `None` if they are in conflict.
    fn merge_host_keys(&self, path: &RelPath) -> Result<Option<HeldEntry>> {
        let editing = self.entries.edit()?;
        let (Some(entry), Some((on_host, stat))) = (self.store.entry(path)?, self.host.find(path)?) else {
            return Ok(None);
        };
        // Another request may have merged them while this one waited for the lock.
        if self.entries.applies(path, &entry, Some(&stat)) {
            return Ok(Some(entry));
        }
        if self.store.is_unchanged(&entry) {
            editing.log.put(path, None)?;
            return Ok(None);
        }
        let version = self.host.version_of(path, &on_host, &stat);
        let (Some(base), Some(theirs), Some(id)) = (entry.host.config(), version.config(), &entry.file) else {
            return Ok(None);
        };
        let (held, like) = self.store.file(id)?;
        let ours = held.read_all(MAX_CONFIG).ok();
        let Some(merged) = ours.and_then(|ours| merge_git_configs(base, theirs, &ours)) else {
            return Ok(None);
        };
        if same_settings(&merged, theirs) {
            editing.log.put(path, None)?;
            return Ok(None);
        }
        let entry = HeldEntry { host: version, ..entry };
        editing.hold_as(path, entry, &mut |dir, name| {
            trees::write_file(&merged, &like, dir, name)
        })?;
        self.store.entry(path)
    }

    /// The names that a caller finds in the directory `dir`.
    pub fn names(&self, dir: &RelPath) -> Result<Vec<(NameBuf, FileType)>> {
        let mut names = self.host.dir(dir)?.names()?;
        self.correct_names(dir, &mut names)?;
        Ok(names)
    }

    /// The names that the store may add to the host's listing of the directory `dir`.
    pub fn names_missing_on_host(&self, dir: &RelPath) -> Result<Vec<NameBuf>> {
        let mut names = self.names_with_entries(dir)?;
        names.retain(|name| matches!(self.host.find(&dir.join(name.as_name())), Ok(None)));
        Ok(names)
    }

    /// The names in the directory `dir` for which the store has something.
    fn names_with_entries(&self, dir: &RelPath) -> Result<Vec<NameBuf>> {
        self.store.table(|table| {
            let children = beneath(&table.entries, dir).filter(|(path, _)| path.depth() == dir.depth() + 1);
            Vec::from_iter(children.filter_map(|(path, _)| path.names().next_back().map(Name::to_buf)))
        })
    }

    /// Turns the host's `names` in the directory `dir` into those that callers find.
    pub fn correct_names(&self, dir: &RelPath, names: &mut Vec<(NameBuf, FileType)>) -> Result<()> {
        let mut doubtful = self.names_with_entries(dir)?;
        for (name, _) in names.iter() {
            if self.host.guard.rules().may_hold(&dir.join(name.as_name())) {
                doubtful.push(name.clone());
            }
        }
        let mut shown = HashMap::default();
        for name in doubtful {
            match self.stat(&dir.join(name.as_name())) {
                // It is another mount, or cannot be looked at. The listing says what it is.
                Err(Errno::XDEV | Errno::ACCESS) => {}
                found => drop(shown.insert(name, found?.map(|stat| stat.file_type))),
            }
        }
        names.retain(|(name, _)| !shown.contains_key(name));
        let present = shown.into_iter().filter_map(|(name, found)| Some((name, found?)));
        names.extend(present);
        Ok(())
    }

    /// Whether another mount or a review can change what `path` leads to, without an inotify event for that name. The
    /// kernel must not cache such a name.
    pub fn is_fleeting(&self, path: &RelPath, kind: Kind) -> bool {
        self.store.had_entry(path)
            || (kind != Kind::Dir && self.host.guard.rules().may_hold(path) && self.host.held_as(path, kind).is_some())
    }
}
