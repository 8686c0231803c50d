//! The filesystem. `fuse` translates each request into one call here.
//!
//! The operations are in `ops`, one file per family. They reach the backing store only through [`Access::authorize`].
//! The other modules are parts that each own their state, and none of them decides what a caller may do.

mod barrier;
mod cache;
mod checkpoint;
mod events;
pub mod fuse;
mod kernel;
mod mailbox;
mod mount_points;
mod open;
mod ops;
mod readahead;
mod reload;
mod settings;
mod warming;

use std::io;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::thread::JoinHandle;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

pub use cache::{Attrs, Entry};
pub use events::{Replay, Replayer};
pub use kernel::{Features, Kernel};
pub use open::{BackingTicket, HandleId, LockRequest, Locks};
pub use ops::{Changes, DirSink, FileRef, Io, Listed, Lookup, Opened, WriteMode};
pub use settings::{Cache, EscapingLinks, Settings};

use crate::changes::hold::{HeldPlaces, Holding};
use crate::contain::door::{Access, Guard, Limits, Observer, Root, Separator};
use crate::contain::hard_links::{HardLinkPolicy, HardLinks, MountLinks};
use crate::contain::tree::{NodeId, Place};
use crate::refusals::log::Journal;
use crate::rules::guard::{Explanation, RuleGuard, SurveyedRules};
use crate::rules::host::{HostGuard, ProcessProbe};
use crate::sys::backing::{Caller, Creator, Stat};
use crate::sys::path::RelPath;
use barrier::Barrier;
use cache::{CacheKeeper, PageJobs, Pending, ServedPages, WalIndexes, Watches};
use checkpoint::Checkpoints;
use events::Events;
use kernel::KernelLink;
use open::{Handles, Orphans, Retries, StreamedFiles};
use readahead::Readahead;
use warming::Warmer;

/// Descriptors kept back for requests in flight, listings, retries and the control socket.
const RESERVED_DESCRIPTORS: usize = 192;

/// What a background thread does.
type ThreadWork = fn(&Mirror);

pub struct Mirror {
    access: Arc<Access>,
    guard: Arc<RuleGuard>,
    holding: Option<Arc<Holding>>,
    checkpoints: Option<Checkpoints>,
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
    /// Listings that had been read ahead. A daemon of an older release does not report it.
    #[serde(default, rename = "previews")]
    pub read_ahead: u64,
    /// Directories that were listed ahead of their callers. A daemon of an older release does not report it.
    #[serde(default)]
    pub warmed: u64,
    /// Requests to change git's own files or an ignore file. A daemon of an older release does not report it.
    #[serde(default)]
    pub git_changes: u64,
}

/// The parts that keep something for as long as a node lives.
struct NodeResources {
    watches: Arc<Watches>,
    pending: Arc<Pending>,
    orphans: Arc<Orphans>,
    retries: Arc<Retries>,
}

