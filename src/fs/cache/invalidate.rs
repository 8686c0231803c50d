//! Turns the host's changes into notifications to the kernel.
//!
//! An event only says that a name may have changed. The name is then compared with what the kernel was told, so the
//! echo of the mount's own work invalidates little, and no host edit is mistaken for an echo.

use std::collections::VecDeque;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant, SystemTime};

use foldhash::HashMap;
use rustix::io::Errno;

use super::pending::{Batch, Hints, MAX_PENDING};
use super::{ALWAYS_FRESH_UP_TO, CacheKeeper};
use crate::contain::door::{Authorized, Browse};
use crate::contain::tree::{NodeId, Place, Stamps};
use crate::fs::Cache;
use crate::fs::events::HostEdit;
use crate::sys::backing::{Caller, Kind, Stat, WatchEvent, WatchId};
use crate::sys::path::{Name, NameBuf};

/// After a batch of events the watcher rests, so that a busy mount wakes it rarely.
const REST: Duration = Duration::from_millis(4);
const SECOND_HALF_LOOKS: usize = 8;
/// The kernel may apply an old answer about a name just after that name was expired, so it is expired twice.
const REPEAT_AFTER: Duration = Duration::from_millis(200);
/// How many names are compared at a time. Renames and removals wait for that long.
const CHUNK: usize = 256;

/// A notification that is decided on while the directory is held, and sent once it has been let go.
enum Invalidation {
    Expire(Place),
    /// Frees the node at once, where expiring would keep it until memory runs short.
    Drop(Place),
    Content(NodeId),
}

