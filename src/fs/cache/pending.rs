//! The names that may have changed, and wait to be compared with what the kernel has.

use std::sync::atomic::AtomicU64;
use std::sync::mpsc::{Sender, channel};
use std::time::Duration;

use foldhash::HashMap;

use super::HostEdit;
use crate::contain::tree::{NodeId, Place, Slot};
use crate::fs::mailbox::Mailbox;
use crate::sys::backing::{Cookie, Kind, WatchEvent};
use crate::sys::path::NameBuf;

/// With more names than this waiting, everything is compared instead.
pub const MAX_PENDING: usize = 100_000;
/// How long a request waits for the invalidator to drop names.
const DROP_TIME: Duration = Duration::from_secs(1);

/// What was reported about one name.
#[derive(Clone, Copy, Default)]
pub struct Hints {
    /// Something new may be under the name.
    pub added: bool,
    pub modified: bool,
    /// The kernel holds a node under the name that the tree has given up, or must not keep the name.
    pub lost: bool,
}

/// The work that has gathered for the invalidator.
#[derive(Default)]
pub struct Batch {
    /// A directory's own attributes and listing are in doubt whenever it is a key.
    pub dirs: HashMap<NodeId, HashMap<NameBuf, Hints>>,
    /// Events were lost, or there were too many, so all that is cached must be compared.
    pub everything: bool,
    /// The same changes in their order, for a mount that raises events.
    pub edits: Vec<HostEdit>,
    /// Names to drop without a comparison. A request waits until their sender is dropped.
    pub to_drop: Vec<(Vec<Place>, Sender<()>)>,
    /// The cookie of the last event, if that was an `IN_MOVED_FROM`. The matching `IN_MOVED_TO` makes it a rename.
    cookie: Cookie,
    count: usize,
}

#[derive(Default)]
pub struct Pending {
    pub batch: Mailbox<Batch>,
    /// How often everything had to be compared because of [`Batch::everything`].
    pub overflows: AtomicU64,
}

impl Batch {
    pub fn add(&mut self, slot: Slot<'_>, note: impl FnOnce(&mut Hints)) {
        self.everything |= self.count >= MAX_PENDING;
        if !self.everything {
            self.count += 1;
            let names = self.dirs.entry(slot.parent).or_default();
            note(names.entry(slot.name.to_buf()).or_default());
        }
    }

    /// Adds the edit that `event` reports in `dir`. The two events of a file's rename become one edit.
    pub fn add_edit(&mut self, dir: NodeId, event: &WatchEvent<'_>) {
        if self.everything {
            return;
        }
        let at = |name| Slot::new(dir, name).to_place();
        let first_half = self.cookie.take();
        let edit = match *event {
            WatchEvent::Added(_, name, cookie) if cookie.is_some() && cookie == first_half => match self.edits.pop() {
                Some(HostEdit::Removed(from, _)) => HostEdit::Renamed(from, at(name)),
                _ => HostEdit::Made(at(name)),
            },
            WatchEvent::Added(_, name, _) => HostEdit::Made(at(name)),
            WatchEvent::Removed(_, name, kind, cookie) => {
                self.cookie = if kind == Kind::Dir { None } else { cookie };
                HostEdit::Removed(at(name), kind)
            }
            WatchEvent::Modified(_, name) => HostEdit::Written(at(name)),
            _ => return,
        };
        self.edits.push(edit);
    }

    pub fn ends_in_half_a_rename(&self) -> bool {
        self.cookie.is_some()
    }

    pub fn is_empty(&self) -> bool {
        self.dirs.is_empty() && !self.everything && self.to_drop.is_empty()
    }
}

impl Pending {
    pub fn add_lost(&self, place: Place) {
        self.batch.lock().add(place.slot(), |hints| hints.lost = true);
        self.batch.wake();
    }

    /// Dropping a name takes the kernel's lock on its directory, whose holder may be waiting for the very worker that calls
    /// this. So the invalidator does it, and is waited for only briefly.
    pub fn drop_names(&self, places: Vec<Place>) {
        let (sender, done) = channel();
        self.batch.lock().to_drop.push((places, sender));
        self.batch.wake();
        let _ = done.recv_timeout(DROP_TIME);
    }

    pub fn add_dir(&self, dir: NodeId) {
        self.batch.lock().dirs.entry(dir).or_default();
        self.batch.wake();
    }
}
