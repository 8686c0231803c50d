//! Writes the plan of `held accept` or `apply` as a run, so that `undo` can take it back.

// Nothing here may write by itself: only a checked plan changes the root.
#![cfg_attr(not(test), deny(clippy::disallowed_types, clippy::disallowed_methods))]

use rustix::io::Errno;

use super::Rewind;
use super::record::{CommandRun, History, RunHeader};
use crate::changes::Item;
use crate::changes::plan::{Approved, Bookkeeping, Step, Stopped};
use crate::changes::store::state_dir;
use crate::contain::door::{Root, Serial};
use crate::sys::failure::{Failure, Outcome};
use crate::sys::path::RelPath;

/// Whether a command is recorded.
#[derive(Clone, Default)]
pub enum Undoable {
    #[default]
    No,
    Yes {
        /// What `history` calls it.
        command: String,
        /// Tells the user that it is not recorded after all.
        warn: fn(&str),
    },
}

/// The root as a command writes to it. Its run, if it has one, ends when this is dropped.
pub struct RecordedRoot<'a> {
    plan: &'a Approved<'a>,
    root: &'a Root,
    run: Option<CommandRun>,
}

impl Undoable {
    /// `guarded` are the paths, in order, at which `plan` replaces what a rule guards.
    pub fn begin<'a>(
        &self,
        plan: &'a Approved<'a>,
        root: &'a Root,
        guarded: Vec<RelPath>,
    ) -> Outcome<RecordedRoot<'a>> {
        let Self::Yes { command, warn } = self else {
            return Ok(RecordedRoot { plan, root, run: None });
        };
        let header = RunHeader {
            command: command.clone(),
            rules: plan.rule_sets(),
            holds: Some(plan.may_have_held()),
            cross_mounts: root.dir().crosses_mounts(),
            guarded,
            ..RunHeader::default()
        };
        let run = match begin_run(root, header) {
            Ok(run) => Some(run),
            Err(failure) => {
                let cause = failure.message.lines().next().unwrap_or_default();
                // `--force` destroys work of the host's, of which the history would have the only copy.
                if plan.is_forced() {
                    let failure = Failure::failed(format!("cannot keep what --force would replace: {cause}"));
                    return Err(failure.remedy("mend that, or add --no-undo to replace it for good"));
                }
                warn(&format!("warning: this cannot be undone: {cause}"));
                None
            }
        };
        Ok(RecordedRoot { plan, root, run })
    }
}

fn begin_run(root: &Root, header: RunHeader) -> Outcome<CommandRun> {
    // No mount hides the history from the callers of such a root.
    if root.path().starts_with(state_dir()?) {
        return Err(Failure::bad_input("the root lies where its history would be kept"));
    }
    CommandRun::begin(History::open_or_make(root)?, root.path(), header, true)
}

impl RecordedRoot<'_> {
    /// Writes the plan. `describe` words a failure.
    pub fn write(
        self,
        serial: Option<&Serial>,
        books: &dyn Bookkeeping,
        describe: impl FnOnce(&Stopped) -> Failure,
    ) -> Outcome {
        let root = self.run.as_ref().map_or(self.root, |run| &run.root);
        let Err(stopped) = self.plan.write(root, serial, books) else {
            // All has landed, and the run can be taken back without this mark too.
            let _ = self.run.map(CommandRun::finish);
            return Ok(());
        };
        let may_be_history = matches!(
            stopped.errno,
            Errno::NOSPC | Errno::DQUOT | Errno::NAMETOOLONG | Errno::ACCESS
        );
        Err(match self.run.is_some() && may_be_history {
            true => describe(&stopped).remedy("if what it replaces cannot be kept in the history, add --no-undo"),
            false => describe(&stopped),
        })
    }
}

impl Rewind {
    /// How many of the `steps` are to hidden files, which no listing shows. Only `held accept` changes those.
    pub fn hidden_among(&self, steps: &[Step]) -> usize {
        let is_hidden = |item: &Item| !item.is_dir() && self.policy.is_hidden(item);
        let has_hidden = |step: &&Step| step.change.old.iter().chain(&step.change.new).any(is_hidden);
        steps.iter().filter(has_hidden).count()
    }
}
