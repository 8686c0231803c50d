//! Keeps the kernel's caches true to the backing store.
//!
//! The watcher only names suspects. Each is then compared with what the kernel was told, so the echo of the
//! mount's own work invalidates little, and no host edit is mistaken for an echo.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::{Condvar, Mutex};
use rustix::io::Errno;

use super::locate::Located;
use super::{Cache, Mirror, Namespace};
use crate::backing::Change;
use crate::path::{Name, NameBuf};
use crate::tree::{Kind, NodeId, Place, Slot, Stamps};

/// After a batch of events the watcher rests, so that a busy mount wakes it rarely.
const REST: Duration = Duration::from_millis(4);
/// With more suspects than this waiting, everything is rechecked instead.
const MAX_SUSPECTS: usize = 100_000;
/// The kernel may apply an old answer about a name just after that name was expired, so it is expired twice.
const REPEAT_AFTER: Duration = Duration::from_millis(200);
/// How many names are compared per hold of the namespace.
const CHUNK: usize = 256;

#[derive(Clone, Copy, Default)]
struct Suspicion {
    /// Something new may be under the name.
    added: bool,
    modified: bool,
    /// The kernel holds a node under the name that the tree has given up.
    lost: bool,
}

#[derive(Default)]
struct Batch {
    /// A directory's own attributes and listing are suspect whenever it is a key.
    dirs: HashMap<NodeId, HashMap<NameBuf, Suspicion>>,
    count: usize,
    everything: bool,
}

#[derive(Default)]
pub(super) struct Suspects {
    batch: Mutex<Batch>,
    arrived: Condvar,
    overflows: AtomicU64,
}

enum Remedy {
    Expire(Place),
    /// Frees the node at once, where expiring would keep it until memory runs short.
    Drop(Place),
    Attrs(NodeId),
    Content(NodeId),
}

impl Batch {
    fn suspect(&mut self, dir: NodeId, name: Name<'_>, mark: impl FnOnce(&mut Suspicion)) {
        self.everything |= self.count >= MAX_SUSPECTS;
        if !self.everything {
            self.count += 1;
            mark(self.dirs.entry(dir).or_default().entry(name.to_buf()).or_default());
        }
    }
}

impl Suspects {
    pub fn add_lost(&self, place: Place) {
        self.batch
            .lock()
            .suspect(place.parent, place.name.as_name(), |suspicion| suspicion.lost = true);
        self.arrived.notify_one();
    }

    pub fn add_dir(&self, dir: NodeId) {
        self.batch.lock().dirs.entry(dir).or_default();
        self.arrived.notify_one();
    }

    pub fn overflows(&self) -> u64 {
        self.overflows.load(Ordering::Relaxed)
    }
}

impl Mirror {
    /// Drains inotify. It never waits for the kernel's side of the mount, so the queue does not fill up.
    pub(super) fn run_watcher(&self) {
        let Some(watcher) = &self.watcher else { return };
        loop {
            let drained = watcher
                .wait()
                .and_then(|()| watcher.drain(MAX_SUSPECTS, |change| self.note(change)));
            if let Err(errno) = drained {
                tracing::error!("cannot read inotify events: {errno}");
                self.note(Change::Overflow);
                std::thread::sleep(REPEAT_AFTER);
            }
            self.suspects.arrived.notify_one();
            std::thread::sleep(REST);
        }
    }

