//! `--hold`: a change that the preset would refuse succeeds inside the mount, and waits in a private store for review.
//!
//! A path is *guarded* if the preset has a rule for it. The store has an *entry* for each path whose change is held. An
//! entry *applies*, and mounts show it, for as long as the host has what it had when the entry was made. A *stand-in* is
//! the store's file for an entry. To *land* is to reach the root.
//!
//! For example, a caller appends to `.git/hooks/pre-commit`. The host's file is copied to the store, the entry notes the
//! digest of the original, and the write goes to the copy. From then on mounts show the copy, while the host's git still
//! runs the original. If the host edits the hook meanwhile, the digest differs, so mounts show the host's file again and
//! the review reports a conflict.
//!
//! [`Holding`] puts these parts together. Each row uses only those below it:
//!
//! ```text
//! mount/    routes a caller's change       review, accept    what `rootbound held` shows and does
//! harmless  lands what needs no review
//! view      what mounts show at a path     tracked           secrets, as git's index has them
//! entries   which entries apply            editing           changes entries, under the store's lock
//! host      the root and its rules         store, record     the log of entries, and the stand-ins
//! ```
//!
//! The root's guarded files change in three places only: `harmless`, `mount/directories` (which moves them with an
//! ordinary directory), and `accept`.

mod accept;
mod committed;
mod content;
mod editing;
mod entries;
mod harmless;
mod host;
mod log;
mod mount;
mod obeyed;
pub mod on_host;
mod record;
mod review;
mod seals;
mod shown;
mod store;
#[cfg(test)]
mod tests;
mod tracked;
mod transfer;
mod view;

use std::sync::Arc;

use parking_lot::Mutex;
use rustix::io::Result;

pub use accept::{Acceptance, CANNOT_READ};
pub use obeyed::ObeyedFiles;
pub use review::{HeldChange, HeldContents, is_selected};
pub use store::HeldFiles;
pub use transfer::{lost_roots, move_stores};

use crate::contain::door::{Dir, Guard, Make, Object, Root, Serial};
use crate::contain::link::Scope;
use crate::git::GitPlaces;
use crate::refusals::log::Journal;
use crate::rules::HeldAs;
use crate::rules::guard::RuleGuard;
use crate::sys::backing::{Kind, Stat};
use crate::sys::path::{NameBuf, RelPath};
use crate::sys::storage::FileLock;
use committed::Committed;
use entries::Entries;
use harmless::Harmless;
use host::Host;
use mount::{HoldingGuard, Router};
use record::{FileId, HeldEntry, HostVersion};
use store::Writing;
use view::View;

pub struct Holding {
    guard: Arc<RuleGuard>,
    host: Arc<Host>,
    store: Arc<HeldFiles>,
    entries: Entries,
    view: Arc<View>,
    router: Arc<Router>,
    /// The root's lock, for what lands outside any request. It is taken before the store's lock.
    serial: Arc<Serial>,
    /// Each mount has a shared lock on this, so that one can tell whether it is the only one.
    presence: Mutex<Option<FileLock>>,
}

/// What holding uses outside the root.
pub struct HeldPlaces {
    pub store: HeldFiles,
    /// Where git's files may be read besides the root.
    pub git: GitPlaces,
}

impl Holding {
    /// `root` is as the host has it. A review has no callers, and so no `journal`.
    pub fn new(
        root: Arc<Root>,
        places: HeldPlaces,
        guard: Arc<RuleGuard>,
        scope: Scope,
        journal: Option<Arc<Journal>>,
        is_read_only: bool,
    ) -> Result<Self> {
        let mut git_places = places.git;
        git_places.add(scope.root.clone(), root.dir().clone());
        let serial = Arc::new(Serial::new(root.dir())?);
        let store = Arc::new(places.store);
        let host = Arc::new(Host {
            root,
            guard,
            scope,
            git_places,
        });
        let entries = Entries {
            host: host.clone(),
            store: store.clone(),
        };
        let view = Arc::new(View::new(&entries));
        let harmless = Arc::new(Harmless {
            host: host.clone(),
            store: store.clone(),
            entries: entries.clone(),
            view: view.clone(),
            serial: serial.clone(),
            is_read_only,
        });
        let router = Arc::new(Router::new(harmless, journal));
        Ok(Self {
            guard: host.guard.clone(),
            host,
            store,
            entries,
            view,
            router,
            serial,
            presence: Mutex::default(),
        })
    }

