//! `changes` and `undo`: what the runs since a checkpoint have done to a root, and taking that back.
//!
//! `span` picks the steps, and `replay` plays them backwards over the root as it is now. That gives the tree of the
//! checkpoint, which `compare` turns into changes. `restore` writes those, as a run of its own.

mod checks;
mod compare;
mod crossings;
mod git;
mod past;
mod places;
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
use std::sync::Arc;

use foldhash::HashMap;

pub use span::{HistoryEntry, Span, history};
pub use summary::summary;

use crate::changes::diff::{Item, PathChange};
use crate::changes::store::{RootStores, state_dir};
use crate::changes::undo::record::SkipList;
use crate::contain::door::Root;
use crate::rules::guard::RootSurvey;
use crate::rules::{RootKind, RuleSet, Rules, Site};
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
    /// What a run has destroyed and is not brought back, and why.
    pub left_out: Vec<(RelPath, String)>,
    /// One for each change that has a `new` side.
    origins: HashMap<RelPath, Provenance>,
    selection: Selection,
    root: Root,
    skip: SkipList,
    /// Those of each run in the span.
    rules: Vec<RunRules>,
    survey: Arc<RootSurvey>,
    /// Whether owners can be seen and set.
    privileged: bool,
}

/// One set of rules. What it guards depends on where the root's configs and links point.
struct RunRules {
    set: RuleSet,
    /// As if they pointed nowhere. This much has been guarded at all times.
    by_name: Rules,
    now: Rules,
    /// Once the changes are taken back. Only an `undo` looks that far, and to others it is the same as `now`.
    after: Rules,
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
        let damaged = |why: String| span.damaged(&why);
        let mut rewind = Self {
            rules: Vec::new(),
            survey,
            skip: SkipList::new(&[&span.runs[0].header.skip[..], &[restore::parked_dirs()]].concat())
                .map_err(damaged)?,
            privileged: is_privileged(),
            changes: Vec::new(),
            unreadable: Vec::new(),
            left_out: Vec::new(),
            origins: HashMap::default(),
            selection,
            root,
            span,
        };
        let mut past = replay::replay(&rewind.root, &rewind.span, &rewind.skip);
        rewind.compare(&mut past);
        rewind.spare_git_objects(&past);
        rewind.changes = rewind.selection.changes(std::mem::take(&mut rewind.changes));
        rewind.rules = rewind.compile_rules(&rewind.survey)?;
        rewind.unreadable.extend(past.unreadable);
        rewind.unreadable.retain(|(path, _)| rewind.selection.touches(path));
        Ok(rewind)
    }

    /// Moves to `left_out` what must not come back. An `undo` calls this before it checks anything.
    pub fn leave_out_untrusted(&mut self) -> Outcome {
        // What is left out stays as it is now, and may point at other places than what would have come back.
        loop {
            self.rules = self.compile_rules(&self.survey_after())?;
            if !self.leave_out_crossings() {
                break;
            }
        }
        self.leave_out_access();
        Ok(())
    }

    fn compile_rules(&self, after: &Arc<RootSurvey>) -> Outcome<Vec<RunRules>> {
        let kind = RootKind::of(&self.root)?;
        let compile = |set: RuleSet| {
            Ok(RunRules {
                by_name: kind.rules(set.clone(), Site::default())?,
                now: kind.rules(set.clone(), self.survey.site())?,
                after: kind.rules(set.clone(), after.site())?,
                set,
            })
        };
        let rules: Result<_, String> = self.span.rule_sets().into_iter().map(compile).collect();
        rules.map_err(|why| self.span.damaged(&why))
    }

    pub fn root(&self) -> &Root {
        &self.root
    }
}

/// The nearest of `dir` and the directories above it that has been mounted with `--undo`.
pub fn recorded_root_around(dir: &Path) -> Option<PathBuf> {
    RootStores::root_around(dir, RootStores::undo)
}
