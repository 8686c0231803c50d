//! Keeps a held file that a further change is about to replace, although the caller has not seen it.
//!
//! In a conflict the mount shows the host's file, so a change starts from that. The earlier work then waits beside it, as
//! `NAME.earlier-1`. No mount shows it there.

use rustix::io::{Errno, Result};

use super::Holding;
use super::record::{Content, HeldEntry, HostVersion, LogStep};
use crate::sys::path::{Name, RelPath};

const ENDING: &str = ".earlier-";

impl Holding {
    /// Call this before `path` gets another entry. The caller has the store's lock.
    pub(super) fn keep_earlier(&self, path: &RelPath) -> Result<()> {
        let Some(entry @ HeldEntry { file: Some(_), .. }) = self.store.entry(path)? else {
            return Ok(());
        };
        let host = self.on_host(path)?;
        let is_in_view = self.is_in_view(path, &entry, host.as_ref().map(|host| &host.1));
        if is_in_view || (self.is_needless(path, &entry) && !self.store.is_being_written(&entry)) {
            return Ok(());
        }
        self.put_aside(path, entry)
    }

    /// Call this before the directory `from` becomes `to`. What waits beneath that is out of view, as after the host has
    /// removed the directory.
    pub(super) fn keep_earlier_beneath(&self, from: &RelPath, to: &RelPath) -> Result<()> {
        let mut waiting = self.store.entries_beneath(to)?;
        while let Some((path, entry)) = waiting.pop() {
            let arriving = from.concat(&path.below(to));
            let is_replaced = self.store.entry(&arriving)?.is_some() || self.on_host(&arriving)?.is_some();
            if is_replaced && entry.file.is_some() && !self.is_needless(&path, &entry) {
                self.put_aside(&path, entry)?;
                // Something may be about to arrive at its new place too.
                waiting = self.store.entries_beneath(to)?;
            }
        }
        Ok(())
    }

    fn put_aside(&self, path: &RelPath, entry: HeldEntry) -> Result<()> {
        let earlier = HeldEntry {
            file: entry.file,
            ..HeldEntry::EARLIER
        };
        let steps = vec![
            LogStep::put(path, None),
            LogStep::put(&self.place_for_earlier(path)?, Some(earlier)),
        ];
        self.write()?.commit(steps)
    }

    /// A path beside `path` at which neither the host nor the store has anything.
    pub(super) fn place_for_earlier(&self, path: &RelPath) -> Result<RelPath> {
        let (dir, name) = path.split_last().ok_or(Errno::INVAL)?;
        // The ending must fit into the longest name.
        let start = &name.bytes()[..name.bytes().len().min(220)];
        let mut number = 1;
        loop {
            let name = [start, format!("{ENDING}{number}").as_bytes()].concat();
            let place = dir.join(Name::new(&name)?);
            if self.store.entry(&place)?.is_none() && self.on_host(&place)?.is_none() {
                return Ok(place);
            }
            number += 1;
        }
    }

    /// Whether `entry` is an earlier version that has been written again, as by a tool that installs the same hook.
    pub(super) fn is_repeated(&self, path: &RelPath, entry: &HeldEntry) -> bool {
        if entry.host != HostVersion::Earlier {
            return false;
        }
        let (Some(origin), Ok(Some(earlier))) = (origin_of(path), self.store.content_of(entry)) else {
            return false;
        };
        let held = self.store.entry(&origin).ok().flatten();
        let latest = match held {
            Some(held) => self.store.content_of(&held).ok().flatten(),
            None => {
                let host = self.on_host(&origin).ok().flatten();
                let host = host.filter(|(_, stat)| !self.is_secret(&origin, stat));
                host.map(|(object, stat)| Content::of(&object, &stat))
            }
        };
        latest.is_some_and(|latest| latest.is_same(&earlier))
    }
}

/// The path of which `earlier` has an earlier version.
pub(super) fn origin_of(earlier: &RelPath) -> Option<RelPath> {
    let end = memchr::memmem::rfind(earlier.bytes(), ENDING.as_bytes())?;
    RelPath::parse(&earlier.bytes()[..end]).ok()
}
