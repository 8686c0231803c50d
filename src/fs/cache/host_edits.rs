//! The host's edits, on their way from the invalidator to `events`.

use std::time::{Instant, SystemTime};

use lru::LruCache;

use crate::contain::tree::Place;
use crate::fs::mailbox::Mailbox;
use crate::sys::backing::Kind;

/// With more edits than this waiting, the watched directories are searched for changes instead.
const MAX_WAITING: usize = 100_000;

/// What inotify has reported of the backing store. It may turn out to be the mount's own work.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum HostEdit {
    Made(Place),
    Written(Place),
    /// A symlink counts as a file here.
    Removed(Place, Kind),
    /// Never of a directory. That is removed at one place and made at the other.
    Renamed(Place, Place),
}

#[derive(Debug, PartialEq)]
pub enum Next {
    Edit(HostEdit),
    /// Some edits from this time on did not fit in a queue, the kernel's or ours.
    LostSince(SystemTime),
    TimedOut,
}

pub type HostEdits = Mailbox<Waiting>;

pub struct Waiting {
    /// Oldest first. An edit that comes again moves to the end, so a burst is announced once, and the latest edit last.
    edits: LruCache<HostEdit, ()>,
    lost_since: Option<SystemTime>,
}

impl Default for Waiting {
    fn default() -> Self {
        Self {
            edits: LruCache::unbounded(),
            lost_since: None,
        }
    }
}

impl Waiting {
    pub fn is_empty(&self) -> bool {
        self.edits.is_empty() && self.lost_since.is_none()
    }
}

impl HostEdits {
    /// All of `edits` happened after `since`. `is_complete` is false if others did too, and were lost.
    pub fn add(&self, edits: Vec<HostEdit>, since: SystemTime, is_complete: bool) {
        let mut waiting = self.lock();
        if !is_complete || waiting.edits.len() + edits.len() > MAX_WAITING {
            waiting.lost_since.get_or_insert(since);
        }
        let room = MAX_WAITING - waiting.edits.len();
        for edit in edits.into_iter().take(room) {
            waiting.edits.put(edit, ());
        }
        self.wake();
    }

    /// Waits for work, at most `until` then. `None` means that the mount has ended.
    pub fn next(&self, until: Option<Instant>) -> Option<Next> {
        let mut waiting = self.wait(Waiting::is_empty, until)?;
        Some(match waiting.edits.pop_lru() {
            Some((edit, ())) => Next::Edit(edit),
            None => waiting.lost_since.take().map_or(Next::TimedOut, Next::LostSince),
        })
    }
}
