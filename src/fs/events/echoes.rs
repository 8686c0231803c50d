//! Recognizes the edits that were made through the mount. Such an edit has raised its events there already, and inotify
//! reports it once more from the backing store.
//!
//! That echo is known by the state in which the request left the name or the file, and never by when it comes, so that an
//! edit of the host's just after it is not lost. A record that is missing only makes an event come twice.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::quality::FixedState;
use parking_lot::Mutex;

use super::Events;
use crate::contain::door::OpenFile;
use crate::contain::tree::Slot;
use crate::sys::backing::{Identity, Stat};

/// At least this many of the latest records are kept, and at most twice as many.
const KEPT: usize = 8192;

#[derive(Default)]
pub struct OwnChanges(Mutex<Records>);

/// From a digest of a name or a file, to a digest of the state in which it was left.
#[derive(Default)]
struct Records {
    newer: HashMap<u64, u64>,
    older: HashMap<u64, u64>,
}

impl Events {
    /// A request has made, removed or renamed `slot`. Call this before its authorization is dropped.
    pub fn note_own_name(&self, slot: Slot<'_>) {
        if self.mount.settings.raises_events {
            let now = self.mount.tree().current(slot).map(|(_, node)| node.identity());
            self.own.note(name_digest(slot), digest(now));
        }
    }

    /// A caller has left a file with the content and the attributes of `now`.
    pub fn note_own_file(&self, now: &Stat) {
        if self.mount.settings.raises_events {
            self.own.note(digest(now.identity), file_digest(now));
        }
    }

    pub fn note_own_writes(&self, file: &OpenFile) {
        if self.mount.settings.raises_events
            && let Ok(now) = file.stat()
        {
            self.note_own_file(&now);
        }
    }
}

impl OwnChanges {
    /// Whether a request has left `slot` leading to `now`, which is `None` for nothing.
    pub fn explains_name(&self, slot: Slot<'_>, now: Option<Identity>) -> bool {
        self.get(name_digest(slot)) == Some(digest(now))
    }

    /// Whether a request has left the file just as it is `now`.
    pub fn explains_file(&self, now: &Stat) -> bool {
        self.get(digest(now.identity)) == Some(file_digest(now))
    }

    pub fn has_file(&self, file: Identity) -> bool {
        self.get(digest(file)).is_some()
    }

    /// The host has changed the name since. If it now changes it back, that must not pass for an echo.
    pub fn forget_name(&self, slot: Slot<'_>) {
        self.forget(name_digest(slot));
    }

    pub fn forget_file(&self, file: Identity) {
        self.forget(digest(file));
    }

    fn note(&self, key: u64, state: u64) {
        let records = &mut *self.0.lock();
        if records.newer.len() >= KEPT {
            std::mem::swap(&mut records.newer, &mut records.older);
            records.newer.clear();
        }
        records.newer.insert(key, state);
    }

    fn get(&self, key: u64) -> Option<u64> {
        let records = self.0.lock();
        records.newer.get(&key).or(records.older.get(&key)).copied()
    }

    fn forget(&self, key: u64) {
        let mut records = self.0.lock();
        records.newer.remove(&key);
        records.older.remove(&key);
    }
}

fn digest(value: impl std::hash::Hash) -> u64 {
    FixedState::default().hash_one(value)
}

fn name_digest(slot: Slot<'_>) -> u64 {
    digest((slot.parent, slot.name.bytes()))
}

/// The time of change is left out, since a rename or a new hard link alters it too.
fn file_digest(stat: &Stat) -> u64 {
    let mtime = (stat.mtime.tv_sec, stat.mtime.tv_nsec);
    digest((mtime, stat.size, stat.mode, stat.uid, stat.gid))
}
