//! The filesystem. `fuse` translates each request into one call here.
//!
//! The operations are in `ops`, one file per family. They reach the backing store only through [`Access::authorize`].
//! The other modules are parts that each own their state, and none of them decides what a caller may do.

mod barrier;
mod cache;
mod events;
pub mod fuse;
pub mod hooks;
mod kernel;
mod mailbox;
mod mount_points;
mod open;
mod ops;
mod readahead;
mod settings;
mod warming;

use std::io;
use std::sync::Arc;
use std::thread::JoinHandle;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

pub use cache::{Attrs, Entry};
pub use kernel::{Features, Kernel};
pub use open::{BackingTicket, Handle, HandleId, LockRequest, Locks};
pub use ops::{Changes, DirSink, FileRef, Io, Listed, Lookup, Opened, WriteMode};
pub use settings::{Cache, EscapingLinks, Feature, Settings};

use crate::changes::hold::Holding;
use crate::contain::door::{Access, Observer, OpenFile};
use crate::contain::tree::{NodeId, Place};
use crate::refusals::log::Journal;
use crate::sys::backing::{Caller, Stat};
use barrier::Barrier;
use cache::{CacheKeeper, PageJobs, Pending, ServedPages, WalIndexes, Watches};
use events::Events;
use hooks::{Hooks, Replay, Replayer};
use kernel::KernelLink;
use open::{Handles, Orphans, Retries, StreamedFiles};
use readahead::Readahead;
use warming::Warmer;

/// What a background thread does.
type ThreadWork = fn(&Mirror);

pub struct Mirror {
    access: Arc<Access>,
    hooks: Hooks,
    holding: Option<Arc<Holding>>,
    journal: Arc<Journal>,
    settings: Settings,
    kernel: Arc<KernelLink>,
    cache: CacheKeeper,
    events: Option<Arc<Events>>,
    /// As it was at the start.
    root_stat: Stat,
    is_overlay: bool,
    page_jobs: Arc<PageJobs>,
    /// Apart from the other page jobs, since those may be waiting for the page that one of these fills.
    header_reads: PageJobs,
    served_pages: ServedPages,
    wal_indexes: WalIndexes,
    barrier: Barrier,
    readahead: Readahead,
    warmer: Warmer,
    cursors: ops::Cursors,
    handles: Arc<Handles>,
    streams: StreamedFiles,
    locks: Locks,
    orphans: Arc<Orphans>,
    retries: Arc<Retries>,
    threads: Mutex<Vec<JoinHandle<()>>>,
}

/// The counters that a mount reports about itself.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Usage {
    pub nodes: usize,
    pub open_files: usize,
    pub directory_fds: usize,
    pub watches: usize,
    pub overflows: u64,
    /// Listings that had been read ahead.
    pub read_ahead: u64,
    /// Directories that were listed ahead of their callers.
    pub warmed: u64,
}

/// The parts that keep something for as long as a node lives.
#[derive(Clone)]
pub struct NodeTables {
    handles: Arc<Handles>,
    kernel: Arc<KernelLink>,
    watches: Arc<Watches>,
    pending: Arc<Pending>,
    orphans: Arc<Orphans>,
    retries: Arc<Retries>,
}

impl NodeTables {
    pub fn new(settings: &Settings) -> Self {
        let home = (settings.root_stat.mount_id, settings.is_root_local);
        Self {
            handles: Arc::new(Handles::new(settings.max_open_files)),
            kernel: Arc::default(),
            watches: Arc::new(Watches::new(settings, home, settings.raises_events)),
            pending: Arc::default(),
            orphans: Arc::default(),
            retries: Arc::default(),
        }
    }

    pub fn reader_mover(&self) -> impl Fn(NodeId, &OpenFile) -> bool + use<> {
        let handles = Arc::clone(&self.handles);
        move |node, copy| handles.move_to(node, copy)
    }

    pub fn name_dropper(&self) -> impl Fn(Vec<Place>) + use<> {
        let kernel = Arc::clone(&self.kernel);
        move |places| kernel::drop_names_soon(Arc::clone(&kernel), places)
    }
}

impl Observer for NodeTables {
    fn dropped(&self, id: NodeId) {
        self.watches.forget(id);
        self.orphans.forget(id);
        self.retries.forget(id);
    }

    fn lost(&self, place: Place) {
        self.pending.add_lost(place);
    }
}

