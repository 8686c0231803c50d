//! The one place that sees each change to a checked file of a git directory, before the host's git can.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Gate;
use crate::changes::hold::Holding;
use crate::changes::trust::TrustRecords;
use crate::contain::door::{Object, Root};
use crate::git::GitPlaces;
use crate::refusals::Result;
use crate::rules::GitFile;
use crate::rules::guard::RuleGuard;
use crate::sys::path::RelPath;

/// These run under a request's locks, so they must take neither the serial lock nor a turn.
pub struct Checks {
    /// As the host has it.
    pub root: Arc<Root>,
    pub guard: Arc<RuleGuard>,
    /// Where git's files may be read.
    pub git_places: GitPlaces,
    /// `None` if the user has no place for records.
    pub trust: Option<Arc<TrustRecords>>,
    pub holding: Option<Arc<Holding>>,
    /// For each common directory, the paths that had the bit when its marks were last looked at.
    pub files_with_bit: Mutex<BTreeMap<RelPath, Vec<RelPath>>>,
}

pub struct GitChange<'a> {
    pub file: &'a GitFile,
    /// The whole new content, or `None` for a removal.
    pub new: Option<&'a [u8]>,
    /// Whether a caller of this mount has `index.lock` in that git directory, so that no other git changes the index.
    pub has_index_lock: bool,
    pub gate: &'a Gate,
}

/// A landing can fail after it was checked, also on purpose. The marks that were made for it must not outlast that.
impl Drop for GitChange<'_> {
    fn drop(&mut self) {
        self.gate.checks.mark_after(self);
    }
}

pub enum Lands {
    AsItIs,
    /// The host gets this content, also in place of a removal.
    Instead(Vec<u8>),
}

impl Checks {
    /// Says what the host gets for `change`, or refuses it. A mount asks about one change at a time.
    pub(super) fn before(&self, change: &GitChange<'_>) -> Result<Lands> {
        self.examine_commits(change.file)?;
        self.note_new_branches(change);
        self.mark_before(change)
    }

    /// Callers may choose the remote of a branch of their own.
    fn note_new_branches(&self, change: &GitChange<'_>) {
        let GitFile { git_dir, name, .. } = change.file;
        if name.bytes() == b"reftable/tables.list"
            && let Ok(dir) = self.root.dir().descend(git_dir)
            && let Ok(moves) = crate::git::Repository::at(dir).moves_if(name, change.new)
        {
            self.guard.configs.note_moves(git_dir, moves);
        }
    }

    /// The host has got what [`Self::before`] said.
    pub(super) fn landed(&self, change: &GitChange<'_>) {
        self.settle_held(change.file);
    }

    /// What callers see in place of the `host`'s version of `file`, if that is something else. It is asked once for each
    /// version of an index. Empty content means that they find no file.
    pub(super) fn shown(&self, file: &GitFile, host: &Object) -> rustix::io::Result<Option<Vec<u8>>> {
        Ok(self.without_marks(file, host))
    }

    /// A rename has brought a whole git directory to `git_dir`.
    pub(super) fn moved(&self, git_dir: &RelPath) {
        self.refresh_marks(git_dir);
    }
}
