//! Makes up the answers to the replayer's requests, so that its system call succeeds although nothing is changed.
//!
//! No other caller can see these answers. The kernel may cache none of them, so whoever meets one asks again, and gets the
//! truth. And from the `LOOKUP` of an `unlink`, `mkdir` or `rename` to its end, the kernel keeps the directory locked.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use rustix::fs::FileType;
use rustix::io::Errno;

use super::Events;
use crate::contain::tree::{NodeId, Place, Slot};
use crate::fs::cache::{Attrs, Entry, Lookup};
use crate::refusals::Result;
use crate::sys::backing::{Caller, Kind, Stat};

/// The node of [`Events::private_dir`].
pub(super) const PRIVATE_DIR: NodeId = NodeId::made_up(0);
/// How long an open waits for the replayer, which someone may have stopped.
const TOUCH_TIME: Duration = Duration::from_secs(1);

/// What the replayer is told during one system call. It must be a single one: between two, the directory is not locked, and
/// a caller could make a real file under the name that the second is about to remove.
#[derive(Clone, Default)]
pub(super) struct Answers {
    /// The name that the call removes or renames, and the node that a `LOOKUP` finds there.
    pub old_name: Option<(Place, Shown)>,
    /// The name that the call makes. A `LOOKUP` finds it missing.
    pub new_name: Option<Place>,
    /// Whether `utimensat` fails on a file that a caller has open through the page cache.
    pub refuses_touch_if_open: bool,
    /// Whether the last `LOOKUP` of the old name got that node, and not the truth.
    pub has_shown_old: bool,
    /// The node for which `utimensat` has sent its `SETATTR`.
    pub touched: Option<NodeId>,
}

/// The node that the replayer finds under a name which the root no longer has.
#[derive(Clone, Copy)]
pub(super) enum Shown {
    /// A new node that stands for nothing. Its removal raises an event in the directory only.
    MadeUp(Kind),
    /// The node that used to have the name. Its removal also raises an event for whoever watches that very file.
    Former(NodeId),
}

impl Answers {
    pub fn new(old_name: Option<(Place, Shown)>, new_name: Option<Place>) -> Self {
        Self {
            old_name,
            new_name,
            ..Self::default()
        }
    }
}

impl Events {
    /// Answers the replayer's `LOOKUP`. `None` if it is to get the truth.
    pub fn pretend_lookup(&self, caller: Caller, slot: Slot<'_>) -> Option<Lookup> {
        if slot.parent == NodeId::ROOT && slot.name == self.private_dir.as_name() {
            let mut entry = self.made_up_entry(caller, Kind::Dir);
            entry.attrs.id = PRIVATE_DIR;
            return Some(Lookup::Found(entry));
        }
        let Answers { old_name, new_name, .. } = self.answers.lock().clone()?;
        // If a caller has looked the name up, any other answer than the true one would make the kernel drop its entry. That
        // breaks `getcwd` and `/proc/self/exe` for whoever uses it, and detaches what is mounted there.
        let is_unused = self.mount.node_at(slot).is_none();
        if new_name.is_some_and(|place| place == slot.to_place()) {
            return is_unused.then_some(Lookup::Missing(Duration::ZERO));
        }
        let (_, shown) = old_name.filter(|(place, _)| *place == slot.to_place())?;
        let entry = match shown {
            _ if !is_unused => None,
            Shown::MadeUp(kind) => Some(self.made_up_entry(caller, kind)),
            Shown::Former(id) => self.former_entry(caller, id, slot),
        };
        if let Some(answers) = &mut *self.answers.lock() {
            answers.has_shown_old = entry.is_some();
        }
        entry.map(Lookup::Found)
    }

    /// Answers the replayer's `MKDIR` or `MKNOD`, which succeeds only for the name that is being announced as new.
    pub fn pretend_add(&self, caller: Caller, slot: Slot<'_>, kind: Kind) -> Result<Entry> {
        match self.answers.lock().as_ref().and_then(|it| it.new_name.as_ref()) {
            Some(place) if *place == slot.to_place() => Ok(self.made_up_entry(caller, kind)),
            _ => Err(Errno::EXIST.into()),
        }
    }