impl CacheKeeper {
    /// Drains inotify. It never waits for the kernel's side of the mount, so the queue does not fill up.
    pub fn run_watcher(&self) {
        let Some(watcher) = self.watches.watcher() else { return };
        loop {
            let drained = match watcher.wait() {
                Ok(true) => watcher.drain(MAX_PENDING, |event| self.note(event)),
                Ok(false) => return,
                Err(errno) => Err(errno),
            };
            if let Err(errno) = drained {
                tracing::error!("cannot read inotify events: {errno}");
                self.note(WatchEvent::Overflow);
                std::thread::sleep(REPEAT_AFTER);
            }
            // The second half of a rename comes a moment after the first, unless the file has left the watched directories.
            for _ in 0..SECOND_HALF_LOOKS {
                if self.pending.batch.lock().ends_in_half_a_rename() {
                    std::thread::sleep(Duration::from_millis(1));
                    let _ = watcher.drain(1, |event| self.note(event));
                }
            }
            self.pending.batch.ring();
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
        let (dirs, mut batch) = (self.watches.nodes_of(watch), self.pending.batch.lock());
        for &dir in &dirs {
            batch.dirs.entry(dir).or_default();
            let Some(name) = name else { continue };
            batch.add(dir, name, |hints| {
                hints.added |= added;
                hints.modified |= modified;
            });
        }
        // Of a directory that the host has moved, only the newest node can be reached.
        if let (Some(&dir), Some(_)) = (dirs.last(), &self.events) {
            batch.add_edit(dir, &event);
        }
        drop(batch);
        if matches!(event, WatchEvent::Ended(_)) && self.has_placed_node(watch) {
            // The directory is gone, though its successor may look just like it. No lookup may run meanwhile, or the
            // successor could get the same node id and be given up instead.
            let give_up = || {
                for dir in self.watches.end(watch) {
                    let place = self
                        .access
                        .tree()
                        .node(dir)
                        .ok()
                        .and_then(|node| node.places().first().cloned());
                    if let Some(place) = place {
                        self.access.lose(dir, place);
                    }
                }
            };
            self.access.between_lookups(give_up);
        } else if matches!(event, WatchEvent::Ended(_)) {
            self.watches.end(watch);
        }
    }

    /// Whether a node with `watch` still has a name in the tree. That is false for a directory that was removed through
    /// the mount, which is the usual case.
    fn has_placed_node(&self, watch: WatchId) -> bool {
        let (ids, tree) = (self.watches.nodes_of(watch), self.access.tree());
        ids.iter()
            .any(|&id| tree.node(id).is_ok_and(|node| !node.places().is_empty()))
    }

    /// Sends the notifications. It holds no lock while it does, because they wait for requests to be served.
    pub fn run_invalidator(&self) {
        let mut repeats = VecDeque::<(Instant, Place)>::new();
        let mut taken_at = SystemTime::now();
        loop {
            let next_repeat = repeats.front().map(|&(due, _)| due + REST);
            let Some(mut waiting) = self.pending.batch.wait(Batch::is_empty, next_repeat) else {
                return;
            };
            let batch = std::mem::take(&mut *waiting);
            drop(waiting);
            // An edit in this batch may have been made a little before the last one was taken.
            let since = std::mem::replace(&mut taken_at, SystemTime::now()) - Duration::from_secs(1);
            let edits = self.without_unseen_links(batch.edits);

            let mut expired = Vec::new();
            if batch.everything {
                self.pending.overflows.fetch_add(1, Ordering::Relaxed);
                self.recheck_everything();
            }
            if (self.mode != Cache::None || self.events.is_some()) && !batch.dirs.is_empty() {
                // A lookup may have read the old state and not yet recorded it in the tree. Wait for it, or the
                // comparison would miss what the kernel is about to be told.
                self.access.between_lookups(|| ());
                for (dir, names) in batch.dirs {
                    self.recheck(dir, names, &mut expired);
                }
            }
            // Only now, so that whoever hears of an edit also sees it.
            if let Some(events) = &self.events {
                events.edits.add(edits, since, !batch.everything);
            }
            let now = Instant::now();
            while let Some((_, place)) = repeats.pop_front_if(|(due, _)| *due <= now) {
                self.kernel.notify(|kernel| kernel.expire_entry(place.slot()));
            }
            // Without this feature, expiring a name drops it along with what is mounted on it, so it is not repeated.
            if self.kernel.features().expire_only {
                let room = MAX_PENDING.saturating_sub(repeats.len());
                repeats.extend(expired.into_iter().take(room).map(|place| (now + REPEAT_AFTER, place)));
            }
        }
    }

    /// Once a file is gone, nothing tells whether it was an escaping link. Where those are left out of the mount, only the
    /// removal of a name that has been served may therefore be announced.
    fn without_unseen_links(&self, edits: Vec<HostEdit>) -> Vec<HostEdit> {
        let is_unseen = |place: &Place| self.hides_links && self.access.tree().current(place.slot()).is_none();
        let told = edits.into_iter().filter_map(|edit| match edit {
            HostEdit::Removed(place, Kind::File) if is_unseen(&place) => None,
            HostEdit::Renamed(from, to) if is_unseen(&from) => Some(HostEdit::Made(to)),
            edit => Some(edit),
        });
        told.collect()
    }

    /// Compares all that the kernel may have cached, for when events were lost or the rules have changed.
    pub fn recheck_everything(&self) {
        self.access.between_lookups(|| ());
        let dirs = self.access.tree().directories();
        for id in dirs {
            let mut names = self.access.tree().names_in(id);
            // The kernel may remember any of the present names as missing.
            if let Ok(dir) = self.search(id).map(|dir| dir.open()) {
                names.extend(dir.names().unwrap_or_default());
            }
            let hints = Hints {
                added: true,
                modified: true,
                lost: false,
            };
            self.recheck(
                id,
                names.into_iter().map(|name| (name, hints)).collect(),
                &mut Vec::new(),
            );
        }
    }

    fn search(&self, dir: NodeId) -> crate::refusals::Result<Authorized<'_, Browse>> {
        self.access.authorize(Caller::DAEMON, dir, Browse::Search)
    }

    /// Brings the kernel up to date about the directory `id` and `names` in it. Adds to `expired` each name that it
    /// expires or drops.
    fn recheck(&self, id: NodeId, names: HashMap<NameBuf, Hints>, expired: &mut Vec<Place>) {
        let mut names = names.into_iter().peekable();
        while names.peek().is_some() {
            let mut needed = Vec::new();
            let dir = self.search(id).ok();
            for (name, hints) in names.by_ref().take(CHUNK) {
                self.compare(dir.as_ref(), Place { parent: id, name }, hints, &mut needed);
            }
            // Holding the directory keeps renames and removals waiting, and a notification may in turn wait for one of
            // those.
            drop(dir);
            for invalidation in needed {
                self.kernel.notify(|kernel| match &invalidation {
                    Invalidation::Expire(place) => kernel.expire_entry(place.slot()),
                    Invalidation::Drop(place) => kernel.drop_entry(place.slot()),
                    Invalidation::Content(id) => kernel.drop_content(*id),
                });
                if let Invalidation::Expire(place) | Invalidation::Drop(place) = invalidation {
                    expired.push(place);
                }
            }
        }
        // The kernel starts the root with mode 0, and an invalidation that overtakes the first answer about it would
        // leave it so. Its attributes expire by themselves, so only a listing needs one.
        let was_listed = || {
            self.access
                .tree()
                .stamps(id)
                .is_some_and(|root| root.pages.get() != Stamps::NOTHING)
        };
        if id != NodeId::ROOT || was_listed() {
            self.kernel.notify(|kernel| kernel.drop_content(id));
        }
        if id == NodeId::ROOT {
            // If the root itself has moved, this finds that out and logs it.
            let _ = self.search(id);
        }
    }

