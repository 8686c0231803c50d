//! Finds a checkpoint, and the steps that came after it.

use std::collections::BTreeSet;
use std::path::Path;

use serde::Serialize;

use crate::changes::undo::record::{History, RecordedRun, UndoRequest, UndoStep};
use crate::rules::RuleSet;
use crate::sys::failure::{Context, Failure, Outcome};
use crate::sys::path::{Escaped, Selection};
use crate::sys::storage::FileLock;

/// The rest of one run from a checkpoint on, and all runs that were started after that. A run that was started earlier,
/// and has gone on meanwhile, counts as the host.
pub struct Span {
    /// The id and the time of the checkpoint.
    pub id: String,
    pub(super) time: i64,
    /// The oldest comes first, and there is at least one.
    pub(super) runs: Vec<RecordedRun>,
    pub(super) store: History,
}

/// One checkpoint, as `history` lists it. All text is escaped.
#[derive(Serialize)]
pub struct HistoryEntry {
    pub id: String,
    pub time: String,
    pub name: Option<String>,
    /// The command that its run has started.
    pub command: String,
    pub live: bool,
    /// How many paths its run has touched from here to its next checkpoint.
    pub paths: usize,
}

/// A checkpoint, with the steps of its run up to the next.
struct Checkpoint<'a> {
    id: String,
    time: i64,
    name: Option<&'a str>,
    steps: Vec<&'a UndoStep>,
}

impl Span {
    /// `since` is the id or the name of a checkpoint. Without one, it is the start of the latest run.
    pub fn find(root: &Path, since: Option<&str>) -> Outcome<Self> {
        Self::find_in(history_of(root)?, root, since)
    }

    /// The same in a given history. `root` is only for messages.
    pub(super) fn find_in(store: History, root: &Path, since: Option<&str>) -> Outcome<Self> {
        let since = match since {
            Some(since) => since.to_owned(),
            None => first_try(&latest(&store)?.ok_or_else(|| nothing_recorded(root))?).to_string(),
        };
        // From the newest back, so that of two checkpoints with one name the later is found.
        let mut runs = Vec::new();
        for number in numbers_in(&store)?.into_iter().rev() {
            let Some(mut run) = store.read(number)? else { continue };
            let is_meant = |checkpoint: &Checkpoint<'_>| checkpoint.id == since || checkpoint.name == Some(&since);
            let Some(Checkpoint { id, time, .. }) = checkpoints(&run).into_iter().rfind(is_meant) else {
                runs.push(run);
                continue;
            };
            // The checkpoint is in the middle of its run, so other runs may have started before it.
            if time > run.header.time {
                run.steps.retain(|(at, _)| *at > time);
                runs.retain(|later| later.header.time > time);
            }
            runs.push(run);
            runs.reverse();
            return Ok(Self { id, time, runs, store });
        }
        let since = Escaped(since.as_bytes());
        let root = Escaped::path(root);
        let failure = Failure::bad_input(format!("{root} has no run or checkpoint '{since}'"));
        Err(failure.remedy("rootbound history lists them; the oldest are dropped to make room"))
    }

    /// Only one `undo` works on a root at a time.
    pub fn lock_for_undo(root: &Path) -> Outcome<FileLock> {
        history_of(root)?.lock_for_undo()
    }

    /// What the latest run was asked, if it is an `undo` that did not finish. `continues` is filled in.
    pub fn interrupted_undo(root: &Path) -> Outcome<Option<UndoRequest>> {
        let Some(store) = History::open(root)? else {
            return Ok(None);
        };
        let Some(run) = latest(&store)?.filter(|run| finished_at(run).is_none()) else {
            return Ok(None);
        };
        let continues = Some(first_try(&run));
        Ok(run.header.undoes.map(|request| UndoRequest { continues, ..request }))
    }

    /// Whether the first run is an `undo` that kept no content, or was finished by one.
    pub fn is_final(&self) -> bool {
        let mut tries = self.runs.iter().filter(|run| first_try(run) == self.runs[0].number);
        tries.any(|run| run.header.undoes.as_ref().is_some_and(|request| request.is_final))
    }

    /// Whether any of the runs had `--hold`. An older log does not say.
    pub(super) fn may_have_held(&self) -> bool {
        self.runs.iter().any(|run| run.header.holds != Some(false))
    }

    /// The failure for a header that makes no sense.
    pub(super) fn damaged(&self, why: &str) -> Failure {
        self.store.damaged(format!("{}/log", self.runs[0].number), why)
    }

    pub(super) fn rule_sets(&self) -> Vec<RuleSet> {
        let mut sets = Vec::new();
        for set in self.runs.iter().flat_map(|run| &run.header.rules) {
            if !sets.contains(set) {
                sets.push(set.clone());
            }
        }
        sets
    }

