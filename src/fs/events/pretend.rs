//! Answers the replayer's requests with what its call needs to succeed.
//!
//! No other caller can see these answers. The kernel may keep none of them, so whoever meets one in its cache asks
//! again, and gets the truth. And the replayer's call holds the directory's lock from its lookup to its end.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use rustix::fs::FileType;
use rustix::io::Errno;

use super::Events;
use crate::contain::door::{Inspect, Target};
use crate::contain::tree::{NodeId, Place, Slot};
use crate::fs::{Attrs, Entry, Lookup, Mirror};
use crate::refusals::Result;
use crate::sys::backing::{Caller, Kind, Stat};

/// The node of [`Events::backstage`].
pub(super) const BACKSTAGE: NodeId = NodeId::made_up(0);

/// How long an open waits for a replayer that may have been stopped.
const TOUCH_TIME: Duration = Duration::from_secs(1);

/// What the replayer is told during one call. That must be one system call, since only within one does the kernel keep a
/// directory locked. Between two, a caller can put a real entry in the place of the prop.
#[derive(Clone, Default)]
pub(super) struct Scene {
    /// A name that the call is to take away, and what it finds there.
    pub leaves: Option<(Place, Prop)>,
    /// A name that the call is to fill. It finds that missing.
    pub arrives: Option<Place>,
    /// Whether the last lookup of the name that leaves was answered with the prop.
    has_prop: bool,
    /// Whether a touch is refused if a caller has the file open.
    pub spares_readers: bool,
    /// The node whose time the call is setting.
    touched: Option<NodeId>,
}

#[derive(Clone, Copy)]
pub(super) enum Prop {
    /// A node that stands for nothing.
    MadeUp(Kind),
    /// A node that the host has taken from its name. A watcher may still have a watch on it.
    Former(NodeId),
}

impl Scene {
    pub fn sparing_readers() -> Self {
        Self {
            spares_readers: true,
            ..Self::default()
        }
    }

    pub fn new(leaves: Option<(Place, Prop)>, arrives: Option<Place>) -> Self {
        Self {
            leaves,
            arrives,
            ..Self::default()
        }
    }
}

impl Mirror {
    /// The mount's events, if `caller` is their replayer.
    pub(in crate::fs) fn replayed_by(&self, caller: Caller) -> Option<&Events> {
        self.events.as_deref().filter(|_| caller.is_replayer)
    }

    /// `None` if the replayer is to get the truth.
    pub(in crate::fs) fn pretend_lookup(&self, events: &Events, caller: Caller, slot: Slot<'_>) -> Option<Lookup> {
        if slot.parent == NodeId::ROOT && slot.name == events.backstage.as_name() {
            let mut entry = self.made_up(caller, Kind::Dir);
            entry.attrs.id = BACKSTAGE;
            return Some(Lookup::Found(entry));
        }
        let Scene { leaves, arrives, .. } = events.scene.lock().clone()?;
        // Denying a name that a caller has found would make the kernel drop its entry. That breaks `getcwd` and
        // `/proc/self/exe` for whoever uses it, and detaches what is mounted there.
        let is_free = self.access.tree().current(slot).is_none();
        if arrives == Some(slot.to_place()) {
            return is_free.then_some(Lookup::Missing(Duration::ZERO));
        }
        let entry = match leaves.filter(|(place, _)| *place == slot.to_place())? {
            _ if !is_free => None,
            (_, Prop::MadeUp(kind)) => Some(self.made_up(caller, kind)),
            (_, Prop::Former(id)) => self.former(caller, id, slot),
        };
        if let Some(scene) = &mut *events.scene.lock() {
            scene.has_prop = entry.is_some();
        }
        entry.map(Lookup::Found)
    }

    pub(in crate::fs) fn pretend_add(
        &self,
        events: &Events,
        caller: Caller,
        slot: Slot<'_>,
        kind: Kind,
    ) -> Result<Entry> {
        let scene = events.scene.lock();
        match scene.as_ref().and_then(|scene| scene.arrives.as_ref()) {
            Some(place) if *place == slot.to_place() => Ok(self.made_up(caller, kind)),
            _ => Err(Errno::EXIST.into()),
        }
    }