    fn note(&self, change: Change<'_>) {
        let mut state = self.state.lock();
        let mut batch = self.suspects.batch.lock();
        let (watch, name, added, modified) = match change {
            Change::Added(watch, name) => (watch, Some(name), true, true),
            Change::Modified(watch, name) => (watch, Some(name), false, true),
            Change::Removed(watch, name) => (watch, Some(name), false, false),
            Change::Itself(watch) | Change::Ended(watch) => (watch, None, false, false),
            Change::Overflow => return batch.everything = true,
        };
        for &dir in state.watchers(watch) {
            batch.dirs.entry(dir).or_default();
            let Some(name) = name else { continue };
            batch.suspect(dir, name, |suspicion| {
                suspicion.added |= added;
                suspicion.modified |= modified;
            });
        }
        if matches!(change, Change::Ended(_)) {
            // The directory is gone, though its successor may look just like it.
            for dir in state.end_watch(watch) {
                let Some(place) = state
                    .tree
                    .node(dir)
                    .ok()
                    .and_then(|node| node.places().first().cloned())
                else {
                    continue;
                };
                state.tree.displace(dir, place.slot());
                batch.suspect(place.parent, place.name.as_name(), |suspicion| suspicion.lost = true);
            }
        }
    }

    /// Sends the notifications. It holds no lock while it does, because they wait for requests to be served.
    pub(super) fn run_invalidator(&self) {
        let mut repeats = VecDeque::<(Instant, Place)>::new();
        loop {
            let mut waiting = self.suspects.batch.lock();
            let is_empty = |batch: &mut Batch| batch.dirs.is_empty() && !batch.everything;
            match repeats.front() {
                Some(&(due, _)) => drop(
                    self.suspects
                        .arrived
                        .wait_while_until(&mut waiting, is_empty, due + REST),
                ),
                None => self.suspects.arrived.wait_while(&mut waiting, is_empty),
            }
            let batch = std::mem::take(&mut *waiting);
            drop(waiting);

            let mut expired = Vec::new();
            if batch.everything {
                self.suspects.overflows.fetch_add(1, Ordering::Relaxed);
                self.recheck_everything();
            }
            if self.settings.cache != Cache::None && !batch.dirs.is_empty() {
                self.await_lookups();
                batch
                    .dirs
                    .into_iter()
                    .for_each(|(dir, names)| self.recheck(dir, names, &mut expired));
            }
            let now = Instant::now();
            while let Some((_, place)) = repeats.pop_front_if(|(due, _)| *due <= now) {
                self.notify(|kernel| kernel.expire_entry(place.slot()));
            }
            if self.features().expire_only {
                let room = MAX_SUSPECTS.saturating_sub(repeats.len());
                repeats.extend(expired.into_iter().take(room).map(|place| (now + REPEAT_AFTER, place)));
            }
        }
    }

    /// Compares all that the kernel may have cached, for when events were lost or the rules have changed.
    pub(super) fn recheck_everything(&self) {
        self.await_lookups();
        let dirs = self.state.lock().tree.directories();
        for id in dirs {
            let served = self.state.lock().tree.names_in(id);
            // The kernel may remember any of the present names as missing.
            let dir = self.locate(&self.namespace.read(), id);
            let present = dir.ok().and_then(|dir| dir.dir.names().ok()).unwrap_or_default();
            let names = served.into_iter().chain(present.into_iter().map(|(name, _)| name));
            let suspicion = Suspicion {
                added: true,
                modified: true,
                lost: false,
            };
            self.recheck(id, names.map(|name| (name, suspicion)).collect(), &mut Vec::new());
        }
    }

    /// Waits until every request that saw the backing store before now has recorded what it saw.
    fn await_lookups(&self) {
        drop(self.namespace.write());
    }

