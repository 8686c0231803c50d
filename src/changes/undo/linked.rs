//! A run in a linked worktree has two mounts, and so a run in the history of the worktree and one in that of its repository.
//! The two have one `pair` in their headers, and so have the two runs of an `undo` that takes them back.

use std::path::PathBuf;

use super::record::{History, RecordedRun};
use super::span::numbers_in;
use super::{Rewind, Span};
use crate::sys::failure::Outcome;
use crate::sys::path::Selection;

impl Rewind {
    /// Git's part of the span is in the repository. It is left alone if paths are selected.
    pub(super) fn add_repository(&mut self) -> Outcome {
        let Some((path, store, mut runs)) = other_halves(&self.span.runs)? else {
            return Ok(());
        };
        if self.span.time > self.span.runs[0].header.time && runs[0].header.pair == self.span.runs[0].header.pair {
            runs[0].starts_after = self.span.time;
        }
        let span = Span {
            id: runs[0].number.to_string(),
            time: self.span.time,
            is_alone: self.span.is_alone,
            runs,
            store,
        };
        let mut repository = Self::new(&path, span, Selection::default())?;
        self.leave_hosts_files(&repository.git.hosts_files);
        if self.selection.has(&Default::default()) {
            self.git.lines.append(&mut repository.git.lines);
            self.repository = Some(Box::new(repository));
        }
        Ok(())
    }
}

impl Span {
    /// Whether this is the repository's half, of which the worktree's speaks.
    pub(super) fn is_for_a_worktree(&self) -> bool {
        let header = &self.runs[0].header;
        header.pair.is_some() && header.repository.is_none()
    }
}

/// Whether `run` is a worktree's, and has changed its repository.
pub(super) fn has_changed_repository(run: &RecordedRun) -> bool {
    let halves = other_halves(std::slice::from_ref(run));
    halves.map_or(true, |found| found.is_some())
}

/// The repository of the worktree in which `runs` have worked, its history, and those of their halves there that have steps.
fn other_halves(runs: &[RecordedRun]) -> Outcome<Option<(PathBuf, History, Vec<RecordedRun>)>> {
    let Some(path) = runs.iter().rev().find_map(|run| run.header.repository.as_ref()) else {
        return Ok(None);
    };
    let path = path.on_host();
    let Some(store) = path.exists().then(|| History::open(&path)).transpose()?.flatten() else {
        return Ok(None);
    };
    let began = runs[0].header.time;
    let mut halves = Vec::new();
    for number in numbers_in(&store)? {
        // The times of the log files spare reading most of them. They come from a coarser clock.
        if store
            .last_active(number)
            .is_some_and(|time| time + 1_000_000_000 >= began.into())
            && let Some(half) = store.read(number)?
            && half.header.pair.is_some()
            && runs.iter().any(|run| run.header.pair == half.header.pair)
            && half.steps().next().is_some()
        {
            halves.push(half);
        }
    }
    Ok((!halves.is_empty()).then_some((path, store, halves)))
}
