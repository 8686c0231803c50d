//! Finds a checkpoint, and the steps that came after it.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::Path;

use serde::Serialize;

use super::{nothing_recorded, numbers_in};
use crate::changes::undo::record::{History, RecordedRun, UndoRequest, UndoStep};
use crate::rules::RuleSet;
use crate::sys::failure::{Failure, Outcome};
use crate::sys::path::{Escaped, Selection};

/// The rest of one run from a checkpoint on, and all runs that were started after that. A run that was started earlier,
/// and has gone on meanwhile, counts as the host.
pub struct Span {
    /// The checkpoint's.
    pub id: String,
    pub(super) time: i64,
    pub(super) runs: Vec<RecordedRun>,
    pub(super) store: History,
}

/// One checkpoint, as `history` lists it. All text is escaped.
#[derive(Serialize)]
pub struct HistoryEntry {
    pub id: String,
    pub time: String,
    pub name: Option<String>,
    /// What its run is.
    pub command: String,
    pub live: bool,
    /// How many paths its run has touched from here to its next checkpoint.
    pub paths: usize,
}

/// A checkpoint, with the steps of its run up to the next.
struct RunPart<'a> {
    id: String,
    time: i64,
    name: Option<&'a str>,
    steps: &'a [(i64, UndoStep)],
}

impl Span {
    /// `since` is the id or the name of a checkpoint. Without one, it is the start of the latest run.
    pub fn find(root: &Path, since: Option<&str>) -> Outcome<Self> {
        let store = History::open(root)?.ok_or_else(|| nothing_recorded(root))?;
        let since = match since {
            Some(since) => since.into(),
            None => default_start(&store)?
                .ok_or_else(|| nothing_recorded(root))?
                .to_string(),
        };
        // From the newest back, so that of two checkpoints with one name the later is found.
        let mut runs = Vec::new();
        for number in numbers_in(&store)?.into_iter().rev() {
            let Some(mut run) = store.read(number)? else { continue };
            let is_meant = |segment: &RunPart<'_>| segment.id == since || segment.name == Some(&since);
            let Some((id, time)) = segments(&run).into_iter().rfind(is_meant).map(|it| (it.id, it.time)) else {
                runs.push(run);
                continue;
            };
            if time > run.header.time {
                run.steps.retain(|(at, _)| *at > time);
                runs.retain(|later| later.header.time > time);
            }
            runs.push(run);
            runs.reverse();
            return Ok(Self { id, time, runs, store });
        }
        let (since, root) = (Escaped(since.as_bytes()), Escaped::path(root));
        let failure = Failure::bad_input(format!("{root} has no run or checkpoint '{since}'"));
        Err(failure.remedy("rootbound history lists them; the oldest are dropped to make room"))
    }

    /// Only one `undo` works on a root at a time.
    pub fn lock_for_undo(root: &Path) -> Outcome<File> {
        History::open(root)?
            .ok_or_else(|| nothing_recorded(root))?
            .lock_for_undo()
    }

    /// What the latest run was asked, if it is an `undo` that did not finish. `continues` is filled in.
    pub fn interrupted_undo(root: &Path) -> Outcome<Option<UndoRequest>> {
        let latest = History::open(root)?.map(|store| latest(&store)).transpose()?.flatten();
        let unfinished = latest.filter(|run| !matches!(run.steps.last(), Some((_, UndoStep::Finished))));
        Ok(unfinished.and_then(|run| {
            let request = run.header.undoes?;
            Some(UndoRequest {
                continues: request.continues.or(Some(run.number)),
                ..request
            })
        }))
    }