    fn recheck(&self, id: NodeId, names: HashMap<NameBuf, Suspicion>, expired: &mut Vec<Place>) {
        let mut names = names.into_iter().peekable();
        while names.peek().is_some() {
            let mut remedies = Vec::new();
            let namespace = self.namespace.read();
            let dir = self.locate(&namespace, id).ok();
            for (name, suspicion) in names.by_ref().take(CHUNK) {
                self.compare(
                    &namespace,
                    dir.as_ref(),
                    Place { parent: id, name },
                    suspicion,
                    &mut remedies,
                );
            }
            drop(namespace);
            for remedy in remedies {
                self.notify(|kernel| match &remedy {
                    Remedy::Expire(place) => kernel.expire_entry(place.slot()),
                    Remedy::Drop(place) => kernel.drop_entry(place.slot()),
                    Remedy::Attrs(id) => kernel.drop_attrs(*id),
                    Remedy::Content(id) => kernel.drop_content(*id),
                });
                if let Remedy::Expire(place) | Remedy::Drop(place) = remedy {
                    expired.push(place);
                }
            }
        }
        // The kernel starts the root with mode 0, and an invalidation that overtakes the first answer about it would
        // leave it so. Its attributes expire by themselves, so only a listing needs one.
        if id != NodeId::ROOT
            || self
                .state
                .lock()
                .tree
                .stamps(id)
                .is_some_and(|root| root.pages != Stamps::NOTHING)
        {
            self.notify(|kernel| kernel.drop_content(id));
        }
        if id == NodeId::ROOT {
            let _ = self.root.check();
        }
    }

    fn compare(
        &self,
        namespace: &Namespace,
        dir: Option<&Located>,
        place: Place,
        suspicion: Suspicion,
        remedies: &mut Vec<Remedy>,
    ) {
        let slot = Slot {
            parent: place.parent,
            name: place.name.as_name(),
        };
        let served = self
            .state
            .lock()
            .tree
            .current(slot)
            .map(|(id, node)| (id, node.identity()));
        if served.is_none() && !(suspicion.modified || suspicion.lost) {
            return;
        }
        let found = dir.ok_or(Errno::STALE).and_then(|dir| {
            let stat = dir.dir.stat(slot.name)?;
            self.hidden_by(namespace, dir, slot.name, stat.kind())
                .map_or(Ok(stat), |_| Err(Errno::NOENT))
        });
        let is_same = served.is_some_and(|(_, identity)| found.is_ok_and(|stat| stat.identity == identity));
        // A file may be known to the kernel under another of its names.
        let node = served
            .filter(|_| is_same)
            .map(|(id, _)| id)
            .or_else(|| self.state.lock().tree.file(found.ok()?.identity));
        let told = node.and_then(|id| self.state.lock().tree.stamps(id).map(|stamps| stamps.attrs));
        let changed = node.filter(|_| found.is_ok_and(|stat| told != Some(stat.stamp())));
        changed.inspect(|&id| self.state.lock().tree.forget_attrs(id));

        match (served, found) {
            (Some((id, identity)), Ok(_) | Err(Errno::NOENT | Errno::XDEV | Errno::STALE)) if !is_same => {
                if dir.is_some() {
                    self.change_state(|state| state.tree.displace(id, slot));
                }
                // Dropping a directory's entry would break getcwd for whoever has just entered its successor.
                let replaced_dir = identity.kind == Kind::Dir && found.is_ok();
                remedies.push(if replaced_dir {
                    Remedy::Expire(place)
                } else {
                    Remedy::Drop(place)
                });
                remedies.push(Remedy::Content(id));
            }
            (Some((id, identity)), Ok(_)) => {
                // A new link may have its predecessor's inode number and birth time. And expiring waits for a
                // lookup in flight, whose node the kernel does not know yet and so could not invalidate.
                let unopened_file = changed.is_some() && identity.kind != Kind::Dir && self.handles.any(id).is_none();
                if (identity.kind == Kind::Link && suspicion.added) || (unopened_file && self.features().expire_only) {
                    remedies.push(Remedy::Expire(place));
                }
            }
            (None, Err(Errno::NOENT)) if suspicion.lost => remedies.push(Remedy::Drop(place)),
            (None, Err(Errno::NOENT)) => {}
            (None, Ok(_)) if !(suspicion.added || suspicion.lost) => {}
            _ => remedies.push(Remedy::Expire(place)),
        }
        // Pages that the mount's own writer is filling stay. A read drops them if the time has changed.
        remedies.extend(changed.map(|id| {
            if self.handles.is_written(id) {
                Remedy::Attrs(id)
            } else {
                Remedy::Content(id)
            }
        }));
    }
}
