//! Decides how long the kernel may keep each answer, and keeps its caches true to the backing store.
//!
//! ```text
//! inotify ── watcher ── Pending ── invalidator ── notifications to the kernel
//!                                       └── HostEdits, for `events`
//! ```
//!
//! Every [`Attrs`] and [`Entry`] comes from [`Caches`], which leaves a stamp on the node: a digest of what the kernel was told.
//! An answer lasts long only if its directory is among the [`Watches`]. This part only looks at the backing store.

mod barrier;
mod host_edits;
mod invalidator;
mod pending;
#[cfg(test)]
mod tests;
mod watches;

use std::num::NonZeroUsize;
use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use lru::LruCache;
use parking_lot::Mutex;

pub use host_edits::{HostEdit, HostEdits, Next};
pub use pending::Pending;
pub use watches::Watches;

use super::Cache;
use super::mount::Mount;
use super::open::OpenFiles;
use crate::contain::door::Served;
use crate::contain::tree::{NodeId, Stamps};
use crate::refusals::Result;
use crate::sys::backing::{Kind, Stat};

/// Up to this size, a file that is open for writing loses its cached pages whenever the host may have changed it. Reading a
/// larger one again would cost too much, so that keeps them while its size and times are the same.
pub const ALWAYS_FRESH_UP_TO: u64 = 1 << 20;
/// How long the kernel may keep what the watcher will invalidate.
pub const LONG_TTL: Duration = Duration::from_secs(600);
/// How long it may keep what nothing will invalidate.
const SHORT_TTL: Duration = Duration::from_millis(8);
/// How long a directory's first attributes last. The kernel cannot invalidate an inode that it has not made yet.
const FIRST_TTL: Duration = Duration::from_secs(1);
const RECENT_FILES: NonZeroUsize = NonZeroUsize::new(1024).unwrap();
const RECENT_TIME: Duration = Duration::from_secs(1);

