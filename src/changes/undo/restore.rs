//! Writes the plan of an `undo` as a run of its own.
//!
//! So what it replaces is kept, and a second `undo` takes the first back. And after a kill, the same checkpoint is simply
//! played back to again, with the steps of the interrupted run among the rest.

// Nothing here may write by itself: only a checked plan changes the root.
#![cfg_attr(not(test), deny(clippy::disallowed_types, clippy::disallowed_methods))]

use rustix::io::{Errno, Result};

use super::Rewind;
use crate::changes::plan::{Approved, Bookkeeping, Stopped};
use crate::changes::undo::record::{CommandRun, RunHeader, UndoRequest};
use crate::contain::door::Serial;
use crate::rules::PRIVATE_PREFIX;
use crate::sys::failure::{Context, Failure, Outcome};
use crate::sys::path::{Escaped, Name, RelPath};

impl Rewind {
    /// Calls `progress` after each change. The process must have one thread.
    pub fn restore(&self, plan: &Approved<'_>, request: UndoRequest, progress: &dyn Fn()) -> Outcome {
        let keeps_content = !request.is_final;
        let cross_mounts = self.span.runs.iter().any(|run| run.header.cross_mounts);
        let header = RunHeader {
            command: format!(
                "undo --{} {}",
                if request.is_alone { "run" } else { "since" },
                request.since
            ),
            skip: self.span.runs[0].header.skip.clone(),
            rules: self.span.rule_sets(),
            holds: Some(self.span.may_have_held()),
            undoes: Some(request),
            is_forced: plan.is_forced(),
            guarded: plan.replaced_at_guarded_places().into(),
            cross_mounts,
            ..RunHeader::default()
        };
        let run = CommandRun::begin(self.span.store.clone(), self.root.path(), header, keeps_content)?;
        let books = Books {
            temporary: format!("{PRIVATE_PREFIX}undo-{}", run.number),
            progress,
        };
        let serial = Serial::new(run.root.dir()).or_failed("cannot open the root")?;
        match plan.write(&run.root, Some(&serial), &books) {
            Ok(()) => run.finish(),
            Err(stopped) => Err(self.failure(&stopped)),
        }
    }

    fn failure(&self, stopped: &Stopped) -> Failure {
        let path = &stopped.path;
        let failure = Failure::failed(format!("cannot put back {path}: {}", stopped.cause()))
            .remedy("nothing is lost, and another undo goes on from here");
        match stopped.errno {
            Errno::NOSPC | Errno::DQUOT | Errno::NAMETOOLONG | Errno::ACCESS => {
                let store = Escaped::path(self.span.store.path());
                failure.remedy(format_args!(
                    "if what it replaces cannot be kept in {store}, add --no-redo"
                ))
            }
            _ => failure,
        }
    }
}

/// The run's own log tells the next `undo` how far this one got, so there is nothing else to note.
struct Books<'a> {
    temporary: String,
    progress: &'a dyn Fn(),
}

impl Bookkeeping for Books<'_> {
    fn with_temporary_name(&self, _: &RelPath, work: &mut dyn FnMut(Name<'_>) -> Result<()>) -> Result<()> {
        work(Name::new(self.temporary.as_bytes())?)
    }

    fn landed(&self, _: &RelPath) -> Result<()> {
        (self.progress)();
        Ok(())
    }
}
