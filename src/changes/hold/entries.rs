//! Compares the store's entries with what the host has now: which of them apply, and which wait for a review.

use std::sync::Arc;

use rustix::io::{Errno, Result};

use super::HeldFiles;
use super::editing::origin_of;
use super::host::Host;
use super::record::{Content, HeldEntry, HostVersion};
use crate::contain::door::{Object, walk};
use crate::rules::is_private_cache;
use crate::sys::backing::{Kind, Stat};
use crate::sys::path::RelPath;

/// In all its methods, `found` is what the host has at `path`.
#[derive(Clone)]
pub(super) struct Entries {
    pub host: Arc<Host>,
    pub store: Arc<HeldFiles>,
}

impl Entries {
    /// The entry at `path`, if it applies.
    pub fn applying(&self, path: &RelPath, found: Option<&Stat>) -> Result<Option<HeldEntry>> {
        Ok(self.store.entry(path)?.filter(|entry| self.applies(path, entry, found)))
    }

    /// Whether `entry` is intact, and not in conflict with a later change by the host.
    pub fn applies(&self, path: &RelPath, entry: &HeldEntry, found: Option<&Stat>) -> bool {
        // In a conflict the mount shows the host's file. A secret cannot be shown, so the caller keeps its own version.
        let is_callers_secret = || {
            entry.secret
                && found.is_none_or(|stat| stat.kind() != Kind::Dir)
                && (!self.store.is_unchanged(entry) || self.store.is_being_written(entry))
        };
        (self.host_still_has(path, &entry.host, found) || is_callers_secret()) && !self.store.is_damaged(entry)
    }

    /// Whether mounts show `entry`. A git config that a caller has open for writing stays in view even after the host has
    /// changed its own. Merging the two makes a new file, and the caller's later `write` to the old one would be lost.
    pub fn is_in_view(&self, path: &RelPath, entry: &HeldEntry, found: Option<&Stat>) -> bool {
        self.applies(path, entry, found)
            || (entry.host.config().is_some()
                && found.is_some_and(Stat::is_regular)
                && self.store.is_being_written(entry))
    }

    pub fn host_still_has(&self, path: &RelPath, version: &HostVersion, found: Option<&Stat>) -> bool {
        let Some(stat) = found else {
            return *version == HostVersion::Absent;
        };
        match version {
            HostVersion::Directory => stat.kind() == Kind::Dir && self.is_emptied(path),
            _ if stat.kind() == Kind::Dir => false,
            HostVersion::Absent | HostVersion::Earlier | HostVersion::NewMode(_) => false,
            HostVersion::Secret { stamp, .. } => *stamp == stat.stamp(),
            HostVersion::File { stamp, .. } if *stamp == stat.stamp() => true,
            // Reloaded rules may have made it a secret, which is never read.
            HostVersion::File { .. } if self.host.is_secret(path, stat) => false,
            HostVersion::File { content, .. } => {
                matches!(self.host.find(path), Ok(Some((host, stat))) if Content::of(&host, &stat).is_same(content))
            }
        }
    }

    /// Whether a caller finds nothing of what the host has beneath the directory `top`.
    fn is_emptied(&self, top: &RelPath) -> bool {
        let Ok(dir) = self.host.dir(top) else {
            return false;
        };
        let walked = walk(&dir, |visit| {
            let found = visit.entry(|_, errno| errno)?;
            let path = top.concat(&found.path);
            let stat = found.dir.stat(found.name)?;
            let is_gone = match self.store.entry(&path)? {
                // The walk goes on into it.
                Some(entry) if stat.kind() == Kind::Dir => entry.host == HostVersion::Directory,
                Some(entry) if self.applies(&path, &entry, Some(&stat)) => true,
                _ => self.host.is_secret(&path, &stat),
            };
            if is_gone { Ok(()) } else { Err(Errno::NOTEMPTY) }
        });
        walked.is_ok()
    }

    /// Whether the mount would show the same without `entry`, and a review would miss nothing.
    pub fn is_needless(&self, path: &RelPath, entry: &HeldEntry) -> bool {
        let Ok(found) = self.host.find(path) else { return false };
        match (&entry.host, &found) {
            (_, None) if entry.file.is_none() => true,
            _ if is_private_cache(path) => false,
            // Without the entry, the secret would be shown as git's index has it, and that may have changed since.
            (HostVersion::Secret { stamp, .. }, Some((_, stat))) if *stamp == stat.stamp() => false,
            _ => !self.needs_review(path, entry, found.as_ref()),
        }
    }

    pub fn needs_review(&self, path: &RelPath, entry: &HeldEntry, found: Option<&(Object, Stat)>) -> bool {
        !is_private_cache(path)
            && !self.store.is_unchanged(entry)
            && !self.is_on_host_already(path, entry, found)
            && !self.is_repeated(path, entry)
    }

    /// Whether the host has made the same change, as by a checkout, or by an `accept` that was killed before its end.
    fn is_on_host_already(&self, path: &RelPath, entry: &HeldEntry, found: Option<&(Object, Stat)>) -> bool {
        match found {
            None => entry.file.is_none(),
            Some((_, stat)) if let Some(mode) = entry.new_mode() => stat.kind() != Kind::Dir || stat.mode == mode,
            Some((_, stat)) if entry.secret || stat.kind() == Kind::Dir || self.host.is_secret(path, stat) => false,
            Some((object, stat)) => {
                matches!(self.store.content_of(entry), Ok(Some(held)) if held.is_same(&Content::of(object, stat)))
            }
        }
    }

    /// Whether `entry` is an earlier version that has been written again, as by a tool that installs the same hook.
    fn is_repeated(&self, path: &RelPath, entry: &HeldEntry) -> bool {
        if entry.host != HostVersion::Earlier {
            return false;
        }
        let (Some(origin), Ok(Some(earlier))) = (origin_of(path), self.store.content_of(entry)) else {
            return false;
        };
        if let Ok(Some(latest)) = self.store.entry(&origin) {
            return matches!(self.store.content_of(&latest), Ok(Some(latest)) if latest.is_same(&earlier));
        }
        let Ok(Some((object, stat))) = self.host.find(&origin) else {
            return false;
        };
        !self.host.is_secret(&origin, &stat) && Content::of(&object, &stat).is_same(&earlier)
    }
}
