//! Writes the plan of an `undo` as a run of its own.
//!
//! So what it replaces is kept, and a second `undo` takes the first back. And after a kill, the same checkpoint is simply
//! played back to again, with the steps of the interrupted run among the rest.

// Nothing here may write by itself: only a checked plan changes the root.
#![cfg_attr(not(test), deny(clippy::disallowed_types, clippy::disallowed_methods))]

use rustix::io::{Errno, Result};

use super::Rewind;
use crate::changes::plan::{Approved, BatchLog, Bookkeeping, Stopped};
use crate::changes::undo::record::{CommandRun, RunHeader, UndoRequest};
use crate::contain::door::Serial;
use crate::rules::PRIVATE_PREFIX;
use crate::sys::failure::{Context, Failure, Outcome};
use crate::sys::path::{Escaped, Name, RelPath, absolute_spelling};

impl Rewind {
    /// Calls `progress` after each change. `of_repository` is the plan of [`Self::repository`]. The process must have one
    /// thread.
    pub fn restore(
        &self,
        plan: &Approved<'_>,
        of_repository: Option<&Approved<'_>>,
        request: UndoRequest,
        progress: &dyn Fn(),
    ) -> Outcome {
        let Some((repository, its_plan)) = self.repository.as_ref().zip(of_repository) else {
            return self.write(self.begin(plan, request, None)?, plan, progress);
        };
        let _only_one = repository.span.store.lock_for_undo()?;
        let pair = Some(crate::sys::random_hex::<8>().or_failed("cannot name the run")?);
        let its_request = UndoRequest {
            since: repository.span.id.clone(),
            continues: None,
            ..request.clone()
        };
        // The worktree's run begins first and ends last. So after a kill at any point, it is the one that is unfinished.
        let run = self.begin(plan, request, pair.clone())?;
        repository.write(repository.begin(its_plan, its_request, pair)?, its_plan, &|| {})?;
        self.write(run, plan, progress)
    }

    fn begin(&self, plan: &Approved<'_>, request: UndoRequest, pair: Option<String>) -> Outcome<CommandRun> {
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
            repository: self
                .repository
                .as_ref()
                .and_then(|it| absolute_spelling(it.root.path())),
            pair,
            cross_mounts,
            ..RunHeader::default()
        };
        CommandRun::begin(self.span.store.clone(), self.root.path(), header, keeps_content)
    }

    fn write(&self, run: CommandRun, plan: &Approved<'_>, progress: &dyn Fn()) -> Outcome {
        let books = Books {
            temporary: format!("{PRIVATE_PREFIX}undo-{}", run.number),
            batch_log: run.batch_log(),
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
    batch_log: &'a dyn BatchLog,
    progress: &'a dyn Fn(),
}

impl Bookkeeping for Books<'_> {
    fn with_temporary_name(&self, _: &RelPath, work: &mut dyn FnMut(Name<'_>) -> Result<()>) -> Result<()> {
        work(Name::new(self.temporary.as_bytes())?)
    }

    fn batch_log(&self) -> Option<&dyn BatchLog> {
        Some(self.batch_log)
    }

    fn landed(&self, _: &RelPath) -> Result<()> {
        (self.progress)();
        Ok(())
    }
}