    /// Adds to `needed` what it takes to bring the kernel up to date about `place`, which is in `dir`.
    fn compare(
        &self,
        dir: Option<&Authorized<'_, Browse>>,
        place: Place,
        hints: Hints,
        needed: &mut Vec<Invalidation>,
    ) {
        let slot = place.slot();
        let served = self.access.tree().current(slot).map(|(id, node)| (id, node.identity()));
        if served.is_none() && !(hints.modified || hints.lost) {
            return;
        }
        let found = dir.map_or(Err(Errno::STALE), |dir| visible_stat(dir, slot.name));
        let same = served.filter(|(_, identity)| found.is_ok_and(|stat| stat.identity == *identity));
        let changed = found
            .ok()
            .and_then(|stat| self.outdated_node(same.map(|(id, _)| id), &stat));

        match (served, found) {
            // The name no longer leads to the node that the kernel has for it.
            (Some((id, identity)), Ok(_) | Err(Errno::NOENT | Errno::XDEV | Errno::STALE)) if same.is_none() => {
                if dir.is_some() {
                    self.access.displace(id, slot);
                }
                // Dropping a directory's entry would break getcwd for whoever has just entered its successor.
                let replaced_dir = identity.kind == Kind::Dir && found.is_ok();
                needed.push(if replaced_dir {
                    Invalidation::Expire(place)
                } else {
                    Invalidation::Drop(place)
                });
                needed.push(Invalidation::Content(id));
            }
            // The name seems to lead to the same object.
            (Some((id, identity)), Ok(_)) => {
                // A new link may have its predecessor's inode number and birth time. And expiring waits for a
                // lookup in flight, whose node the kernel does not know yet and so could not invalidate.
                let unopened_file = changed.is_some() && identity.kind != Kind::Dir && self.handles.any(id).is_none();
                if hints.lost
                    || (identity.kind == Kind::Link && hints.added)
                    || (unopened_file && self.kernel.features().expire_only)
                {
                    needed.push(Invalidation::Expire(place));
                }
            }
            // The tree has no node under the name. The kernel may still hold one that the tree has given up, or
            // remember the name as missing.
            (None, Err(Errno::NOENT)) if hints.lost => needed.push(Invalidation::Drop(place)),
            (None, Err(Errno::NOENT)) => {}
            (None, Ok(_)) if !(hints.added || hints.lost) => {}
            _ => needed.push(Invalidation::Expire(place)),
        }
        // Pages that the mount's own writer is filling stay. A read drops them if the time has changed, but a mapping would
        // go on showing them.
        let is_small = found.is_ok_and(|stat| stat.size <= ALWAYS_FRESH_UP_TO);
        let must_go = |&id: &NodeId| !self.handles.is_written(id) || (is_small && self.handles.is_mappable(id));
        needed.extend(changed.filter(must_go).map(Invalidation::Content));
    }

    /// The node of the object with `stat`, if the kernel was told something else about it. That is then dropped.
    fn outdated_node(&self, served: Option<NodeId>, stat: &Stat) -> Option<NodeId> {
        let tree = self.access.tree();
        // A file may be known to the kernel under another of its names.
        let id = served.or_else(|| tree.file(stat.identity))?;
        if tree.stamps(id)?.attrs.get() == stat.stamp() {
            return None;
        }
        drop(tree);
        self.note_uncached(id, stat);
        // In this order and at once. An open that found no record of the old attributes would trust the kernel's.
        self.kernel.notify(|kernel| kernel.drop_attrs(id));
        self.forget_attrs(id);
        Some(id)
    }
}

/// What a lookup of `name` would find.
fn visible_stat(dir: &Authorized<'_, Browse>, name: Name<'_>) -> rustix::io::Result<Stat> {
    let stat = dir.stat(name)?;
    dir.may_show(name, stat.kind()).map_err(|error| error.errno())?;
    Ok(stat)
}
