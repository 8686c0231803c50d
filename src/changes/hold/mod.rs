//! `--hold`: a change that the preset would refuse succeeds inside the mount, and waits in a private store for review.
//!
//! Only what the preset guards is held: a change against a rule of the user's is still refused. The store has an *entry*
//! for each path whose change is held. An entry *applies*, and mounts show it, for as long as the host has what it had when
//! the entry was made. A *stand-in* is the store's file for an entry. To *land* is to reach the root.
//!
//! For example, a caller appends to `.git/hooks/pre-commit`. The host's file is copied to the store, the entry notes the
//! digest of the original, and the write goes to the copy. From then on mounts show the copy, while the host's git still
//! runs the original. If the host edits the hook meanwhile, the digest differs, so mounts show the host's file again and
//! the review reports a conflict.
//!
//! [`Holding`] puts the parts together for a mount, and `HeldReview` uses them for the user's commands. Each row uses only
//! those below it:
//!
//! ```text
//! inside a mount:   mount/ sends each change of a caller's to the root or to the store
//! `rootbound held`: on_host, review, shown, obeyed, accept, append, transfer
//!
//! settler   when what is held is compared with git
//! harmless  lands what needs no review     hosts_history     lands what the user has committed
//! view      what mounts show at a path     tracked           secrets, as git's index has them
//! following forgets what a branch has      work_tree         a path's repository and its record
//! entries   which entries apply            editing           changes entries, under the store's lock
//! host      the root and its rules         store, record     the entries, and the stand-ins
//! log       the entries on disk            content, seals    a stand-in's digest, which shows if it is damaged
//! ```
//!
//! The root's guarded files change in four places only: `harmless`, `hosts_history`, `mount/directories` (which moves them
//! with an ordinary directory), and `accept`.

mod accept;
mod append;
mod content;
mod editing;
mod entries;
mod following;
mod harmless;
mod host;
mod hosts_history;
mod log;
mod mount;
mod obeyed;
pub mod on_host;
mod record;
mod review;
mod seals;
mod settler;
mod shown;
mod store;
#[cfg(test)]
mod tests;
mod tracked;
mod transfer;
mod view;
mod work_tree;

use std::sync::Arc;

use parking_lot::Mutex;
use rustix::io::Result;

pub use accept::CANNOT_READ;
pub use obeyed::ObeyedFiles;
pub use review::{HeldChange, HeldContents};
pub use store::HeldFiles;
pub use transfer::{lost_roots, move_stores};
pub use view::View;

use crate::changes::trust::TrustRecords;
use crate::contain::door::{Dir, Guard, Root, Serial};
use crate::contain::link::Scope;
use crate::git::GitPlaces;
use crate::refusals::log::RefusalLog;
use crate::rules::guard::RuleGuard;
use crate::sys::path::RelPath;
use crate::sys::storage::FileLock;
use entries::Entries;
use harmless::Harmless;
use host::Host;
use mount::Router;
use on_host::HeldReview;
use settler::Alarm;

pub struct Holding {
    pub view: Arc<View>,
    entries: Entries,
    router: Arc<Router>,
    /// Each mount has a shared lock on this, so that one can tell whether it is the only one.
    presence: Mutex<Option<FileLock>>,
    alarm: Alarm,
}

/// What holding uses outside the root.
pub struct HeldPlaces {
    pub store: HeldFiles,
    /// Where git's files may be read besides the root.
    pub git: GitPlaces,
    /// Without these, nothing counts as the host's own history.
    pub trust: Option<Arc<TrustRecords>>,
}

impl Holding {
    /// `root` is as the host has it. A review has no callers, and so no `refusal_log`.
    pub fn new(
        root: Arc<Root>,
        places: HeldPlaces,
        guard: Arc<RuleGuard>,
        scope: Scope,
        refusal_log: Option<Arc<RefusalLog>>,
        is_read_only: bool,
    ) -> Result<Self> {
        let mut git_places = places.git;
        git_places.add(scope.root.clone(), root.dir().clone());
        let serial = Serial::new(root.dir())?;
        let host = Arc::new(Host {
            root,
            guard,
            scope,
            git_places,
            trust: places.trust,
        });
        let entries = Entries {
            host: host.clone(),
            store: Arc::new(places.store),
        };
        let view = Arc::new(View::new(&entries));
        let harmless = Harmless {
            host,
            view: view.clone(),
            serial,
            is_read_only,
        };
        let router = Arc::new(Router::new(harmless, refusal_log));
        Ok(Self {
            entries,
            view,
            router,
            presence: Mutex::default(),
            alarm: Alarm::default(),
        })
    }

    /// The root as the callers of a holding mount find it.
    pub fn shown_root(&self) -> Root {
        self.entries.host.root.viewed_through(self.router.clone())
    }

    /// What the door of a holding mount must ask in place of the rules.
    pub fn door_guard(&self) -> Arc<dyn Guard> {
        self.router.clone()
    }

    pub fn store(&self) -> &HeldFiles {
        &self.entries.store
    }

    /// The directories in which it reads git's files.
    pub fn git_dirs(&self) -> impl Iterator<Item = &Dir> {
        self.entries.host.git_places.dirs()
    }

    pub fn how_to_review(&self) -> String {
        self.entries.host.guard.how_to_review()
    }

    /// Call this before a mount serves its first request.
    pub fn join(&self) -> Result<()> {
        self.entries.adopt()?;
        if let Some(work_tree) = self.entries.host.work_tree_of(&RelPath::default().with(".git")) {
            work_tree.end_adoption()?;
        }
        // The last mount may have been killed in the middle of a switch.
        self.settle_between_requests();
        self.tidy()?;
        // Only `tidy` takes it exclusively, under this lock.
        let _editing = self.entries.edit()?;
        *self.presence.lock() = Some(self.store().mark_in_use()?);
        Ok(())
    }

    /// Call this after a mount has served its last.
    pub fn leave(&self) -> Result<()> {
        self.router.catch_up(|_| true);
        self.settle_at_rest();
        self.presence.lock().take();
        self.tidy()
    }

    /// Finishes what was left undone, if no mount uses the store. Otherwise any held file may be open for writing.
    fn tidy(&self) -> Result<()> {
        let _serial = self.router.harmless.serial.lock()?;
        let writing = self.entries.edit()?.log;
        let Some(_unused) = self.store().lock_if_unused()? else {
            return Ok(());
        };
        for (path, _) in self.store().entries_beneath(&RelPath::default())? {
            // If this fails, the entry waits for the next mount.
            let _ = self.router.harmless.land_if_harmless(&path);
            if let Some(entry) = self.store().entry(&path)?
                && self.entries.is_needless(&path, &entry)
            {
                writing.put(&path, None)?;
            }
        }
        // A full disk must not keep a mount from starting.
        let _ = self.store().seal_the_rest();
        writing.sweep()
    }

    /// How many changes wait. This is cheaper than listing them, and changes nothing.
    pub fn waiting(&self) -> Result<usize> {
        let mut entries = self.store().entries_beneath(&RelPath::default())?;
        entries.retain(|(path, entry)| {
            let found = self.entries.host.find(path).ok().flatten();
            self.entries.needs_review(path, entry, found.as_ref())
        });
        Ok(entries.len())
    }
}
