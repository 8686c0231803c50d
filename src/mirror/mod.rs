//! The filesystem's operations, one file per family. All decisions are made here; `fuse` only translates.
//!
//! Locks are taken in this order: the serial lock, the namespace, then the state or any other.

mod attrs;
mod barrier;
mod coherence;
mod create;
mod dirs;
mod explain;
mod files;
mod git;
mod guard;
mod handles;
mod io;
mod kernel;
mod links;
mod locate;
mod locks;
mod lookup;
mod previews;
mod reaper;
mod remove;
mod rename;
mod retries;
mod shortcut;
mod state;
mod xattrs;

use std::num::NonZeroUsize;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::{Mutex, RwLock};
use serde::{Deserialize, Serialize};

pub use attrs::{Attrs, Changes};
pub use create::NewMode;
pub use dirs::{DirSink, Listed};
pub use explain::Explanation;
pub use files::{Io, Opened};
pub use handles::{BackingTicket, HandleId};
pub use io::{FileRef, WriteMode};
pub use kernel::{Features, Kernel};
pub use links::Surroundings;
pub use locks::LockRequest;
pub use lookup::{Entry, Lookup};

use crate::backing::{AllowedTargets, Creator, Owner, Root, Serial, SerialGuard, Watcher};
use crate::error::{Error, Result};
use crate::guard::git::clones::Clones;
use crate::guard::turns::Turns;
use crate::journal::Journal;
use crate::link::Scope;
use crate::path::RelPath;
use crate::refusal::Reason;
use crate::rules::Rules;
use crate::tree::Denied;