    /// Whether the first run is an `undo` that kept no content, or was finished by one.
    pub fn is_final(&self) -> bool {
        let is_part =
            |run: &RecordedRun, request: &UndoRequest| request.continues.unwrap_or(run.number) == self.runs[0].number;
        self.runs.iter().any(|run| {
            run.header
                .undoes
                .as_ref()
                .is_some_and(|request| request.is_final && is_part(run, request))
        })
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
        let timed = self
            .runs
            .iter()
            .flat_map(|run| run.steps.iter().map(move |(time, step)| (*time, run, step)));
        let mut timed = Vec::from_iter(timed);
        timed.sort_by_key(|(time, ..)| *time);
        timed.into_iter().rev().map(|(_, run, step)| (run, step)).collect()
    }
}

/// The newest run that has changed something.
fn latest(store: &History) -> Outcome<Option<RecordedRun>> {
    let mut numbers = numbers_in(store)?;
    while let Some(number) = numbers.pop() {
        let is_change = |(_, step): &(i64, UndoStep)| !matches!(step, UndoStep::Checkpoint { .. });
        let Some(run) = store.read(number)?.filter(|run| run.steps.iter().any(is_change)) else {
            continue;
        };
        // Work may have gone on in a live mount after an `undo`, and is then the latest.
        let end = run
            .steps
            .last()
            .filter(|(_, step)| matches!(step, UndoStep::Finished))
            .map(|(time, _)| *time);
        for &older in numbers
            .iter()
            .rev()
            .filter(|&&older| end.is_some() && store.last_active(older) >= store.last_active(number))
        {
            let goes_on = |other: &RecordedRun| {
                other
                    .steps
                    .iter()
                    .any(|(time, step)| Some(*time) > end && step.paths().next().is_some())
            };
            if let Some(other) = store.read(older)?.filter(goes_on) {
                return Ok(Some(other));
            }
        }
        return Ok(Some(run));
    }
    Ok(None)
}

/// An `undo` that took several tries counts as one run.
fn default_start(store: &History) -> Outcome<Option<u64>> {
    Ok(latest(store)?.map(|run| {
        run.header
            .undoes
            .and_then(|request| request.continues)
            .unwrap_or(run.number)
    }))
}

fn segments(run: &RecordedRun) -> Vec<RunPart<'_>> {
    let marks = run.steps.iter().filter_map(|(time, step)| match step {
        UndoStep::Checkpoint { name } => Some((*time, name.as_deref())),
        _ => None,
    });
    let starts = [(run.header.time, run.header.name.as_deref())].into_iter().chain(marks);
    let parts = run.steps.split(|(_, step)| matches!(step, UndoStep::Checkpoint { .. }));
    let segment = |(index, ((time, name), steps))| RunPart {
        id: if index == 0 {
            run.number.to_string()
        } else {
            format!("{}.{index}", run.number)
        },
        time,
        name,
        steps,
    };
    starts.zip(parts).enumerate().map(segment).collect()
}

/// The checkpoints from `since` on, the oldest first. If paths are selected, only those after which one was touched.
pub fn history(root: &Path, since: Option<&str>, selection: &Selection) -> Outcome<Vec<HistoryEntry>> {
    let Some(store) = History::open(root)? else {
        return Ok(Vec::new());
    };
    let start = since
        .map(|since| Span::find(root, Some(since)))
        .transpose()?
        .map(|span| span.time);
    let (text, mut entries) = (|text: &str| Escaped(text.as_bytes()).to_string(), Vec::new());
    for number in numbers_in(&store)? {
        let Some(run) = store.read(number)? else { continue };
        for RunPart { id, time, name, steps } in segments(&run) {
            let touched = steps.iter().flat_map(|(_, step)| step.paths());
            let paths = BTreeSet::from_iter(touched.filter(|path| selection.touches(path))).len();
            if Some(time) >= start && (paths > 0 || selection.paths().is_empty()) {
                entries.push(HistoryEntry {
                    time: format!(
                        "{:.0}",
                        jiff::Timestamp::from_nanosecond(time.into()).unwrap_or_default()
                    ),
                    name: name.map(text),
                    command: text(&run.header.command),
                    live: run.ended.is_none(),
                    id,
                    paths,
                });
            }
        }
    }
    Ok(entries)
}
