//! `--undo`: records what each run does to a root, shows that, and takes it back.
//!
//! [`record`] works inside a mount, and explains runs, steps and checkpoints. All else here serves the user's commands
//! `history`, `changes` and `undo`, and needs no mount:
//!
//! ```text
//! the history ── span ─────▶ the steps since a checkpoint
//! the root now ─ replay ───▶ the tree of the checkpoint (`past`), by playing those steps backwards
//!                compare ──▶ a Rewind: the changes from now to then ─┬─ review, summary   list them
//!                                                                    └─ plan, restore     check and write them
//! ```
//!
//! For example, a run renames `a` to `b` and then writes to `b`. Backwards, the write gives the file under `b` the content
//! that was kept, and the rename moves that name to `a`. Compared with the root, `b` must go, and `a` must come back with the
//! kept content. If `b` is no longer as the run left it, the host has edited it, and that is a conflict.
//!
//! Only `restore` changes the root. It does so as a run of its own, so an `undo` can be undone.

mod compare;
mod git;
mod listing;
mod past;
mod plan;
pub mod record;
mod refs;
mod replay;
mod restore;
mod review;
mod span;
mod summary;
#[cfg(test)]
mod tests;
mod undoable;

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

pub use listing::{HistoryEntry, history};
pub use span::{Span, Target};
pub use summary::{Summary, summary};
pub use undoable::Undoable;

use crate::changes::plan::{Policy, Step, parked_dirs, step_at};
use crate::changes::store::{RootStores, state_dir};
use crate::changes::undo::record::SkipList;
use crate::changes::{Change, Item};
use crate::contain::door::Root;
use crate::rules::guard::RootSurvey;
use crate::sys::failure::Outcome;
use crate::sys::path::{RelPath, Selection};

/// How a root differs from what it was at a checkpoint.
pub struct Rewind {
    pub span: Span,
    /// The selected changes that would take the root back, sorted by path: `old` is what it has now, and `new` what it is
    /// to get. [`Self::check`] takes them away.
    steps: Vec<Step>,
    /// What could not be compared.
    pub unreadable: Vec<(RelPath, rustix::io::Errno)>,
    selection: Selection,
    pub root: Root,
    skip: SkipList,
    /// The rules of each run in the span.
    policy: Rc<Policy>,
}

impl Rewind {
    pub fn new(root: &Path, span: Span, selection: Selection) -> Outcome<Self> {
        let root = Root::open(root, span.runs.iter().any(|run| run.header.cross_mounts))?;
        let survey = RootSurvey::open(&root, state_dir().ok().as_deref())?;
        Self::with_survey(root, survey, span, selection)
    }

    fn with_survey(root: Root, survey: Arc<RootSurvey>, span: Span, selection: Selection) -> Outcome<Self> {
        let skip = [&span.runs[0].header.skip[..], &[parked_dirs()]].concat();
        let mut rewind = Self {
            policy: Rc::new(plan::policy(&root, survey, &span)?),
            skip: SkipList::new(&skip).map_err(|why| span.damaged(&why))?,
            steps: Vec::new(),
            unreadable: Vec::new(),
            selection,
            root,
            span,
        };
        let mut past = replay::replay(&rewind.root, &rewind.span, &rewind.skip)?;
        rewind.steps = compare::compare(&rewind, &mut past);
        rewind.spare_git_objects(&past);
        rewind.steps = rewind.selection.changes(std::mem::take(&mut rewind.steps));
        rewind.unreadable = past.unreadable;
        rewind.unreadable.retain(|(path, _)| rewind.selection.touches(path));
        Ok(rewind)
    }

    fn changes(&self) -> impl Iterator<Item = &Change> {
        self.steps.iter().map(|step| &step.change)
    }

    fn step_at(&self, path: &RelPath) -> Option<&Step> {
        step_at(&self.steps, path)
    }

    fn change_at(&self, path: &RelPath) -> Option<&Change> {
        Some(&self.step_at(path)?.change)
    }

    fn is_skipped(&self, item: &Item) -> bool {
        self.skip.has(&item.at, item.stat.kind())
    }
}

/// The nearest of `dir` and the directories above it that has been mounted with `--undo`.
pub fn recorded_root_around(dir: &Path) -> Option<PathBuf> {
    RootStores::root_around(dir, RootStores::undo)
}
