//! The filesystem: what each request of the kernel does, and what keeps the kernel's caches true.
//!
//! `fuse` turns each request into a method of [`Mirror`]. Those are in `ops`. An operation asks the door
//! ([`Access::authorize`]), which is its only way to the backing store, and then tells the parts below what has happened.
//! Each part owns its state, and uses only those listed before it. None decides what a caller may do.
//!
//! | part | job |
//! | --- | --- |
//! | `open` | the descriptors that the daemon holds for callers |
//! | `cache` | how long the kernel may keep names and attributes, and taking them back when the host changes them |
//! | `pages` | sharing a mapped file with the host, although each side has its own pages |
//! | `locks` | file locks that the host sees too |
//! | `events` | inotify events in the mount for the host's edits |
//! | `warming` | filling the kernel's caches before callers ask |
//! | `readahead` | reading the directories that a walk will list next |
//! | `mount_points` | the empty directories that it makes up, on which a sandbox binds its `--scratch` ones |
//!
//! Nothing here knows of rules, git, holding or undo. The daemon supplies what is needed of them as [`hooks`].

mod cache;
mod events;
pub mod fuse;
pub mod hooks;
mod kernel;
mod locks;
mod mailbox;
mod mount;
mod mount_points;
mod open;
mod ops;
mod pages;
mod readahead;
mod settings;
#[cfg(test)]
mod testing;
mod warming;

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread::JoinHandle;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

pub use kernel::Features;
pub use settings::{Cache, EscapingLinks, Feature, Settings};

use crate::contain::door::{Access, Observer, OpenFile};
use crate::contain::tree::{NodeId, Place};
use crate::refusals::log::RefusalLog;
use cache::{Caches, Pending, Watches};
use events::Events;
use hooks::{Hooks, Replayer};
use kernel::Kernel;
use locks::Locks;
use mount::Mount;
use open::{Handle, OpenFiles};
use pages::Pages;
use readahead::Readahead;
use warming::Warmer;

/// What a background thread does.
type ThreadWork = fn(&Mirror);

pub struct Mirror {
    mount: Arc<Mount>,
    files: Arc<OpenFiles>,
    cache: Arc<Caches>,
    pages: Arc<Pages>,
    locks: Arc<Locks>,
    events: Arc<Events>,
    warmer: Warmer,
    readahead: Readahead,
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

/// What the filesystem keeps for each node. The door reports to it, so it is made before the door, and [`Mirror`] after.
#[derive(Clone)]
pub struct NodeTables {
    files: Arc<OpenFiles>,
    watches: Arc<Watches>,
    pending: Arc<Pending>,
}

impl NodeTables {
    pub fn new(settings: &Settings) -> Self {
        Self {
            files: Arc::new(OpenFiles::new(settings.max_open_files)),
            watches: Arc::new(Watches::new(settings)),
            pending: Arc::default(),
        }
    }

    /// Has those who read a node read its copy from now on. It returns false if they cannot.
    pub fn reader_mover(&self) -> impl Fn(NodeId, &OpenFile) -> bool + use<> {
        let files = Arc::clone(&self.files);
        move |node, copy| files.handles.move_to(node, copy)
    }

    /// Has the kernel look names up again when they are next used.
    pub fn name_dropper(&self) -> impl Fn(Vec<Place>) + use<> {
        let pending = Arc::clone(&self.pending);
        move |places| pending.drop_names(places)
    }
}

impl Observer for NodeTables {
    fn dropped(&self, id: NodeId) {
        self.watches.forget(id);
        self.files.orphans.forget(id);
        self.files.retries.forget(id);
    }

