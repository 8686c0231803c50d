//! Lets the index, the refs and the other files that steer the host's git reach the root only as checked copies.
//!
//! A caller never gets to write to the host's file, or to a lock that the host's git might rename onto it. It writes to a
//! *stand-in* in memory. For example, `git add` makes `index.lock`. The root gets an empty file of that name, which
//! keeps the host's git out, and the new index goes to the stand-in. At the rename the gate reads that, checks it, writes
//! the result into the empty lock and renames it. A program that writes straight to `HEAD` is checked when it closes the file.
//!
//! ```text
//! guard      turns a write aside to a stand-in     names   makes, removes and renames such files
//! landing    writes a checked copy to the root     checks  what may land, and what callers see of the host's file
//! stand_ins  the files in memory                   content  what may land, going by the file alone:
//!   refs        no replacement ref, by any way     unfinished  no command or strategy in a stopped rebase
//!   withheld    how the host has what fails that   prospects   whether its commits bring unreviewed content
//! trusting   notes what callers bring
//! ```
//!
//! The [`Gate`] stands before the rules and before holding, with or without `--hold`. It passes on all that is not about
//! a [`GitFile`]. It keeps nothing outside the root.

mod checks;
mod content;
mod guard;
mod landing;
mod marking;
mod names;
mod prospects;
mod refs;
mod stand_ins;
#[cfg(test)]
mod tests;
mod trusting;
mod unfinished;
mod withheld;

use std::sync::Arc;

use parking_lot::Mutex;

pub use checks::Checks;
pub use content::check_as_it_is;
pub use landing::Writers;
pub use prospects::NamesOnly;
pub use refs::check_move;
pub use withheld::withheld_in;

use crate::contain::door::{Dir, Guard, Holder, Root};
use crate::refusals::log::RefusalLog;
use crate::rules::GitFile;
use crate::sys::backing::Kind;
use crate::sys::path::RelPath;
use stand_ins::StandIns;

pub struct Gate {
    checks: Checks,
    /// The rules, or holding in front of them.
    inner_guard: Arc<dyn Guard>,
    inner_holder: Option<Arc<dyn Holder>>,
    stand_ins: StandIns,
    /// Held from the first look at what is to land until it has landed. It is taken after a request's locks.
    landing: Mutex<()>,
    refusal_log: Arc<RefusalLog>,
}

impl Gate {
    /// `view` and `guard` are what the door would get without the gate.
    pub fn new(checks: Checks, view: &Root, guard: Arc<dyn Guard>, refusal_log: Arc<RefusalLog>) -> Self {
        Self {
            checks,
            inner_guard: guard,
            inner_holder: view.holder().cloned(),
            stand_ins: StandIns::default(),
            landing: Mutex::default(),
            refusal_log,
        }
    }

    pub fn checks(&self) -> &Checks {
        &self.checks
    }

    /// The directories in which it reads git's files.
    pub fn git_dirs(&self) -> impl Iterator<Item = &Dir> {
        self.checks.git_places.dirs()
    }

    /// `None` unless the gate is in charge of a file at `path`. It is not where a rule keeps all changes from the root.
    fn git_file(&self, path: &RelPath) -> Option<GitFile> {
        let guard = &self.checks.guard;
        let file = guard.git_file(path)?;
        guard.held_as(path, Kind::File).is_none().then_some(file)
    }
}
