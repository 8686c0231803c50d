//! Makes a plan of an overlay's changes, and tidies the overlay once that has been written.
//!
//! The upper layer keeps everything until the root has it on disk, and what has landed no longer differs. So a run
//! that is killed needs no recovery: the next one finds fewer changes.

// Nothing here may write by itself: only a checked plan changes the root.
#![cfg_attr(not(test), deny(clippy::disallowed_types, clippy::disallowed_methods))]

use std::rc::Rc;

use rustix::io::{Errno, Result};

use super::Overlay;
use super::changes::Scan;
use super::draft::Draft;
use super::ledger::Recorder;
use super::leftovers::{clone_flag, temporary_name};
use super::space::OverlayWrite;
use crate::changes::Change;
use crate::changes::plan::{Author, Bookkeeping, Obstacle, Plan, Step, Stopped, Verdict};
use crate::changes::undo::Undoable;
use crate::contain::door::Serial;
use crate::rules::RootConfig;
use crate::sys::failure::{Context, Failure, Outcome};
use crate::sys::path::{Name, NameBuf, RelPath, Selection, Subtrees};

/// What `apply` does about conflicts, and whether it is recorded.
#[derive(Default)]
pub struct ApplyChoices {
    pub force: bool,
    pub merge: bool,
    /// The full name of the ref for `--branch`.
    pub branch: Option<RelPath>,
    pub undoable: Undoable,
}

/// The verdict on the selected changes, with what `apply` needs besides.
pub struct Proposal {
    pub verdict: Verdict,
    /// For the user, once all has landed.
    pub notes: Vec<String>,
    /// The git directories that both sides have.
    pub git_dirs: Vec<RelPath>,
    /// Where the root is to show through afterwards.
    settled: Vec<RelPath>,
    scan: Scan,
}

impl Overlay {
    /// Checks everything, and writes nothing. `config` has the rules of the command line.
    pub fn propose(&self, selection: &Selection, config: &RootConfig, choices: &ApplyChoices) -> Outcome<Proposal> {
        let policy = Rc::new(self.policy(config)?);
        let mut scan = self.scan();
        let mut draft = Draft::new(std::mem::take(&mut scan.changes));
        let git_dirs = self.reconcile(&mut draft, &scan, selection, choices);
        if choices.merge {
            self.merge(&mut draft, selection);
        }
        let mut changes = Vec::from_iter(draft.changes.into_values());
        if !selection.paths().is_empty() {
            changes = Selection::new([selection.paths(), &draft.required].concat()).changes(changes);
        }
        let mut plan = Plan::new(policy, changes.into_iter().map(|change| self.step(change)).collect());
        plan.refusals = draft.refusals;
        plan.unreadable = Vec::from_iter(scan.unreadable.extract_if(.., |(path, _)| selection.touches(path)));
        plan.unchanged = std::mem::take(&mut scan.same);
        let busy = self.ledger.0.iter().filter(|(_, base)| base.busy);
        plan.half_made = busy.map(|(path, _)| path.clone()).collect();
        plan.git_dirs = git_dirs.clone();
        plan.allow_clones(clone_flag(&self.upper), selection);
        let mut verdict = plan.check()?;
        for (path, conflict) in draft.conflicts {
            verdict.add(Obstacle::Conflict(path, conflict.to_string()));
        }
        Ok(Proposal {
            verdict,
            notes: draft.notes,
            git_dirs,
            settled: draft.settled,
            scan,
        })
    }

    fn step(&self, change: Change) -> Step {
        let base = self.ledger.base(&change.path).version;
        let began_with_link = base.is_some_and(|version| version.file_type().is_symlink());
        Step {
            author: Author::Caller { began_with_link },
            source: change.new.as_ref().and_then(|new| self.source(new).ok()),
            change,
        }
    }

    /// The same as [`Self::scan`], with only the conflicts that `apply` would report.
    pub fn scan_for_review(&self) -> Scan {
        let mut scan = self.scan();
        let mut draft = Draft::new(scan.changes.clone());
        self.reconcile(&mut draft, &scan, &Selection::default(), &ApplyChoices::default());
        for change in &mut scan.changes {
            change.conflict = draft.changes.get(&change.path).and_then(|landing| landing.conflict);
        }
        scan
    }

    /// Lands what was proposed with the same arguments, and calls `progress` after each change.
    pub fn apply(
        &mut self,
        mut proposal: Proposal,
        selection: &Selection,
        config: &RootConfig,
        choices: &ApplyChoices,
        progress: &dyn Fn(),
    ) -> Outcome {
        // A renamed directory shows files that still lie at their old place in the root, and landing it would pull them
        // from under the overlay. So they are copied into the upper layer first, and everything is checked again.
        if proposal.scan.has_renamed(selection) {
            self.detach(&proposal.scan, &self.policy(config)?, &Subtrees::default())?;
            self.ledger = self.store.ledger()?;
            proposal = self.propose(selection, config, choices)?;
        }
        let (Ok(plan), false) = (
            proposal.verdict.approve(choices.force),
            proposal.scan.has_renamed(selection),
        ) else {
            return Err(Failure::failed("the root or the overlay changed during the checks").remedy("run it again"));
        };
        // What the host adds to a directory that has landed must not count as deleted by the overlay.
        let diverted = self.make_ordinary(&proposal.scan)?;
        let books = Books {
            recorder: self.store.record(&self.ledger)?,
            temporary: temporary_name(&self.upper),
            progress,
        };
        let serial = Serial::new(self.root.dir()).or_failed("cannot open the root")?;
        let root = choices.undoable.begin(&plan, &self.root, Vec::new())?;
        root.write(Some(&serial), &books, failure)?;
        // The root has it all on disk now, so the overlay may drop its copies.
        for path in &proposal.settled {
            // The root's version cannot show through a directory that had to stay opaque.
            if diverted.tops_above(path).all(|top| top == path) {
                self.uncover(path)
                    .or_unwritten(format_args!("cannot tidy {path} in the overlay"))?;
            }
        }
        self.tidy()
    }
}

fn failure(stopped: &Stopped) -> Failure {
    let full = match stopped.errno {
        errno if stopped.path.is_root() => return Failure::failed(format!("cannot flush the root to disk: {errno}")),
        Errno::NOSPC | Errno::DQUOT => "the root's disk is full: ",
        _ => "",
    };
    let path = &stopped.path;
    Failure::failed(format!("cannot apply {path}: {full}{}", stopped.cause()))
        .remedy("nothing is lost: the overlay still holds every change, and another apply goes on from here")
}

struct Books<'a> {
    recorder: Recorder,
    temporary: NameBuf,
    progress: &'a dyn Fn(),
}

impl Bookkeeping for Books<'_> {
    fn with_temporary_name(&self, _: &RelPath, work: &mut dyn FnMut(Name<'_>) -> Result<()>) -> Result<()> {
        work(self.temporary.as_name())
    }

    /// Without this record, a kill would leave a conflict at the path. That is better than not landing at all.
    fn before_directory(&self, path: &RelPath) -> Result<()> {
        match self.recorder.busy(path) {
            Err(Errno::NOSPC | Errno::DQUOT) => Ok(()),
            noted => noted,
        }
    }

    fn landed(&self, _: &RelPath) -> Result<()> {
        (self.progress)();
        Ok(())
    }
}

#[cfg(test)]
mod tests;