    /// The root as the callers of a holding mount find it.
    pub fn view(&self) -> Root {
        self.host.root.viewed_through(self.router.clone())
    }

    /// What the door of a holding mount must ask in place of the rules.
    pub fn door_guard(&self) -> Arc<dyn Guard> {
        Arc::new(HoldingGuard {
            rules: self.host.guard.clone(),
            router: self.router.clone(),
        })
    }

    pub fn store(&self) -> &HeldFiles {
        &self.store
    }

    /// The directories in which it reads git's files.
    pub fn git_dirs(&self) -> impl Iterator<Item = &Dir> {
        self.host.git_places.dirs()
    }

    pub fn how_to_review(&self) -> String {
        self.host.guard.how_to_review()
    }

    /// Call this before a mount serves its first request.
    pub fn join(&self) -> Result<()> {
        self.tidy()?;
        // Only `tidy` takes it exclusively, under this lock.
        let _editing = self.entries.edit()?;
        *self.presence.lock() = Some(self.store.mark_in_use()?);
        Ok(())
    }

    /// Call this after a mount has served its last.
    pub fn leave(&self) -> Result<()> {
        self.router.late_writes.catch_up(|_| true);
        self.presence.lock().take();
        self.tidy()
    }

    /// Finishes what was left undone, if no mount uses the store. Otherwise any held file may be open for writing.
    fn tidy(&self) -> Result<()> {
        let _serial = self.serial.lock()?;
        let writing = self.entries.edit()?.log;
        let Some(_unused) = self.store.lock_if_unused()? else {
            return Ok(());
        };
        for (path, _) in self.store.entries_beneath(&RelPath::default())? {
            // If this fails, the entry waits for the next mount.
            let _ = self.router.harmless.land_if_harmless(&path);
            if let Some(entry) = self.store.entry(&path)?
                && self.entries.is_needless(&path, &entry)
            {
                writing.put(&path, None)?;
            }
        }
        // A full disk must not keep a mount from starting.
        let _ = self.store.seal_the_rest();
        writing.sweep()
    }

    pub fn is_fleeting(&self, path: &RelPath, kind: Kind) -> bool {
        self.view.is_fleeting(path, kind)
    }

    pub fn names_with_entries(&self, dir: &RelPath) -> Result<Vec<NameBuf>> {
        self.view.names_with_entries(dir)
    }

    pub fn is_missing_on_host(&self, path: &RelPath) -> bool {
        matches!(self.host.find(path), Ok(None))
    }

    pub fn differing_in_git(&self, before: Option<&str>) -> Vec<(RelPath, String)> {
        let Entries { host, store } = &self.entries;
        Committed { host, store }.differing_in_git(before)
    }
}

/// Short ways to the parts, for a review.
impl Holding {
    fn held_as(&self, path: &RelPath, kind: Kind) -> Option<HeldAs> {
        self.host.held_as(path, kind)
    }

    fn on_host(&self, path: &RelPath) -> Result<Option<(Object, Stat)>> {
        self.host.find(path)
    }

    fn version_of(&self, path: &RelPath, object: &Object, stat: &Stat) -> HostVersion {
        self.host.version_of(path, object, stat)
    }

    fn touch_parent(&self, path: &RelPath) {
        self.host.touch_parent(path);
    }

    fn is_unchanged(&self, entry: &HeldEntry) -> bool {
        self.store.is_unchanged(entry)
    }

    fn write(&self) -> Result<Writing<'_>> {
        Ok(self.entries.edit()?.log)
    }

    fn hold_as(&self, path: &RelPath, entry: HeldEntry, make: Make<'_>) -> Result<FileId> {
        self.entries.edit()?.hold_as(path, entry, make)
    }
}
