//! The edits that wait to be announced.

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

pub enum Work {
    Edit(HostEdit),
    /// Edits from this time on were lost.
    Search(SystemTime),
    /// The time that was waited for has come.
    None,
}

#[derive(Default)]
pub struct HostEdits(Mailbox<Waiting>);

struct Waiting {
    /// Oldest first. An edit that comes again moves to the end, which merges bursts and keeps the last word true.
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

impl HostEdits {
    /// All of `edits` happened after `since`. `is_complete` is false if others did too, and were lost.
    pub fn add(&self, edits: Vec<HostEdit>, since: SystemTime, is_complete: bool) {
        let mut waiting = self.0.lock();
        if !is_complete || waiting.edits.len() + edits.len() > MAX_WAITING {
            waiting.lost_since.get_or_insert(since);
        }
        let room = MAX_WAITING - waiting.edits.len();
        for edit in edits.into_iter().take(room) {
            waiting.edits.put(edit, ());
        }
        self.0.ring();
    }

    /// Waits for work, at most `until` then. `None` means that the mount has ended.
    pub(super) fn next(&self, until: Option<Instant>) -> Option<Work> {
        let is_empty = |waiting: &Waiting| waiting.edits.is_empty() && waiting.lost_since.is_none();
        let mut waiting = self.0.wait(is_empty, until)?;
        Some(match waiting.edits.pop_lru() {
            Some((edit, ())) => Work::Edit(edit),
            None => waiting.lost_since.take().map_or(Work::None, Work::Search),
        })
    }

    pub fn are_waiting(&self) -> bool {
        !self.0.lock().edits.is_empty()
    }

    pub fn close(&self) {
        self.0.close();
    }
}