    /// Answers the replayer's `UNLINK` or `RMDIR` of `slot`, or its `RENAME` from there.
    ///
    /// It succeeds only if [`Self::pretend_lookup`] has made the file up. The kernel may instead have had a real file in
    /// its cache, and not have asked. On success it would remove or move that file's entry, under the callers who use it.
    pub fn pretend_removal(&self, slot: Slot<'_>) -> Result<()> {
        let is_unused = self.mount.node_at(slot).is_none();
        if let Some(answers) = &*self.answers.lock()
            && let Some((place, _)) = &answers.old_name
            && *place == slot.to_place()
            && answers.has_shown_old
            && is_unused
        {
            return Ok(());
        }
        Err(Errno::EXIST.into())
    }

    /// Answers the replayer's `SETATTR`, by which it pretends to set a file's time. `stat` reads the file's attributes.
    ///
    /// The kernel always takes the size in this answer, even if it has had a newer one since. While the host appends, that
    /// shrinks the file under a caller's `read` from the page cache, which then gets zeros. Hence the `EBUSY`.
    pub fn pretend_touch(&self, id: NodeId, stat: impl FnOnce() -> Result<Stat>) -> Result<Attrs> {
        let mut refuses_if_open = true;
        if let Some(answers) = &mut *self.answers.lock() {
            answers.touched = Some(id);
            refuses_if_open = answers.refuses_touch_if_open;
        }
        if refuses_if_open && self.files.handles.is_cached(id) {
            return Err(Errno::BUSY.into());
        }
        let mut attrs = self.cache.attrs(id, stat()?, false);
        self.cache.forget_attrs(id);
        attrs.ttl = Duration::ZERO;
        Ok(attrs)
    }

    /// Call this for a caller's `OPEN`, once its handle is in the table.
    ///
    /// [`Self::pretend_touch`] may just have found the file closed, and its answer be on the way to the kernel. If the caller
    /// began to read now, the old size in that answer could give it zeros. So this waits until `utimensat` has returned.
    pub fn await_touch(&self, id: NodeId) {
        if self.replayer.is_some() {
            let is_touched = |answers: &mut Option<Answers>| answers.as_ref().is_some_and(|it| it.touched == Some(id));
            let mut answers = self.answers.lock();
            self.call_ended.wait_while_for(&mut answers, is_touched, TOUCH_TIME);
        }
    }

    /// Call this before `caller` gets the attributes of `id`. If it is the replayer, and callers have the file open, the
    /// kernel is made to ignore them: as in [`Self::pretend_touch`], an old size could give a reader zeros.
    pub fn keep_size_for_readers(&self, caller: Caller, id: NodeId) {
        if caller.is_replayer && self.files.handles.is_cached(id) {
            self.cache.drop_attrs(id);
        }
    }

    /// Gives the kernel the node `id` under `slot` once more, although the host has taken its file from there.
    fn former_entry(&self, caller: Caller, id: NodeId, slot: Slot<'_>) -> Option<Entry> {
        let kind = self.mount.tree().identity(id).ok()?.kind;
        let mut entry = self.made_up_entry(caller, kind);
        entry.attrs.id = id;
        entry.attrs.ttl = Duration::ZERO;
        if !self.mount.access.serve_again(id, slot) {
            return None;
        }
        // Callers may still use the node, so the kernel must ignore the made-up attributes.
        self.cache.drop_attrs(id);
        Some(entry)
    }

    /// A new node that belongs to `caller`, so that the kernel lets it do anything.
    fn made_up_entry(&self, caller: Caller, kind: Kind) -> Entry {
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
                ..self.mount.settings.root_stat
            },
            // Nobody else can reach the node. Without this, the kernel would ask about it before each check of access.
            ttl: Duration::from_secs(60),
        };
        let ttl = Duration::ZERO;
        Entry { attrs, ttl }
    }
}
