//! `--undo`: records what each run does to a root, shows that, and takes it back.
//!
//! [`record`] works inside a mount, and explains runs, steps and checkpoints. All else here serves the user's commands
//! `history`, `changes` and `undo`, and needs no mount:
//!
//! ```text
//! the history ── span ─────▶ the steps of a run, or of all since a checkpoint
//! the root now ─ replay ───▶ the tree of the checkpoint (`past`), and the host's `edits`, by playing the steps backwards
//!                pairs ────▶ what each path had then, and has now
//!                returning ▶ what each file comes back as: its old content, with the host's edits merged in (`merging`)
//!                compare ──▶ a Rewind: the changes from now to then ─┬─ review, summary   list them
//!                                                                    └─ plan, restore     check and write them
//! ```
//!
//! For example, a run renames `a` to `b` and then writes to `b`. Backwards, the write gives the file under `b` the content
//! that was kept, and the rename moves that name to `a`. Compared with the root, `b` must go, and `a` must come back with the
//! kept content. If `b` no longer holds what the run left in it, the host has edited it, and `a` gets that edit too.
//!
//! Only `restore` changes the root. It does so as a run of its own, so an `undo` can be undone.

mod compare;
mod edits;
mod git;
mod linked;
mod listing;
mod merging;
mod pairs;
mod past;
mod plan;
mod ranges;
mod reading;
pub mod record;
mod replay;
mod restore;
mod returning;
mod review;
mod skipped;
mod span;
mod summary;
#[cfg(test)]
mod tests;
mod touched;
mod undoable;

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;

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
use reading::RootReader;

/// How a root differs from what it was at a checkpoint.
pub struct Rewind {
    pub span: Span,
    /// The selected changes that would take the root back, sorted by path: `old` is what it has now, and `new` what it is
    /// to get. [`Self::check`] takes them away.
    steps: Vec<Step>,
    /// What could not be compared.
    pub unreadable: Vec<(RelPath, rustix::io::Errno)>,
    /// The files that get a version of the host's back, in which the run's lines may be left.
    pub overlaps: Vec<RelPath>,
    /// For a conflict: the file as the run had left it.
    as_left: HashMap<RelPath, Item>,
    pub git: git::GitOutcome,
    /// The other half, if the root is a linked worktree.
    pub repository: Option<Box<Self>>,
    selection: Selection,
    pub root: Root,
    skip: SkipList,
    made_under_skipped: OnceCell<Vec<skipped::MadeByRun>>,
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
        let mut skip = SkipList::new(&skip).map_err(|why| span.damaged(&why))?;
        skip.exceptions = span.tracked_paths();
        let mut rewind = Self {
            policy: Rc::new(plan::policy(&root, survey, &span)?),
            skip,
            made_under_skipped: OnceCell::new(),
            steps: Vec::new(),
            unreadable: Vec::new(),
            git: Default::default(),
            repository: None,
            overlaps: Vec::new(),
            as_left: HashMap::default(),
            selection,
            root,
            span,
        };
        let root = RootReader::new(&rewind.root, &rewind.span.store);
        let (past, git_log) = replay::replay(&rewind, &root)?;
        let pairs = pairs::pairs(past, &rewind.skip);
        let compared = compare::compare(&rewind, &root, pairs);
        (rewind.steps, rewind.as_left, rewind.overlaps) = (compared.steps, compared.as_left, compared.overlaps);
        rewind.take_back_git(git_log);
        rewind.add_repository()?;
        rewind.steps = rewind.selection.changes(std::mem::take(&mut rewind.steps));
        rewind.overlaps.retain(|path| rewind.selection.has(path));
        rewind.unreadable = root.unreadable.take();
        rewind.unreadable.sort_by(|a, b| a.0.cmp(&b.0));
        rewind.unreadable.dedup();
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
