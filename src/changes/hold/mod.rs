//! `--hold`: a change that the preset would refuse succeeds inside the mount, and waits in a private store for review.
//!
//! A path is *guarded* if the preset has a rule for it. The store has an *entry* for each path whose change is held. An
//! entry *stands*, and is shown, for as long as the host has what it had when the entry was made. A *stand-in* is the
//! store's file for an entry. To *land* is to reach the root.
//!
//! The root's guarded files change in three places only: `harmless`, `directories` (which moves them with an ordinary
//! directory), and `accept`.

mod accept;
mod changes;
mod committed;
mod content;
mod directories;
mod earlier;
mod guard;
mod harmless;
mod late_writes;
mod location;
mod log;
mod modes;
mod obeyed;
pub mod on_host;
mod record;
mod renames;
mod review;
mod seals;
mod shown;
mod store;
mod tracked;
mod transfer;
mod view;

use std::os::fd::OwnedFd;
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use rustix::fs::{FlockOperation, RenameFlags, Timespec, Timestamps, UTIME_NOW, flock};
use rustix::io::{Errno, Result};

pub use accept::Obstacle;
pub use content::sha256;
pub use location::{RootStores, StoreKind, state_dir};
pub use obeyed::ObeyedFiles;
pub use review::{HeldChange, HeldContents, is_selected};
pub use store::HeldStore;
pub use transfer::{lost_roots, move_stores};

use crate::contain::door::{Dir, Object, Root, Serial, Unguarded};
use crate::contain::link::Scope;
use crate::git::GitPlaces;
use crate::refusals::log::Journal;
use crate::rules::guard::RuleGuard;
use crate::rules::{HeldAs, PRIVATE_PREFIX};
use crate::sys::backing::{Caller, Kind, Stat};
use crate::sys::path::{Name, RelPath};
use record::{FileId, InProgress, LogStep, StoredRelPath};
use store::Writing;

pub struct Holding {
    root: Arc<Root>,
    store: HeldStore,
    guard: Arc<RuleGuard>,
    scope: Scope,
    git_places: GitPlaces,
    journal: Option<Arc<Journal>>,
    is_read_only: bool,
    /// For what lands outside any request. It is taken before the store's lock.
    serial: Serial,
    tracked: tracked::TrackedFiles,
    /// Each mount has a shared lock on this, so that one can tell whether it is the only one.
    presence: Mutex<Option<OwnedFd>>,
    /// Shared by the requests that may come to write to a held file, or to link it. It is taken before the store's lock.
    changing: RwLock<()>,
    /// It is taken after the store's lock.
    followed: Mutex<Vec<late_writes::FollowedCopy>>,
}