/// How long the kernel may keep what the watcher will invalidate.
const LONG_TTL: Duration = Duration::from_secs(600);
/// How long it may keep what nothing will invalidate.
const SHORT_TTL: Duration = Duration::from_millis(8);
/// Descriptors kept back for requests in flight, listings, retries and the control socket.
const RESERVED_DESCRIPTORS: usize = 192;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cache {
    /// Cache everything, and watch the root for changes.
    #[default]
    Auto,
    /// Ask the backing store every time.
    None,
    /// Like auto, and open files without asking. For a root that only this mount writes.
    Exclusive,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum EscapingLinks {
    /// List them, and refuse to read or follow them.
    #[default]
    Deny,
    /// Leave them out.
    Hide,
}

pub struct Settings {
    pub read_only: bool,
    pub cache: Cache,
    pub escaping_links: EscapingLinks,
    /// Stands in for `nosymfollow` where that flag cannot be set.
    pub refuse_readlink: bool,
    pub scope: Scope,
    pub allowed: AllowedTargets,
    /// Who everything appears to belong to.
    pub shown_owner: Option<Owner>,
    /// Everything is stored as the root's owner, so a chown does nothing.
    pub ignore_chown: bool,
    /// New objects belong to their caller, and not to the daemon.
    pub create_as_caller: bool,
    pub max_watches: usize,
    /// The process's limit on open descriptors.
    pub descriptors: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct Caller {
    /// The id of the calling thread, or 0 if the daemon cannot see it.
    pub pid: u32,
    pub owner: Owner,
}

/// Holding this, shared, keeps every name where the tree says it is, as far as this mount's users are concerned.
/// Renames and removals hold it exclusively.
struct Namespace {
    rules: Rules,
}

pub struct Mirror {
    root: Root,
    settings: Settings,
    journal: Journal,
    serial: Serial,
    turns: Turns,
    clones: Clones,
    namespace: RwLock<Namespace>,
    state: Mutex<state::State>,
    creator: Creator,
    handles: handles::Handles,
    locks: locks::Locks,
    cursors: dirs::Cursors,
    previews: previews::Previews,
    retries: retries::Retries,
    reaper: reaper::Reaper,
    barrier: barrier::Barrier,
    watcher: Option<Watcher>,
    suspects: coherence::Suspects,
    kernel: OnceLock<(Box<dyn Kernel>, Features)>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Usage {
    pub nodes: usize,
    pub open_files: usize,
    pub directory_fds: usize,
    pub watches: usize,
    pub overflows: u64,
    /// Listings that were answered from a preview. A daemon of an older release does not report it.
    #[serde(default)]
    pub previews: u64,
}

impl Mirror {
    pub fn new(root: Root, settings: Settings, rules: Rules, journal: Journal) -> std::io::Result<Self> {
        let watcher = (settings.cache != Cache::None && settings.max_watches > 0).then(Watcher::new);
        let watcher = watcher.and_then(|watcher| {
            watcher
                .inspect_err(|errno| tracing::warn!("cannot use inotify, so little is cached: {errno}"))
                .ok()
        });
        let spare = settings.descriptors.saturating_sub(RESERVED_DESCRIPTORS);
        let pins = NonZeroUsize::new((spare / 4).min(4096)).unwrap_or(NonZeroUsize::MIN);
        Ok(Self {
            serial: Serial::new(root.dir())?,
            turns: Turns::new(&root)?,
            clones: Clones::default(),
            namespace: RwLock::new(Namespace { rules }),
            state: Mutex::new(state::State::new(root.stat().identity, pins)),
            creator: Creator::new(settings.create_as_caller),
            handles: handles::Handles::new(spare.saturating_sub(pins.get()).max(16)),
            locks: locks::Locks::default(),
            cursors: dirs::Cursors::default(),
            previews: previews::Previews::default(),
            retries: retries::Retries::default(),
            reaper: reaper::Reaper::default(),
            barrier: barrier::Barrier::default(),
            suspects: coherence::Suspects::default(),
            kernel: OnceLock::new(),
            watcher,
            root,
            settings,
            journal,
        })
    }

    /// Connects the mirror to the kernel and starts its background threads. Call it before serving a request.
    pub fn start(self: &Arc<Self>, kernel: Box<dyn Kernel>, features: Features) -> std::io::Result<()> {
        self.kernel.get_or_init(|| {
            (
                kernel,
                Features {
                    inotify: self.watcher.is_some(),
                    ..features
                },
            )
        });
        self.watch(crate::tree::NodeId::ROOT, self.root.dir(), self.root.stat());
        let jobs = [
            ("barrier", Self::run_barrier as fn(&Self)),
            ("reaper", Self::run_reaper),
            ("watcher", Self::run_watcher),
            ("invalidator", Self::run_invalidator),
            ("lock-waiter", Self::run_lock_waiter),
        ];
        for (name, job) in jobs {
            let mirror = Arc::clone(self);
            std::thread::Builder::new()
                .name(name.into())
                .spawn(move || job(&mirror))?;
        }
        Ok(())
    }

    pub fn root(&self) -> &Root {
        &self.root
    }

    pub fn cache(&self) -> Cache {
        self.settings.cache
    }

    pub fn journal(&self) -> &Journal {
        &self.journal
    }

    pub fn features(&self) -> Features {
        self.kernel.get().map(|(_, features)| *features).unwrap_or_default()
    }

    pub fn usage(&self) -> Usage {
        let (overflows, previews) = (self.suspects.overflows(), self.previews.used());
        Usage {
            open_files: self.handles.count(),
            overflows,
            previews,
            ..self.state.lock().usage()
        }
    }

    pub fn statfs(&self) -> Result<rustix::fs::StatVfs> {
        self.root.check()?;
        Ok(rustix::fs::fstatvfs(&**self.root.dir().object())?)
    }

    fn notify(&self, send: impl FnOnce(&dyn Kernel)) {
        if let Some((kernel, _)) = self.kernel.get() {
            send(kernel.as_ref());
        }
    }

    /// The kernel checks this too, but whoever can remount could lift that.
    fn writable(&self) -> Result<()> {
        if self.settings.read_only {
            Err(rustix::io::Errno::ROFS.into())
        } else {
            Ok(())
        }
    }

    fn serialise(&self) -> Result<SerialGuard<'_>> {
        self.serial.lock().map_err(|errno| match errno {
            rustix::io::Errno::BUSY => Reason::LockTimeout.at(RelPath::default()).into(),
            errno => errno.into(),
        })
    }

    fn ttl(&self, watched: bool) -> Duration {
        match self.settings.cache {
            Cache::None => Duration::ZERO,
            _ if watched => LONG_TTL,
            _ => SHORT_TTL,
        }
    }
}

impl From<Denied> for Error {
    fn from(denied: Denied) -> Self {
        match denied {
            Denied::Unsettled => Self::Unsettled,
            // Verdicts are made for the tree's own depth, so only a rename meets a floor, and it says so itself.
            Denied::Stale | Denied::Floor => Self::STALE,
        }
    }
}