    /// Every step with its run, the last first.
    pub(super) fn backwards(&self) -> Vec<(&RecordedRun, &UndoStep)> {
        let mut timed = Vec::new();
        for run in &self.runs {
            timed.extend(run.steps.iter().map(|(time, step)| (*time, run, step)));
        }
        timed.sort_by_key(|(time, ..)| *time);
        timed.into_iter().rev().map(|(_, run, step)| (run, step)).collect()
    }
}

fn history_of(root: &Path) -> Outcome<History> {
    History::open(root)?.ok_or_else(|| nothing_recorded(root))
}

fn nothing_recorded(root: &Path) -> Failure {
    let failure = Failure::bad_input(format!("no change to {} is recorded", Escaped::path(root)));
    failure.remedy("rootbound agent records them, and so do mount and run with --undo")
}

fn numbers_in(store: &History) -> Outcome<Vec<u64>> {
    let place = Escaped::path(store.path());
    store.numbers().or_failed(format_args!("cannot read {place}"))
}

/// The newest run that has changed something. If that is an `undo`, and an older run has gone on working after it, as a
/// live mount does, it is that run.
fn latest(store: &History) -> Outcome<Option<RecordedRun>> {
    let is_change = |(_, step): &(i64, UndoStep)| !matches!(step, UndoStep::Checkpoint { .. });
    let mut numbers = numbers_in(store)?;
    let newest = loop {
        let Some(number) = numbers.pop() else { return Ok(None) };
        if let Some(run) = store.read(number)?
            && run.steps.iter().any(is_change)
        {
            break run;
        }
    };
    let Some(end) = finished_at(&newest) else {
        return Ok(Some(newest));
    };
    let is_later_change = |(time, step): &(i64, UndoStep)| *time > end && step.paths().next().is_some();
    for older in numbers.into_iter().rev() {
        // The times of the log files spare reading most of them.
        if store.last_active(older) >= store.last_active(newest.number)
            && let Some(run) = store.read(older)?
            && run.steps.iter().any(is_later_change)
        {
            return Ok(Some(run));
        }
    }
    Ok(Some(newest))
}

/// When `run` ended, if it is an `undo` that did all that it was asked.
fn finished_at(run: &RecordedRun) -> Option<i64> {
    match run.steps.last()? {
        (time, UndoStep::Finished) => Some(*time),
        _ => None,
    }
}

/// An `undo` that was interrupted and run again counts as one run, with the number of its first try.
fn first_try(run: &RecordedRun) -> u64 {
    let request = run.header.undoes.as_ref();
    request.and_then(|request| request.continues).unwrap_or(run.number)
}

/// The start of run 7 has the id `7`, and its further checkpoints are `7.1`, `7.2` and so on.
fn checkpoints(run: &RecordedRun) -> Vec<Checkpoint<'_>> {
    let mut found = vec![Checkpoint {
        id: run.number.to_string(),
        time: run.header.time,
        name: run.header.name.as_deref(),
        steps: Vec::new(),
    }];
    for (time, step) in &run.steps {
        let count = found.len();
        match step {
            UndoStep::Checkpoint { name } => found.push(Checkpoint {
                id: format!("{}.{count}", run.number),
                time: *time,
                name: name.as_deref(),
                steps: Vec::new(),
            }),
            step => found[count - 1].steps.push(step),
        }
    }
    found
}

/// The checkpoints from `since` on, the oldest first. If paths are selected, only those after which one was touched.
pub fn history(root: &Path, since: Option<&str>, selection: &Selection) -> Outcome<Vec<HistoryEntry>> {
    let Some(store) = History::open(root)? else {
        return Ok(Vec::new());
    };
    let start = match since {
        Some(_) => Span::find_in(store.clone(), root, since)?.time,
        None => i64::MIN,
    };
    list_checkpoints(&store, start, selection)
}

pub(super) fn list_checkpoints(store: &History, start: i64, selection: &Selection) -> Outcome<Vec<HistoryEntry>> {
    let escaped = |text: &str| Escaped(text.as_bytes()).to_string();
    let mut entries = Vec::new();
    for number in numbers_in(store)? {
        let Some(run) = store.read(number)? else { continue };
        for Checkpoint { id, time, name, steps } in checkpoints(&run) {
            let touched = steps.iter().flat_map(|step| step.paths());
            let paths = BTreeSet::from_iter(touched.filter(|path| selection.touches(path))).len();
            if time >= start && (paths > 0 || selection.paths().is_empty()) {
                let time = jiff::Timestamp::from_nanosecond(time.into()).unwrap_or_default();
                entries.push(HistoryEntry {
                    id,
                    time: format!("{time:.0}"),
                    name: name.map(escaped),
                    command: escaped(&run.header.command),
                    live: run.ended.is_none(),
                    paths,
                });
            }
        }
    }
    Ok(entries)
}