/// What holding uses outside the root.
pub struct HeldPlaces {
    pub store: HeldStore,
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
        let HeldPlaces {
            store,
            git: mut git_places,
        } = places;
        git_places.add(scope.root.clone(), root.dir().clone());
        Ok(Self {
            serial: Serial::new(root.dir())?,
            tracked: tracked::TrackedFiles::default(),
            presence: Mutex::default(),
            changing: RwLock::default(),
            followed: Mutex::default(),
            root,
            store,
            guard,
            scope,
            journal,
            is_read_only,
            git_places,
        })
    }

    /// The root as the callers of a holding mount find it.
    pub fn view(self: &Arc<Self>) -> Root {
        self.root.viewed_through(Arc::clone(self) as _)
    }

    pub fn store(&self) -> &HeldStore {
        &self.store
    }

    /// The directories in which it reads git's files.
    pub fn git_dirs(&self) -> impl Iterator<Item = &Dir> {
        self.git_places.dirs()
    }

    pub fn how_to_review(&self) -> String {
        self.guard.how_to_review()
    }

    /// Call this before a mount serves its first request.
    pub fn join(&self) -> Result<()> {
        self.tidy()?;
        let presence = self.store.files.object().open_dir()?;
        // Only `tidy` takes it exclusively, under this lock.
        let _writing = self.write()?;
        flock(&presence, FlockOperation::NonBlockingLockShared)?;
        *self.presence.lock() = Some(presence);
        Ok(())
    }

    /// Call this after a mount has served its last.
    pub fn leave(&self) -> Result<()> {
        self.catch_up(|_| true);
        self.presence.lock().take();
        self.tidy()
    }

    /// Finishes what was left undone, if no mount uses the store. Otherwise any held file may be open for writing.
    fn tidy(&self) -> Result<()> {
        let (_serial, writing) = (self.serial.lock()?, self.write()?);
        let presence = self.store.files.object().open_dir()?;
        if flock(&presence, FlockOperation::NonBlockingLockExclusive).is_err() {
            return Ok(());
        }
        for (path, _) in self.store.entries_beneath(&RelPath::default())? {
            // If this fails, the entry waits for the next mount.
            let _ = self.land_if_harmless(&path);
            if self
                .store
                .entry(&path)?
                .is_some_and(|entry| self.is_needless(&path, &entry))
            {
                writing.put(&path, None)?;
            }
        }
        // A full disk must not keep a mount from starting.
        let _ = self.store.seal_the_rest();
        writing.sweep()
    }

    fn held_as(&self, path: &RelPath, kind: Kind) -> Option<HeldAs> {
        self.guard.held_as(path, kind).map(|(held_as, _)| held_as)
    }

    /// What the host has at `path`.
    fn on_host(&self, path: &RelPath) -> Result<Option<(Object, Stat)>> {
        let found = self.root.dir().descend_to_parent(path);
        match found.and_then(|(dir, name)| dir.inspect(&name.into())) {
            Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => Ok(None),
            found => found.map(Some),
        }
    }

    /// Takes the store's lock, and finishes or takes back what a killed process has left half done.
    fn write(&self) -> Result<Writing<'_>> {
        let writing = self.store.write()?;
        if writing.is_outermost() {
            self.conclude(&writing)?;
        }
        Ok(writing)
    }

    fn conclude(&self, writing: &Writing<'_>) -> Result<()> {
        let mut steps = vec![LogStep::End];
        match self.store.table(|table| table.in_progress.clone())? {
            None => return Ok(()),
            Some(InProgress::Staged(path)) => {
                let found = self.root.dir().descend_to_parent(&path.0).ok();
                let staged = found.filter(|(_, name)| name.bytes().starts_with(PRIVATE_PREFIX.as_bytes()));
                staged.into_iter().for_each(|(dir, name)| _ = dir.unlink(name));
            }
            Some(InProgress::Moving(from, to)) if self.on_host(&from.0)?.is_none() => {
                steps.extend(self.carry(&from.0, &to.0)?);
            }
            Some(InProgress::Moving(..)) => {}
        }
        writing.commit(steps)
    }

    /// Puts a new file at `path` in the root, in one step. `make` makes it under a name that no caller can use.
    fn land(&self, path: &RelPath, make: impl FnOnce(&Dir, Name<'_>) -> Result<()>) -> Result<()> {
        let (dir, name) = self.root.dir().descend_to_parent(path)?;
        self.staging(path, |staged| {
            make(&dir, staged).and_then(|()| dir.rename(staged, &dir, name, RenameFlags::empty()))
        })
    }

    /// Gives `work` a temporary name beside `path`. Whatever is left under that is removed, also after a kill.
    fn staging(&self, path: &RelPath, work: impl FnOnce(Name<'_>) -> Result<()>) -> Result<()> {
        let writing = self.write()?;
        let (parent, _) = path.split_last().ok_or(Errno::INVAL)?;
        let staged = format!("{PRIVATE_PREFIX}{}", FileId::random()?);
        let staged = Name::new(staged.as_bytes())?;
        writing.commit(vec![LogStep::Begin(InProgress::Staged(StoredRelPath(
            parent.join(staged),
        )))])?;
        let outcome = work(staged);
        // If the record stays, the next change clears it.
        let _ = self.conclude(&writing);
        outcome
    }

    /// Gives the directory of `path` a new time, as any change to a name does. Other mounts get an event from that.
    fn touch_parent(&self, path: &RelPath) {
        let time = |tv_nsec| Timespec { tv_sec: 0, tv_nsec };
        // Both must be "now", or only the directory's owner could set them.
        let now = Timestamps {
            last_access: time(UTIME_NOW),
            last_modification: time(UTIME_NOW),
        };
        if let Ok((dir, _)) = self.root.dir().descend_to_parent(path) {
            let _ = dir.object().set_times(&now);
        }
    }

    /// Tells other mounts and the log that a change to `path` has been held.
    fn announce(&self, caller: Caller, operation: &str, path: &RelPath, kind: Kind) {
        self.touch_parent(path);
        if let Some(journal) = &self.journal {
            let rule = self.guard.held_as(path, kind).map(|(_, rule)| rule.to_string());
            journal.held(
                operation,
                caller.pid,
                path,
                rule.unwrap_or_else(|| "hold".into()),
                self.guard.how_to_review(),
            );
        }
    }
}
