//! What the mount shows at a path: the host's file, a stand-in, or nothing.

use foldhash::HashMap;
use rustix::fs::FileType;
use rustix::io::{Errno, Result};

use super::Holding;
use super::record::{Content, FileId, HeldEntry, HostVersion};
use crate::contain::door::{Object, Visit, walk};
use crate::rules::{HeldAs, is_private_cache};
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

impl Holding {
    /// `found` is what the host has at `path`.
    pub(super) fn showing(&self, path: &RelPath, found: Option<&Stat>) -> Result<Showing> {
        // This is all that holding costs an ordinary file.
        if found.is_none_or(|stat| stat.kind() != Kind::Dir) && !self.guard.may_hold(path) {
            return Ok(Showing::Host);
        }
        for _ in 0..TRIES {
            match self.current_entry(path, found)? {
                Some(HeldEntry { file: None, .. }) => return Ok(Showing::Nothing),
                Some(HeldEntry { file: Some(file), .. }) => match self.store.file(&file) {
                    Err(Errno::NOENT) => {}
                    held => return held.map(|(object, stat)| Showing::StandIn(file, object, stat)),
                },
                None if found.is_some_and(|stat| self.is_secret(path, stat)) => return Ok(Showing::Nothing),
                None => return Ok(Showing::Host),
            }
        }
        Err(Errno::IO)
    }

    /// The file, link or directory that a caller finds at `path`.
    pub(super) fn shown(&self, path: &RelPath) -> Result<Option<(Object, Stat)>> {
        let host = self.on_host(path)?;
        Ok(match self.showing(path, host.as_ref().map(|host| &host.1))? {
            Showing::Host => host,
            Showing::Nothing => None,
            Showing::StandIn(_, object, stat) => Some((object, stat)),
        })
    }

    pub(super) fn is_secret(&self, path: &RelPath, stat: &Stat) -> bool {
        stat.kind() != Kind::Dir && self.held_as(path, stat.kind()) == Some(HeldAs::Secret)
    }

    /// The entry that stands at `path`. This is where a config gets the host's later keys, and a tracked secret its
    /// stand-in.
    fn current_entry(&self, path: &RelPath, found: Option<&Stat>) -> Result<Option<HeldEntry>> {
        let entry = self.store.entry(path)?;
        if let Some(entry) = entry.as_ref().filter(|entry| self.is_in_view(path, entry, found)) {
            let newer = found.filter(|_| self.is_outdated_copy(path, entry));
            let newer = newer.map(|stat| self.stand_in_from_index(path, stat)).transpose()?;
            return Ok(newer.flatten().or_else(|| Some(entry.clone())));
        }
        let intact = entry.filter(|entry| !self.store.is_damaged(entry));
        match (found, intact.map(|entry| entry.host)) {
            (Some(stat), _) if self.is_secret(path, stat) => self.stand_in_from_index(path, stat),
            (Some(_), Some(HostVersion::File { config: Some(_), .. })) => self.merge_host_keys(path),
            _ => Ok(None),
        }
    }

    pub(super) fn standing_entry(&self, path: &RelPath, found: Option<&Stat>) -> Result<Option<HeldEntry>> {
        Ok(self.store.entry(path)?.filter(|entry| self.stands(path, entry, found)))
    }

    /// Whether mounts show `entry`. A config waits for the host's keys while it is open for writing, because taking them in
    /// makes a new file, and what the caller wrote to the old one afterwards would be lost.
    pub(super) fn is_in_view(&self, path: &RelPath, entry: &HeldEntry, found: Option<&Stat>) -> bool {
        let is_config = matches!(entry.host, HostVersion::File { config: Some(_), .. });
        self.stands(path, entry, found)
            || (is_config && found.is_some_and(Stat::is_regular) && self.store.is_being_written(entry))
    }

    pub(super) fn stands(&self, path: &RelPath, entry: &HeldEntry, found: Option<&Stat>) -> bool {
        // The host's secret cannot be shown in a conflict, so the caller keeps its own.
        let is_callers_secret = || entry.secret && found.is_none_or(|stat| stat.kind() != Kind::Dir);
        let is_in_use = || !self.is_unchanged(entry) || self.store.is_being_written(entry);
        (self.host_still_has(path, &entry.host, found) || (is_callers_secret() && is_in_use()))
            && !self.store.is_damaged(entry)
    }

    pub(super) fn host_still_has(&self, path: &RelPath, version: &HostVersion, found: Option<&Stat>) -> bool {
        let Some(stat) = found else {
            return *version == HostVersion::Absent;
        };
        match version {
            HostVersion::Directory => stat.kind() == Kind::Dir && self.is_emptied(path),
            _ if stat.kind() == Kind::Dir => false,
            HostVersion::Absent | HostVersion::Earlier | HostVersion::NewMode(_) => false,
            HostVersion::Secret { stamp, .. } => *stamp == stat.stamp(),
            HostVersion::File { stamp, .. } if *stamp == stat.stamp() => true,
            // A reload may have made it a secret, which is never read.
            HostVersion::File { .. } if self.is_secret(path, stat) => false,
            HostVersion::File { content, .. } => {
                matches!(self.on_host(path), Ok(Some((host, stat))) if Content::of(&host, &stat).is_same(content))
            }
        }
    }