/// Starts watching the directory that it is given.
pub type Watch<'a> = &'a dyn Fn(BorrowedFd<'_>);

/// Records what the kernel is told about each node, and has it drop whatever the host has changed since.
pub struct Caches {
    mount: Arc<Mount>,
    files: Arc<OpenFiles>,
    pub watches: Arc<Watches>,
    pub pending: Arc<Pending>,
    pub barrier: barrier::Barrier,
    /// This and the next are filled only if the mount raises events.
    pub edits: HostEdits,
    /// The latest attributes of files for which the kernel has none in its cache.
    recent: Mutex<LruCache<NodeId, (Stat, Instant)>>,
}

/// Attributes as callers see them.
pub struct Attrs {
    pub id: NodeId,
    pub stat: Stat,
    pub ttl: Duration,
}

/// The answer that gives the kernel a node under a name. The kernel counts it as one lookup, until `FORGET`.
pub struct Entry {
    pub attrs: Attrs,
    /// How long the kernel may keep the name.
    pub ttl: Duration,
}

pub enum Lookup {
    Found(Entry),
    /// There is no such name, and the kernel may remember that for this long.
    Missing(Duration),
}

impl Caches {
    pub fn new(mount: &Arc<Mount>, files: &Arc<OpenFiles>, watches: &Arc<Watches>, pending: &Arc<Pending>) -> Self {
        Self {
            mount: Arc::clone(mount),
            files: Arc::clone(files),
            watches: Arc::clone(watches),
            pending: Arc::clone(pending),
            barrier: barrier::Barrier::new(mount),
            edits: HostEdits::default(),
            recent: Mutex::new(LruCache::new(RECENT_FILES)),
        }
    }

    fn is_on(&self) -> bool {
        self.mount.settings.cache != Cache::None
    }

    /// How long the kernel may keep an answer from a directory that is `watched` or not. The caller must find that out
    /// before it reads the answer from the backing store, or a change in between is lost.
    fn ttl(&self, watched: bool) -> Duration {
        match self.mount.settings.cache {
            Cache::None => Duration::ZERO,
            _ if watched => LONG_TTL,
            _ => SHORT_TTL,
        }
    }

    /// The same for the answer that a name is missing. A watch is no help if the kernel cannot be told to forget that.
    pub fn ttl_of_missing(&self, watched: bool) -> Duration {
        self.ttl(watched && self.mount.features().expire_missing)
    }

    pub fn watch_root(&self) {
        if let Ok(root) = self.mount.search(NodeId::ROOT) {
            let mount_id = self.mount.settings.root_stat.mount_id;
            let _ = root.lend_dir(NodeId::ROOT, |dir| self.watches.add(NodeId::ROOT, mount_id, dir));
        }
    }

    /// Whether the watcher reports changes to the attributes of `id`.
    pub fn watches_attrs(&self, id: NodeId) -> bool {
        let tree = self.mount.tree();
        tree.node(id).is_ok_and(|node| match node.places().first() {
            Some(_) if node.identity().kind == Kind::Dir => self.watches.has(id),
            Some(place) => self.watches.has(place.parent),
            // The root is asked about often, so that a dead daemon or a lost root shows at once.
            None => false,
        })
    }

    /// The answer for what has been served in a directory, which was `watched` before it was read. `lend` is the request's
    /// `lend_dir` for it.
    pub fn entry(&self, served: &Served, watched: bool, lend: impl FnOnce(Watch<'_>) -> Result<Stat>) -> Entry {
        let Served { id, stat, cacheable } = *served;
        self.files.orphans.release(id);
        let is_dir = stat.kind() == Kind::Dir;
        let had_watch = is_dir && self.watches.has(id);
        // Only a directory's own watch reports changes to its times and link count, so those are read again once it has one.
        let attrs = if is_dir
            && !had_watch
            && self.watches.has_room()
            && let Ok(stat) = lend(&|dir| self.watches.add(id, stat.mount_id, dir))
            && self.watches.has(id)
        {
            let ttl = self.ttl(true).min(FIRST_TTL);
            Attrs {
                ttl,
                ..self.attrs(id, stat, true)
            }
        } else {
            self.attrs(id, stat, if is_dir { had_watch } else { watched })
        };
        // A retry uses the file that its last lookup pinned. If the kernel cached the name, a later walk would skip the
        // lookup and could get that old file. So the name is not cached while there is a pin.
        let may_cache = cacheable && !self.files.retries.has_pinned(id);
        let ttl = if may_cache { self.ttl(watched) } else { Duration::ZERO };
        Entry { attrs, ttl }
    }

    /// Notes that the kernel is getting `stat`, and returns it as callers are to see it.
    pub fn attrs(&self, id: NodeId, mut stat: Stat, watched: bool) -> Attrs {
        let stamp = stat.stamp();
        // Such a stand-in has no name of its own, and the kernel would take it for deleted.
        let copies = self.mount.hooks.copies.as_ref();
        if stat.nlink == 0 && copies.is_some_and(|copies| copies.is_stand_in(stat.identity)) {
            stat.nlink = 1;
        }
        let is_dir = stat.kind() == Kind::Dir;
        let tree = self.mount.tree();
        if let Some(stamps) = tree.stamps(id) {
            let differs = ![stamp, Stamps::NOTHING].contains(&stamps.attrs.get());
            // If an answer with other attributes is still on its way, the kernel may keep that one and ignore this. So what
            // it has is then unknown.
            let in_kernel = if differs && !is_dir { Stamps::UNKNOWN } else { stamp };
            stamps.attrs.set(in_kernel);
            // The kernel checks a cached listing by the time of modification alone, which can miss a change. No event
            // will come for a directory without a watch, so have its listing dropped if it may have changed.
            if is_dir && self.is_on() && !self.watches.has(id) && (differs || !stat.is_settled()) {
                self.pending.add_dir(id);
            }
        }
        if stat.kind() == Kind::File && !stat.is_regular() {
            tree.mark_special(id);
        }
        // A link's size is the length of the text that callers get, which need not be the stored one.
        if stat.kind() == Kind::Link
            && let Some(text) = tree.node(id).ok().and_then(|node| node.link()?.text())
        {
            stat.size = text.len() as u64;
        }
        let mut ttl = self.ttl(watched);
        if ttl != LONG_TTL {
            self.note_uncached(id, &stat);
        }
        // Each name of a symlink has its own node, so the kernel cannot know when another one changes it.
        if stat.kind() == Kind::Link && stat.nlink > 1 {
            ttl = Duration::ZERO;
        }
        let stat = self.mount.as_shown(stat);
        Attrs { id, stat, ttl }
    }

    /// Notes the attributes of a node about which the kernel will soon ask again.
    fn note_uncached(&self, id: NodeId, stat: &Stat) {
        if self.mount.settings.raises_events && stat.kind() == Kind::File {
            self.recent.lock().put(id, (*stat, Instant::now()));
        }
    }

    /// What was noted so within the last second.
    pub fn recent_attrs(&self, id: NodeId) -> Option<Stat> {
        let (stat, seen) = *self.recent.lock().peek(&id)?;
        (seen.elapsed() < RECENT_TIME).then_some(stat)
    }

    /// Makes the kernel ask for the attributes again, and ignore them in the answer to any request that it has sent already.
    pub fn drop_attrs(&self, id: NodeId) {
        // In this order and at once. An open that found no record of the old attributes would trust the kernel's.
        self.mount.kernel().drop_attrs(id);
        self.forget_attrs(id);
    }

    /// Notes that the attributes which the kernel has for `id` are being dropped or superseded.
    pub fn forget_attrs(&self, id: NodeId) {
        if let Some(stamps) = self.mount.tree().stamps(id) {
            stamps.attrs.set(Stamps::NOTHING);
        }
    }

    /// Whether every edit that the host has made so far has been dealt with. The stages are looked at in the order in which
    /// an edit passes them, so that none slips by.
    pub fn has_caught_up(&self) -> bool {
        self.watches.quiet_moment().is_some()
            && self.pending.batch.is_done(pending::Batch::is_empty)
            && self.edits.is_done(host_edits::Waiting::is_empty)
    }

    /// Whether the kernel may have a listing of `dir`.
    pub fn was_listed(&self, dir: NodeId) -> bool {
        let tree = self.mount.tree();
        tree.stamps(dir).is_some_and(|it| it.pages.get() != Stamps::NOTHING)
    }

    /// Notes that the kernel may get pages or a listing of `id` that no stamp describes.
    pub fn distrust_pages(&self, id: NodeId) {
        if let Some(stamps) = self.mount.tree().stamps(id) {
            stamps.pages.set(Stamps::UNKNOWN);
        }
    }

    /// Compares a file that is being opened with what the kernel has of it. Some host writes raise no event, so this
    /// is the last chance to notice them. `only_reads` is true for a reader that goes through the page cache.
    pub fn pages_at_open(&self, id: NodeId, stat: &Stat, only_reads: bool) -> CachedPages {
        let stamp = stat.stamp();
        let trusted = only_reads && self.is_on();
        let mut attrs = Stamps::NOTHING;
        let mut pages = Stamps::NOTHING;
        if let Some(stamps) = self.mount.tree().stamps(id) {
            attrs = stamps.attrs.get();
            stamps.attrs.set(if attrs == stamp { stamp } else { Stamps::NOTHING });
            // A file that changed within the last clock tick can change again without getting another stamp.
            let is_exact = trusted && stat.is_settled();
            pages = stamps.pages.replace(if is_exact { stamp } else { Stamps::UNKNOWN });
        }
        // A value above `UNKNOWN` is a real stamp: that of the file when its pages were cached.
        if attrs != stamp || (pages > Stamps::UNKNOWN && pages != stamp) {
            // The host has changed the file, and the kernel would cut reads at the size that it remembers.
            self.mount.kernel().drop_attrs(id);
        }
        match pages {
            _ if !trusted => CachedPages::Stale,
            Stamps::NOTHING if attrs == stamp => CachedPages::Empty,
            _ if pages == stamp => CachedPages::Current,
            _ => CachedPages::Stale,
        }
    }
}

/// What the kernel's page cache holds of a file.
#[derive(Debug, PartialEq)]
pub enum CachedPages {
    Current,
    /// Nothing, and it has the right size, so the cache can be filled.
    Empty,
    Stale,
}