impl Observer for NodeResources {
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
    /// With `held`, changes to guarded files go to its store. Events and warming take a `replayer`.
    pub fn new(
        root: Arc<Root>,
        settings: Settings,
        rules: SurveyedRules,
        held: Option<HeldPlaces>,
        journal: Arc<Journal>,
        replayer: Option<Box<dyn Replayer>>,
        probe: ProcessProbe,
    ) -> io::Result<Self> {
        // Split the descriptor limit: up to a quarter for pinned directories, and the rest for what callers hold open.
        let spare = settings.descriptors.saturating_sub(RESERVED_DESCRIPTORS);
        let pinned_dirs = NonZeroUsize::new((spare / 4).min(4096)).unwrap_or(NonZeroUsize::MIN);
        let handles = Arc::new(Handles::new(spare.saturating_sub(pinned_dirs.get()).max(16)));
        let (root_stat, is_overlay) = (*root.stat(), root.layer().is_some());
        let home = (root_stat.mount_id, root.dir().object().filesystem().local);
        let events = replayer.map(Events::new).transpose()?.map(Arc::new);
        let announced = events.clone().filter(|_| settings.raises_events);
        let watches = Arc::new(Watches::new(&settings, home, announced.is_some()));
        let (pending, orphans, retries, kernel): (Arc<Pending>, Arc<Orphans>, Arc<Retries>, Arc<KernelLink>) =
            Default::default();

        let guard = Arc::new(RuleGuard::new(
            Arc::clone(&root),
            rules,
            settings.scope.clone(),
            settings.shown_owner,
        )?);
        let hold = |places| {
            let (scope, journal) = (settings.scope.clone(), Some(Arc::clone(&journal)));
            Holding::new(
                Arc::clone(&root),
                places,
                Arc::clone(&guard),
                scope,
                journal,
                settings.read_only,
            )
        };
        let holding = held.map(hold).transpose()?.map(Arc::new);
        let separator = match settings.hard_links {
            HardLinkPolicy::Copy if !is_overlay => {
                Some(separator(&root, &guard, holding.as_deref(), &handles, &kernel)?)
            }
            _ => None,
        };
        let (root, rules): (_, Arc<dyn Guard>) = match &holding {
            Some(holding) => (Arc::new(holding.view()), Arc::clone(holding) as _),
            None => (root, Arc::clone(&guard) as _),
        };
        let door_guard = Arc::new(HostGuard {
            rules,
            root: Arc::clone(&root),
            probe,
        });
        let limits = Limits {
            read_only: settings.read_only,
            scope: settings.scope.clone(),
            allowed: settings.allowed.clone(),
            refuse_readlink: settings.refuse_readlink,
            // A change is turned aside or kept when its file is opened, so holding and undo must see every open.
            kernel_opens_files: settings.cache == Cache::Exclusive && holding.is_none() && settings.keeper.is_none(),
            pinned_dirs,
        };
        let resources = NodeResources {
            watches: Arc::clone(&watches),
            pending: Arc::clone(&pending),
            orphans: Arc::clone(&orphans),
            retries: Arc::clone(&retries),
        };
        let creator = Creator::new(settings.create_as_caller);
        let access = Access::new(root, limits, creator, door_guard, Box::new(resources), separator)?;
        let access = Arc::new(access);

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
            root_stat,
            is_overlay,
            checkpoints: settings.keeper.map(Checkpoints::new),
            page_jobs: Arc::default(),
            header_reads: PageJobs::default(),
            served_pages: ServedPages::new(Arc::clone(&handles)),
            wal_indexes: WalIndexes::default(),
            streams: StreamedFiles::default(),
            cursors: ops::Cursors::default(),
            threads: Mutex::default(),
            access,
            guard,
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

    pub fn cache(&self) -> Cache {
        self.settings.cache
    }

    pub fn journal(&self) -> &Arc<Journal> {
        &self.journal
    }

    pub fn cloned_settings(&self) -> Vec<String> {
        self.guard.cloned_settings()
    }

    pub fn holding(&self) -> Option<&Holding> {
        self.holding.as_deref()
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
            git_changes: self.guard.git_changes(),
        }
    }

    /// Says what applies to `path`, without changing anything.
    pub fn explain(&self, path: &[u8]) -> Explanation {
        let view = self.holding.as_ref().map(Holding::view);
        self.guard
            .explain(view.as_ref(), self.access.limits(), self.hides_escaping_links(), path)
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

fn separator(
    root: &Root,
    guard: &Arc<RuleGuard>,
    holding: Option<&Holding>,
    handles: &Arc<Handles>,
    kernel: &Arc<KernelLink>,
) -> io::Result<Box<dyn Separator>> {
    let guard = Arc::clone(guard);
    let is_guarded = move |path: &RelPath, file: &Stat| {
        guard.ruling(path, file.kind()).is_some() || guard.held_as(path, file.kind()).is_some()
    };
    let held_files = holding.map(|holding| holding.store().files.clone());
    let (handles, kernel) = (Arc::clone(handles), Arc::clone(kernel));
    Ok(Box::new(MountLinks {
        links: HardLinks::new(root.clone(), held_files, Box::new(is_guarded))?,
        move_readers: Box::new(move |node, copy| handles.move_to(node, copy)),
        forget_names: Box::new(move |places| kernel::drop_names_soon(Arc::clone(&kernel), places)),
    }))
}