    fn lost(&self, place: Place) {
        self.pending.add_lost(place);
    }
}

impl Mirror {
    /// `tables` must be the observer of `access`.
    pub fn new(
        access: Arc<Access>,
        tables: NodeTables,
        settings: Settings,
        hooks: Hooks,
        refusal_log: Arc<RefusalLog>,
        replayer: Option<Box<dyn Replayer>>,
    ) -> io::Result<Self> {
        let mount = Arc::new(Mount::new(access, settings, hooks, refusal_log));
        let files = tables.files;
        let cache = Arc::new(Caches::new(&mount, &files, &tables.watches, &tables.pending));
        let pages = Arc::new(Pages::new(&mount, &files));
        let events = Arc::new(Events::new(&mount, &files, &cache, replayer)?);
        Ok(Self {
            locks: Arc::new(Locks::new(&mount, &files, &pages)),
            warmer: Warmer::new(&mount, &cache, &events),
            readahead: Readahead::new(&mount, &tables.watches),
            threads: Mutex::default(),
            mount,
            files,
            cache,
            pages,
            events,
        })
    }

    /// Connects the mirror to the kernel and starts its background threads. Call it before serving a request.
    fn start(self: &Arc<Self>, kernel: Box<dyn Kernel>, features: Features) -> io::Result<()> {
        let inotify = self.cache.watches.watcher.is_some();
        self.mount.connect(kernel, Features { inotify, ..features });
        self.cache.watch_root();
        let jobs: [(&str, ThreadWork); 9] = [
            ("barrier", |mirror| mirror.cache.barrier.run()),
            ("reaper", |mirror| mirror.files.orphans.run_reaper()),
            ("watcher", |mirror| mirror.cache.run_watcher()),
            ("invalidator", |mirror| mirror.cache.run_invalidator()),
            ("announcer", |mirror| mirror.events.run_announcer()),
            ("warmer", |mirror| mirror.warmer.run()),
            ("lock-waiter", |mirror| mirror.locks.table.run_waiter()),
            ("pages", |mirror| mirror.pages.run(&mirror.pages.jobs)),
            ("wal-headers", |mirror| mirror.pages.run(&mirror.pages.header_reads)),
        ];
        for (name, job) in jobs {
            let mirror = Arc::clone(self);
            let thread = std::thread::Builder::new().name(name.into());
            self.threads.lock().push(thread.spawn(move || job(&mirror))?);
        }
        Ok(())
    }

    /// Ends the background threads. Call it once the kernel has ended the connection.
    pub fn stop(&self) {
        self.pages.jobs.close();
        self.pages.header_reads.close();
        self.files.orphans.for_reaper.close();
        self.cache.barrier.wanted.close();
        self.cache.pending.batch.close();
        self.cache.edits.close();
        if let Some(watcher) = &self.cache.watches.watcher {
            watcher.stop();
        }
        self.locks.table.waiters.close();
        self.warmer.demands.close();
        for thread in self.threads.lock().drain(..) {
            let _ = thread.join();
        }
    }

    pub fn settings(&self) -> &Settings {
        &self.mount.settings
    }

    /// The features that are in use now. The replayer or the root's watch can end while the mount lives.
    pub fn features(&self) -> Features {
        let events =
            self.settings().raises_events && self.events.has_replayer() && self.cache.watches.has(NodeId::ROOT);
        Features {
            events,
            ..self.mount.features()
        }
    }

    pub fn usage(&self) -> Usage {
        let nodes = self.mount.tree().node_count();
        Usage {
            nodes,
            open_files: self.files.handles.count(),
            directory_fds: self.mount.access.pinned_dirs(),
            watches: self.cache.watches.count(),
            overflows: self.cache.pending.overflows.load(Ordering::Relaxed),
            read_ahead: self.readahead.used.load(Ordering::Relaxed),
            warmed: self.warmer.listings.load(Ordering::Relaxed),
        }
    }

    /// One handle of each file that is open, by preference one that can write.
    pub fn open_files(&self) -> Vec<Arc<Handle>> {
        self.files.handles.one_of_each()
    }

    /// Returns once all that callers have stored through mappings is on the backing store. The kernel writes a page back
    /// before it drops it, which takes a request. So this is not for a thread that serves those.
    pub fn write_back_mappings(&self) {
        for writer in self.open_files().iter().filter(|handle| handle.is_writable()) {
            self.mount.kernel().drop_content(writer.node);
        }
    }

    /// Has the kernel drop whatever it has cached that a request would no longer be told.
    pub fn recheck_everything(&self) {
        self.cache.recheck_everything();
    }
}
