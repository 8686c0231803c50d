//! The thread that reads inotify, and queues the names that may have changed for the invalidator.

use std::time::Duration;

use super::Caches;
use super::pending::MAX_PENDING;
use crate::contain::tree::Slot;
use crate::sys::backing::{WatchEvent, WatchId};

/// After a batch of events the watcher rests, so that a busy mount wakes it rarely.
pub(super) const REST: Duration = Duration::from_millis(4);
const REST_AFTER_ERROR: Duration = Duration::from_millis(200);
const SECOND_HALF_LOOKS: usize = 8;

impl Caches {
    /// Drains inotify. It never waits for the kernel's side of the mount, so the queue does not fill up.
    pub fn run_watcher(&self) {
        let Some(watcher) = &self.watches.watcher else { return };
        loop {
            let drained = match watcher.wait() {
                Ok(true) => watcher.drain(MAX_PENDING, |event| self.note(event)),
                Ok(false) => return,
                Err(errno) => Err(errno),
            };
            if let Err(errno) = drained {
                tracing::error!("cannot read inotify events: {errno}");
                self.note(WatchEvent::Overflow);
                std::thread::sleep(REST_AFTER_ERROR);
            }
            // The second half of a rename comes a moment after the first, unless the file has left the watched directories.
            for _ in 0..SECOND_HALF_LOOKS {
                if self.pending.batch.lock().ends_in_half_a_rename() {
                    std::thread::sleep(Duration::from_millis(1));
                    let _ = watcher.drain(1, |event| self.note(event));
                }
            }
            self.pending.batch.wake();
            std::thread::sleep(REST);
        }
    }

    /// Queues the name that `event` is about, for the invalidator to compare.
    fn note(&self, event: WatchEvent<'_>) {
        let (watch, name, added, modified) = match event {
            WatchEvent::Added(watch, name, _) => (watch, Some(name), true, true),
            WatchEvent::Modified(watch, name) | WatchEvent::Closed(watch, name) => (watch, Some(name), false, true),
            WatchEvent::Removed(watch, name, ..) => (watch, Some(name), false, false),
            WatchEvent::Itself(watch) | WatchEvent::Ended(watch) => (watch, None, false, false),
            WatchEvent::Overflow => return self.pending.batch.lock().everything = true,
        };
        let dirs = self.watches.nodes_of(watch);
        let mut batch = self.pending.batch.lock();
        for &dir in &dirs {
            batch.dirs.entry(dir).or_default();
            let Some(name) = name else { continue };
            batch.add(Slot::new(dir, name), |hints| {
                hints.added |= added;
                hints.modified |= modified;
            });
        }
        // Of a directory that the host has moved, only the newest node can be reached.
        if self.mount.settings.raises_events
            && let Some(&dir) = dirs.last()
        {
            batch.add_edit(dir, &event);
        }
        drop(batch);
        if matches!(event, WatchEvent::Ended(_)) {
            self.end_watch(watch);
        }
    }

    /// The kernel has ended `watch`, so its directory is gone.
    fn end_watch(&self, watch: WatchId) {
        // Usually it was removed through the mount, and its node has lost its name already.
        let nodes = self.watches.nodes_of(watch);
        if nodes.iter().all(|&dir| self.mount.place_of(dir).is_none()) {
            self.watches.end(watch);
            return;
        }
        // The host has removed it, and may have made a successor that looks just like it. No lookup may run meanwhile, or
        // the successor could get the same node id and be given up instead.
        self.mount.access.between_lookups(|| {
            for dir in self.watches.end(watch) {
                if let Some(place) = self.mount.place_of(dir) {
                    self.mount.access.lose(dir, place);
                }
            }
        });
    }
}
