//! `changes` and `undo`: what the runs since a checkpoint have done to a root, and taking that back.
//!
//! `span` picks the steps, and `replay` plays them backwards over the root as it is now. That gives the tree of the
//! checkpoint, which `compare` turns into changes. `plan` has those checked, and `restore` writes them, as a run of its own.

mod compare;
mod git;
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

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;

pub use span::{HistoryEntry, Span, history};
pub use summary::summary;

use crate::changes::diff::{Item, PathChange};
use crate::changes::plan::{Policy, parked_dirs};
use crate::changes::store::{RootStores, state_dir};
use crate::changes::undo::record::SkipList;
use crate::contain::door::Root;
use crate::rules::guard::RootSurvey;
use crate::sys::failure::Outcome;
use crate::sys::path::{RelPath, Selection};
use crate::sys::privilege::is_privileged;

/// How a root differs from what it was at a checkpoint.
pub struct Rewind {
    pub span: Span,
    /// The selected changes that would take the root back: `old` is what it has now, and `new` what it had then.
    pub changes: Vec<PathChange>,
    /// What could not be compared.
    pub unreadable: Vec<(RelPath, rustix::io::Errno)>,
    /// One for each change.
    origins: HashMap<RelPath, Provenance>,
    selection: Selection,
    root: Root,
    skip: SkipList,
    /// The rules of each run in the span.
    policy: Rc<Policy>,
    /// Whether owners can be seen and set.
    privileged: bool,
}

/// Where what a path had at the checkpoint can be got.
#[derive(Clone, Default)]
struct Provenance {
    /// The path to which renames have taken this name, if it still exists.
    now_at: Option<RelPath>,
    /// A name under which the root still has the very object, with the same content.
    survivor: Option<Item>,
    /// The run and the file in which the content was kept.
    kept: Option<(u64, u64)>,
    /// The path that it had then, if that is known.
    kept_from: Option<RelPath>,
    /// The run that kept it, or its attributes.
    kept_by: Option<u64>,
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
            privileged: is_privileged(),
            changes: Vec::new(),
            unreadable: Vec::new(),
            origins: HashMap::default(),
            selection,
            root,
            span,
        };
        let mut past = replay::replay(&rewind.root, &rewind.span, &rewind.skip);
        rewind.compare(&mut past);
        rewind.spare_git_objects(&past);
        rewind.changes = rewind.selection.changes(std::mem::take(&mut rewind.changes));
        rewind.unreadable = past.unreadable;
        rewind.unreadable.retain(|(path, _)| rewind.selection.touches(path));
        Ok(rewind)
    }

    pub fn root(&self) -> &Root {
        &self.root
    }
}

/// The nearest of `dir` and the directories above it that has been mounted with `--undo`.
pub fn recorded_root_around(dir: &Path) -> Option<PathBuf> {
    RootStores::root_around(dir, RootStores::undo)
}