    /// Whether a caller finds nothing of what the host has beneath the directory `top`.
    pub(super) fn is_emptied(&self, top: &RelPath) -> bool {
        let Ok(dir) = self.root.dir().descend(top) else {
            return false;
        };
        let walked = walk(&dir, |visit| {
            let Visit::Entry { dir, path, name, .. } = visit else {
                return Err(Errno::NOTEMPTY);
            };
            let (path, stat) = (top.concat(path).join(name), dir.stat(name)?);
            let is_gone = match self.store.entry(&path)? {
                // The walk goes on into it.
                Some(entry) if stat.kind() == Kind::Dir => entry.host == HostVersion::Directory,
                Some(entry) if self.stands(&path, &entry, Some(&stat)) => true,
                _ => self.is_secret(&path, &stat),
            };
            if is_gone { Ok(()) } else { Err(Errno::NOTEMPTY) }
        });
        walked.is_ok()
    }

    pub(super) fn is_unchanged(&self, entry: &HeldEntry) -> bool {
        self.store.is_unchanged(entry)
    }

    /// Whether the mount would show the same without `entry`, and a review would miss nothing.
    pub(super) fn is_needless(&self, path: &RelPath, entry: &HeldEntry) -> bool {
        let Ok(host) = self.on_host(path) else { return false };
        match (&entry.host, &host) {
            (_, None) if entry.file.is_none() => true,
            _ if is_private_cache(path) => false,
            // The index may have changed since, and would then give another file.
            (HostVersion::Secret { stamp, .. }, Some((_, stat))) if *stamp == stat.stamp() => false,
            _ => !self.needs_review(path, entry, host.as_ref()),
        }
    }

    pub(super) fn needs_review(&self, path: &RelPath, entry: &HeldEntry, host: Option<&(Object, Stat)>) -> bool {
        !is_private_cache(path)
            && !self.is_unchanged(entry)
            && !self.is_on_host_already(path, entry, host)
            && !self.is_repeated(path, entry)
    }

    /// Whether the host has made the same change, as by a checkout, or by an `accept` that was killed before its end.
    fn is_on_host_already(&self, path: &RelPath, entry: &HeldEntry, host: Option<&(Object, Stat)>) -> bool {
        match host {
            None => entry.file.is_none(),
            Some((_, stat)) if let Some(mode) = entry.new_mode() => stat.kind() != Kind::Dir || stat.mode == mode,
            Some((_, stat)) if entry.secret || stat.kind() == Kind::Dir || self.is_secret(path, stat) => false,
            Some((object, stat)) => {
                matches!(self.store.content_of(entry), Ok(Some(held)) if held.is_same(&Content::of(object, stat)))
            }
        }
    }

    pub fn is_missing_on_host(&self, path: &RelPath) -> bool {
        matches!(self.on_host(path), Ok(None))
    }

    /// The names in the directory `dir` for which the store has something.
    pub fn names_with_entries(&self, dir: &RelPath) -> Result<Vec<NameBuf>> {
        self.store.table(|table| {
            let children = table.beneath(dir).filter(|(path, _)| path.depth() == dir.depth() + 1);
            Vec::from_iter(children.filter_map(|(path, _)| path.names().next_back().map(Name::to_buf)))
        })
    }

    /// Turns the host's `names` in the directory `dir` into those that callers find.
    pub(super) fn correct_names(&self, dir: &RelPath, names: &mut Vec<(NameBuf, FileType)>) -> Result<()> {
        let mut doubtful = self.names_with_entries(dir)?;
        let guarded = names
            .iter()
            .filter(|(name, _)| self.guard.may_hold(&dir.join(name.as_name())));
        doubtful.extend(guarded.map(|(name, _)| name.clone()));
        let mut shown = HashMap::default();
        for name in doubtful {
            match self.shown(&dir.join(name.as_name())) {
                // It is another mount, or cannot be looked at. The listing says what it is.
                Err(Errno::XDEV | Errno::ACCESS) => {}
                found => drop(shown.insert(name, found?.map(|(_, stat)| stat.file_type))),
            }
        }
        names.retain(|(name, _)| !shown.contains_key(name));
        names.extend(
            shown
                .into_iter()
                .filter_map(|(name, file_type)| Some((name, file_type?))),
        );
        Ok(())
    }

    /// Whether another mount or a review can change what `path` leads to, without an event on the root for that name.
    pub fn is_fleeting(&self, path: &RelPath, kind: Kind) -> bool {
        self.store.had_entry(path)
            || (kind != Kind::Dir && self.guard.may_hold(path) && self.held_as(path, kind).is_some())
    }
}
