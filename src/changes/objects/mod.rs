//! Keeps the objects of every repository in the root what their names say. Git does not hash what it checks out, so a
//! forged object would have the host's `reset --hard` write anything, at any path.
//!
//! A file gets the name of an object, a pack or a pack's index only once it has been checked, and nobody can write to it
//! from then on. Git fills a temporary file, the *draft*, and renames that. Other programs, such as `cp`, write straight
//! to the name: their file is *withheld* from the root until it is whole. Git's caches, such as a commit-graph, are
//! withheld for good.
//!
//! ```text
//! guard      what may be written, linked and moved     names      making, removing and renaming such files
//! arrival    checks a file, and gives it its name      withheld   the files that only the mount shows
//! ```
//!
//! The [`ObjectGate`] stands before the [`Gate`], and passes on all that is not about an [`ObjectFile`].

mod arrival;
mod guard;
mod names;
mod withheld;

use std::num::NonZeroUsize;
use std::sync::Arc;

use lru::LruCache;
use parking_lot::Mutex;

use crate::changes::gate::Gate;
use crate::changes::trees;
use crate::contain::door::{Object, Root};
use crate::refusals::log::RefusalLog;
use crate::refusals::{Error, Reason, Result};
use crate::rules::ObjectFile;
use crate::rules::guard::RuleGuard;
use crate::sys::backing::{Identity, Kind, Stat};
use crate::sys::path::RelPath;
use arrival::Examined;
use withheld::AllWithheld;
pub use withheld::Moment;

/// Any older draft counts as the host's.
const MAX_DRAFTS: NonZeroUsize = NonZeroUsize::new(4096).unwrap();

pub struct ObjectGate {
    /// As the host has it.
    root: Arc<Root>,
    rules: Arc<RuleGuard>,
    pub gate: Arc<Gate>,
    /// The drafts that this mount's callers have made. No other mount lets those be written or linked.
    own_drafts: Mutex<LruCache<Identity, ()>>,
    /// What has been checked for a rename that has yet to get its locks.
    examined: Mutex<Vec<Arc<Examined>>>,
    withheld: AllWithheld,
    refusal_log: Arc<RefusalLog>,
}

impl ObjectGate {
    pub fn new(root: Arc<Root>, rules: Arc<RuleGuard>, gate: Arc<Gate>, refusal_log: Arc<RefusalLog>) -> Self {
        Self {
            root,
            rules,
            gate,
            own_drafts: Mutex::new(LruCache::sparse(MAX_DRAFTS)),
            examined: Mutex::default(),
            withheld: AllWithheld::default(),
            refusal_log,
        }
    }

    /// Every file passes here before the host's git can read it as `file`. `content` is true, and may not be open.
    fn arriving(&self, file: &ObjectFile, content: &Object) -> Result<()> {
        self.gate.checks().note_objects(file, content)
    }

    /// `None` also where holding keeps all changes from the root.
    fn object_file(&self, path: &RelPath) -> Option<ObjectFile> {
        let file = self.rules.rules().object_file_at(path)?;
        self.rules.held_as(path, Kind::File).is_none().then_some(file)
    }

    fn on_host(&self, path: &RelPath) -> rustix::io::Result<Option<(Object, Stat)>> {
        trees::unless_missing(trees::inspect(self.root.dir(), path))
    }

    fn open_on_host(&self, path: &RelPath) -> Option<Object> {
        let (file, stat) = self.on_host(path).ok()??;
        file.open(&stat).ok()
    }

    fn is_own_draft(&self, file: &Stat) -> bool {
        self.own_drafts.lock().get(&file.identity).is_some()
    }
}

fn refuse(path: &RelPath, why: &'static str) -> Error {
    Reason::GitFile(why.into()).at(path.clone()).into()
}
