//! The one way by which `apply`, `held accept` and `undo` change a root.
//!
//! A command lists its changes in a [`Plan`], each with its [`Author`]. [`Plan::check`] judges the tree that they would
//! leave, and gives a [`Verdict`]. If nothing in that stands in the way, it yields the plan as [`Approved`], and only
//! that can be written. Nothing else can make one, and the functions that write are private to this folder.
//!
//! The commands differ only in their authors, and in what they must note in their own stores ([`Bookkeeping`]):
//!
//! | | [`Author::Caller`] | [`Author::Reviewed`] | [`Author::Restored`] |
//! | --- | --- | --- | --- |
//! | at a path under a rule | refused | only the user's own rules refuse | only if it was as guarded before |
//! | a link that leads out | only the host's, moved | refused | only if it led there before |
//! | a setuid or setgid file | refused | refused | loses the bit |
//! | makes the host obey a file | cannot, by the rules | only a file that was shown | refused |
//!
//! `check` reads the root and the stores, and may make the guard remember more. `write` changes the root, and nothing else.

mod check;
mod clones;
mod patch;
mod policy;
mod source;
mod step;
#[cfg(test)]
pub(super) mod tests;
mod write;

use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use rustix::io::Errno;

pub use check::{Approved, Blocked, Obstacle, Verdict};
pub use patch::{Patch, Piece, Tail};
pub use policy::Policy;
pub use source::{Proof, Source, planned_file};
pub use step::{Author, KeptBy, Origin, Review, Step};
pub use write::{
    BATCH_FILE_BYTES, BATCH_FILES, BatchLog, Bookkeeping, Rename, Replaced, Replacement, Stopped, parked_dirs,
    remove_leftover,
};

use crate::changes::Item;
use crate::sys::backing::Stat;
use crate::sys::path::RelPath;
use clones::Clones;

/// Changes to one root, which nothing has checked yet.
pub struct Plan {
    policy: Rc<Policy>,
    /// Sorted by path.
    steps: Vec<Step>,
    clones: Option<Clones>,
    /// What the command itself has found that must not land, and why.
    pub refusals: Vec<(RelPath, String)>,
    /// The paths that could not be compared, so that a change there may be missing.
    pub unreadable: Vec<(RelPath, Errno)>,
    /// What needs no change because the root has it already, perhaps from an interrupted run. Each comes with the root's
    /// metadata, unless it is a deletion.
    pub unchanged: Vec<(Item, Option<Stat>)>,
    /// The directories that an interrupted run says it was making. A caller could have forged that.
    pub half_made: HashSet<RelPath>,
    /// The git directories that must stay usable while their files land.
    pub git_dirs: Vec<RelPath>,
    /// The files of the root that a review has shown as they are now. An error says why it could not show the content.
    pub shown: HashMap<RelPath, Result<(), String>>,
}

impl Plan {
    pub fn new(policy: Rc<Policy>, mut steps: Vec<Step>) -> Self {
        steps.sort_unstable_by(|a, b| a.change.path.cmp(&b.change.path));
        Self {
            policy,
            steps,
            clones: None,
            refusals: Vec::new(),
            unreadable: Vec::new(),
            unchanged: Vec::new(),
            half_made: HashSet::default(),
            git_dirs: Vec::new(),
            shown: HashMap::default(),
        }
    }

    fn step_at(&self, path: &RelPath) -> Option<&Step> {
        step_at(&self.steps, path)
    }
}

/// `steps` are sorted by path.
pub fn step_at<'a>(steps: &'a [Step], path: &RelPath) -> Option<&'a Step> {
    let found = steps.binary_search_by(|step| step.change.path.cmp(path));
    Some(&steps[found.ok()?])
}