    /// The kernel takes the size in this answer whatever it has had since. If the host is appending, a read that is under
    /// way in the page cache would then get zeros.
    pub(in crate::fs) fn pretend_touch(&self, events: &Events, caller: Caller, id: NodeId) -> Result<Attrs> {
        let spares_readers = events.scene.lock().as_mut().is_none_or(|scene| {
            scene.touched = Some(id);
            scene.spares_readers
        });
        if spares_readers && self.handles.is_cached(id) {
            return Err(Errno::BUSY.into());
        }
        // Not `get_attrs`: the attributes of a file that has vanished may have an old size.
        let stat = self.inspect(caller, id, Inspect::Attrs)?.stat();
        let attrs = self.cache.attrs(id, stat, false);
        self.cache.forget_attrs(id);
        Ok(Attrs {
            ttl: Duration::ZERO,
            ..attrs
        })
    }

    /// An open that came too late to have a touch refused waits until the kernel has taken that touch's answer.
    pub(in crate::fs) fn await_touch(&self, id: NodeId) {
        if let Some(events) = &self.events {
            let is_touched = |scene: &mut Option<Scene>| scene.as_ref().is_some_and(|it| it.touched == Some(id));
            events
                .ended
                .wait_while_for(&mut events.scene.lock(), is_touched, TOUCH_TIME);
        }
    }

    /// Makes the kernel ignore the attributes of an open file in the answer that the replayer is about to get. Like those
    /// of a touch, they would change the file's size under its readers.
    pub(in crate::fs) fn spare_readers(&self, caller: Caller, id: NodeId) {
        if caller.is_replayer && self.handles.is_cached(id) {
            self.void_attrs(id);
        }
    }

    /// The kernel ignores the attributes in an answer to any request that it had sent before this.
    fn void_attrs(&self, id: NodeId) {
        self.kernel.notify(|kernel| kernel.drop_attrs(id));
        self.cache.forget_attrs(id);
    }

    /// For a removal, and for the source of a rename. The kernel may have had a real entry for the name, and not have
    /// asked. Success would then remove or move that entry.
    pub(in crate::fs) fn pretend_taking(&self, events: &Events, slot: Slot<'_>) -> Result<()> {
        let is_free = self.access.tree().current(slot).is_none();
        match &*events.scene.lock() {
            Some(Scene {
                leaves: Some((place, _)),
                has_prop: true,
                ..
            }) if is_free && *place == slot.to_place() => Ok(()),
            _ => Err(Errno::EXIST.into()),
        }
    }

    /// The present attributes of a former node, if its file is still open or is known under another name.
    pub(super) fn stat_of_former(&self, id: NodeId) -> Option<Stat> {
        let target = match self.handles.any(id) {
            Some(handle) => Target::InUse(id, handle.file.pinned()),
            None => Target::Node(id),
        };
        let object = self.access.authorize(Caller::DAEMON, target, Inspect::Attrs).ok()?;
        Some(object.stat())
    }

    fn former(&self, caller: Caller, id: NodeId, slot: Slot<'_>) -> Option<Entry> {
        let kind = self.access.tree().identity(id).ok()?.kind;
        let mut entry = self.made_up(caller, kind);
        (entry.attrs.id, entry.attrs.ttl) = (id, Duration::ZERO);
        if !self.access.serve_again(id, slot) {
            return None;
        }
        // The node is real, and must keep the attributes that it has.
        self.void_attrs(id);
        Some(entry)
    }

    fn made_up(&self, caller: Caller, kind: Kind) -> Entry {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let file_type = match kind {
            Kind::Dir => FileType::Directory,
            Kind::File | Kind::Link => FileType::RegularFile,
        };
        let attrs = Attrs {
            id: NodeId::made_up(COUNT.fetch_add(1, Ordering::Relaxed) | 1 << 31),
            stat: Stat {
                file_type,
                mode: 0o700,
                nlink: 1,
                uid: caller.owner.uid,
                gid: caller.owner.gid,
                ..self.root_stat
            },
            // Nobody else can reach the node. Without this, the kernel would ask about it before each check of access.
            ttl: Duration::from_secs(60),
        };
        Entry {
            attrs,
            ttl: Duration::ZERO,
        }
    }
}