impl Mirror {
    pub fn new(
        access: Arc<Access>,
        tables: NodeTables,
        settings: Settings,
        hooks: Hooks,
        journal: Arc<Journal>,
        replayer: Option<Box<dyn Replayer>>,
        holding: Option<Arc<Holding>>,
    ) -> io::Result<Self> {
        let NodeTables {
            handles,
            kernel,
            watches,
            pending,
            orphans,
            retries,
        } = tables;
        let events = replayer.map(Events::new).transpose()?.map(Arc::new);
        let announced = events.clone().filter(|_| settings.raises_events);
        Ok(Self {
            barrier: Barrier::new(Arc::clone(&access)),
            readahead: Readahead::new(Arc::clone(&access), Arc::clone(&watches)),
            locks: Locks::new(Arc::clone(&access), Arc::clone(&handles)),
            cache: CacheKeeper {
                mode: settings.cache,
                shown_owner: settings.shown_owner,
                access: Arc::clone(&access),
                kernel: Arc::clone(&kernel),
                handles: Arc::clone(&handles),
                watches,
                pending,
                events: announced,
                hides_links: settings.escaping_links == EscapingLinks::Hide,
            },
            warmer: Warmer::new(settings.warms && events.is_some()),
            events,
            root_stat: settings.root_stat,
            is_overlay: settings.is_overlay,
            page_jobs: Arc::default(),
            header_reads: PageJobs::default(),
            served_pages: ServedPages::new(Arc::clone(&handles)),
            wal_indexes: WalIndexes::default(),
            streams: StreamedFiles::default(),
            cursors: ops::Cursors::default(),
            threads: Mutex::default(),
            access,
            hooks,
            holding,
            journal,
            settings,
            kernel,
            handles,
            orphans,
            retries,
        })
    }

    /// Connects the mirror to the kernel and starts its background threads. Call it before serving a request.
    pub fn start(self: &Arc<Self>, kernel: Box<dyn Kernel>, features: Features) -> io::Result<()> {
        let inotify = self.cache.watches.watcher().is_some();
        self.kernel.connect(kernel, Features { inotify, ..features });
        self.cache.watch_root();
        let jobs: [(&str, ThreadWork); 9] = [
            ("barrier", |mirror| mirror.barrier.run(&mirror.kernel)),
            ("reaper", |mirror| mirror.orphans.run_reaper()),
            ("watcher", |mirror| mirror.cache.run_watcher()),
            ("invalidator", |mirror| mirror.cache.run_invalidator()),
            ("announcer", Self::run_announcer),
            ("warmer", Self::run_warmer),
            ("lock-waiter", |mirror| mirror.locks.run_waiter()),
            ("pages", |mirror| mirror.page_jobs.run(mirror)),
            ("wal-headers", |mirror| mirror.header_reads.run(mirror)),
        ];
        for (name, job) in jobs {
            let mirror = Arc::clone(self);
            let thread = std::thread::Builder::new()
                .name(name.into())
                .spawn(move || job(&mirror))?;
            self.threads.lock().push(thread);
        }
        Ok(())
    }

    /// Ends the background threads. Call it once the kernel has ended the connection.
    pub fn stop(&self) {
        self.page_jobs.stop();
        self.header_reads.stop();
        self.barrier.stop();
        self.orphans.stop();
        self.cache.stop();
        self.events.iter().for_each(|events| events.edits.close());
        self.locks.stop();
        self.warmer.stop();
        for thread in self.threads.lock().drain(..) {
            let _ = thread.join();
        }
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn journal(&self) -> &Arc<Journal> {
        &self.journal
    }

    pub fn lets_kernel_open_files(&self) -> bool {
        self.access.limits().kernel_opens_files
    }

    pub fn locks(&self) -> &Locks {
        &self.locks
    }

    pub fn features(&self) -> Features {
        self.kernel.features()
    }

    /// [`Self::features`], with what can change while the mount lives.
    pub fn present_features(&self) -> Features {
        let is_watched = self.cache.watches.has(NodeId::ROOT);
        let events = is_watched && self.cache.events.as_ref().is_some_and(|events| events.has_replayer());
        Features {
            events,
            ..self.features()
        }
    }

    pub fn is_replayer(&self, pid: u32) -> bool {
        self.events.as_ref().is_some_and(|events| events.is_replayer(pid))
    }

    /// Call this for every request.
    pub fn note_request(&self, caller: Caller) {
        self.warmer.note_request(caller);
    }

    pub fn usage(&self) -> Usage {
        let nodes = self.access.tree().node_count();
        Usage {
            nodes,
            open_files: self.handles.count(),
            directory_fds: self.access.pinned_dirs(),
            watches: self.cache.watches.count(),
            overflows: self.cache.pending.overflows(),
            read_ahead: self.readahead.used(),
            warmed: self.warmer.listings(),
        }
    }

    /// One handle of each file that is open, by preference one that can write.
    pub fn open_files(&self) -> Vec<Arc<Handle>> {
        Vec::from_iter(self.handles.nodes().into_iter().filter_map(|id| self.handles.any(id)))
    }

    /// Returns once all that callers have stored through mappings is on the backing store.
    pub fn write_back_mappings(&self) {
        // The kernel writes out the pages that a mapping has changed before it drops them.
        for id in self
            .handles
            .nodes()
            .into_iter()
            .filter(|&id| self.handles.is_written(id))
        {
            self.kernel.notify(|kernel| kernel.drop_content(id));
        }
    }

    /// Has the kernel drop whatever it has cached that a request would no longer be told.
    pub fn recheck_everything(&self) {
        self.cache.recheck_everything();
    }

    /// Reads directories ahead of a walk, until none is missing or `is_needed` says that the thread has better to do.
    pub fn read_ahead_until(&self, is_needed: impl Fn() -> bool) {
        if self.settings.cache != Cache::None {
            self.readahead.work_until(is_needed);
        }
    }

    fn hides_escaping_links(&self) -> bool {
        self.cache.hides_links
    }
}
