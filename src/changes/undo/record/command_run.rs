//! Records what `undo`, `held accept` or `apply` writes as a run of its own, so that it can be taken back.

use std::path::Path;

use super::{History, RunHeader, RunWriter, UndoKeeper};
use crate::changes::plan::BatchLog;
use crate::contain::door::Root;
use crate::sys::failure::{Context, Outcome};

/// The run ends when this is dropped.
pub struct CommandRun {
    /// The root once more. Each change that is made through this is recorded.
    pub root: Root,
    pub number: u64,
    keeper: &'static UndoKeeper,
}

impl CommandRun {
    /// Unless it `keeps_content`, the run cannot be taken back.
    pub fn begin(history: History, root: &Path, header: RunHeader, keeps_content: bool) -> Outcome<Self> {
        let cross_mounts = header.cross_mounts;
        let root = Root::open(root, cross_mounts)?;
        let run = RunWriter::begin_for_command(history, header)?;
        let number = run.number;
        // It skips nothing, since the user expects all of it back.
        let keeper = UndoKeeper::attach(&root, cross_mounts, run, &[], keeps_content)?;
        Ok(Self { root, number, keeper })
    }

    pub fn batch_log(&self) -> &'static dyn BatchLog {
        self.keeper
    }

    /// Notes that the command has done all that it was asked.
    pub fn finish(self) -> Outcome {
        self.keeper
            .mark_finished()
            .or_failed("cannot record the end of the run")
    }
}

impl Drop for CommandRun {
    fn drop(&mut self) {
        self.keeper.end();
    }
}
