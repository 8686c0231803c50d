//! Finds the runs that a command is about, and gives their steps.

use std::collections::BinaryHeap;
use std::path::Path;

use super::linked::has_changed_repository;
use super::skipped::skipped_names;
use crate::changes::undo::record::{History, RecordedRun, UndoRequest, UndoStep};
use crate::rules::RuleSet;
use crate::sys::failure::{Context, Failure, Outcome};
use crate::sys::path::Escaped;
use crate::sys::privilege::raise_descriptor_limit;
use crate::sys::storage::FileLock;

/// What the user has asked for. The text is the id or the name of a run or a checkpoint.
#[derive(Clone, PartialEq, Eq)]
pub enum Target {
    /// The latest run alone.
    Latest,
    /// One run alone, with the `undo`s that have taken it back or brought it again.
    Run(String),
    /// One run, and all that were started later.
    Since(String),
}

/// The steps of some runs, from a checkpoint on. Every other run counts as the host.
pub struct Span {
    /// The id and the time of the checkpoint.
    pub id: String,
    pub(super) time: i64,
    /// False for [`Target::Since`].
    pub is_alone: bool,
    /// The oldest comes first, and there is at least one.
    pub(super) runs: Vec<RecordedRun>,
    pub(super) store: History,
}

impl Target {
    /// What an `undo` was asked.
    pub fn of(request: &UndoRequest) -> Self {
        match request.is_alone {
            true => Self::Run(request.since.clone()),
            false => Self::Since(request.since.clone()),
        }
    }
}

impl Span {
    pub fn find(root: &Path, target: &Target) -> Outcome<Self> {
        Self::find_in(history_of(root)?, root, target)
    }

    /// The same in a given history. `root` is only for messages.
    pub(super) fn find_in(store: History, root: &Path, target: &Target) -> Outcome<Self> {
        let wanted = match target {
            Target::Run(id) | Target::Since(id) => id.clone(),
            Target::Latest => first_try(&latest(&store)?.ok_or_else(|| nothing_recorded(root))?).to_string(),
        };
        let Some((id, time, first)) = find_checkpoint(&store, &wanted)? else {
            let [root, wanted] = [Escaped::path(root), Escaped(wanted.as_bytes())];
            let failure = Failure::bad_input(format!("{root} has no run or checkpoint '{wanted}'"));
            return Err(failure.remedy("rootbound history lists them; the oldest are dropped to make room"));
        };
        // Each run of the span takes some descriptors.
        raise_descriptor_limit();
        let start = first.number;
        let mut span = Self {
            id,
            time,
            is_alone: !matches!(target, Target::Since(_)),
            runs: vec![first],
            store,
        };
        for number in numbers_in(&span.store)?.into_iter().filter(|&number| number > start) {
            let later = match span.store.read(number) {
                // To one run, a damaged other is the host, like any other.
                Err(_) if span.is_alone => None,
                read => read?,
            };
            span.runs.extend(later.filter(|later| span.covers(later)));
        }
        Ok(span)
    }

    /// Whether a run with a higher number than the first belongs here.
    fn covers(&self, later: &RecordedRun) -> bool {
        let first = &self.runs[0];
        let is_whole = self.time == first.header.time;
        // Other runs may have started before a checkpoint in the middle of a run.
        if !is_whole && later.header.time <= self.time {
            return false;
        }
        if !self.is_alone {
            return true;
        }
        let has = |number: u64| self.runs.iter().any(|run| run.number == number);
        let undoes_a_part = |request: &UndoRequest| match run_number(&request.since) {
            Some(number) if number == first.number && !is_whole => request.since == self.id,
            number => number.is_some_and(has),
        };
        let undoes_no_other = |request: &UndoRequest| {
            request.is_alone || run_number(&request.since).is_some_and(|start| (start..later.number).all(has))
        };
        let request = later.header.undoes.as_ref();
        has(first_try(later)) || request.is_some_and(|request| undoes_a_part(request) && undoes_no_other(request))
    }

    /// Such as `by run 3` or `since 3.1`.
    pub fn describe(&self) -> String {
        format!("{} {}", if self.is_alone { "by run" } else { "since" }, self.id)
    }

    /// Only one `undo` works on a root at a time.
    pub fn lock_for_undo(root: &Path) -> Outcome<FileLock> {
        history_of(root)?.lock_for_undo()
    }

    /// What the latest run was asked, if it is an `undo` that did not finish. `continues` is filled in.
    pub fn interrupted_undo(root: &Path) -> Option<UndoRequest> {
        // What cannot be read is reported by `find`, if it is needed at all.
        let run = latest(&History::open(root).ok()??).ok()??;
        let continues = Some(first_try(&run));
        let request = run.header.undoes.clone().filter(|_| finished_at(&run).is_none())?;
        Some(UndoRequest { continues, ..request })
    }

    /// Whether the first run is an `undo` that kept no content, or was finished by one.
    pub fn is_final(&self) -> bool {
        let mut tries = self.runs.iter().filter(|run| first_try(run) == self.runs[0].number);
        tries.any(|run| run.header.undoes.as_ref().is_some_and(|request| request.is_final))
    }

    pub fn has_acceptance(&self) -> bool {
        self.runs.iter().any(|run| run.header.command == "held accept")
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

    /// Calls `visit` for every step with its run, the last first. This reads the logs anew.
    pub(super) fn backwards<'a>(&'a self, mut visit: impl FnMut(&'a RecordedRun, UndoStep)) -> Outcome {
        let mut logs = Vec::from_iter(self.runs.iter().map(|run| run.steps_backwards().peekable()));
        // The runs, by the time of the step that each gives next. At first that is not known.
        let mut queue = BinaryHeap::from_iter((0..logs.len()).map(|index| (i64::MAX, index)));
        while let Some((turn, index)) = queue.pop() {
            if let Some(step) = logs[index].next_if(|step| !step.as_ref().is_ok_and(|(time, _)| *time != turn)) {
                visit(&self.runs[index], step?.1);
            }
            if let Some(next) = logs[index].peek() {
                queue.push((next.as_ref().map_err(Clone::clone)?.0, index));
            }
        }
        Ok(())
    }
}

fn history_of(root: &Path) -> Outcome<History> {
    History::open(root)?.ok_or_else(|| nothing_recorded(root))
}

fn nothing_recorded(root: &Path) -> Failure {
    let failure = Failure::bad_input(format!("no change to {} is recorded", Escaped::path(root)));
    failure.remedy("rootbound agent records them, and so do mount and run with --undo")
}

pub(super) fn numbers_in(store: &History) -> Outcome<Vec<u64>> {
    let place = Escaped::path(store.path());
    store.numbers().or_failed(format_args!("cannot read {place}"))
}

/// The start of run 7 has the id `7`, and its further checkpoints are `7.1`, `7.2` and so on.
pub(super) fn checkpoint_id(run: u64, index: usize) -> String {
    match index {
        0 => run.to_string(),
        _ => format!("{run}.{index}"),
    }
}

pub(super) fn run_number(id: &str) -> Option<u64> {
    id.split('.').next()?.parse().ok()
}

/// The id and the time of the checkpoint with this id or name, and its run from there on.
pub(super) fn find_checkpoint(store: &History, wanted: &str) -> Outcome<Option<(String, i64, RecordedRun)>> {
    let look_in = |number: u64| -> Outcome<_> {
        let Some(mut run) = store.read(number)? else {
            return Ok(None);
        };
        let mut checkpoints = vec![(run.header.time, run.header.name.clone())];
        if wanted != checkpoint_id(number, 0) {
            for step in run.steps() {
                if let (time, UndoStep::Checkpoint { name }) = step? {
                    checkpoints.push((time, name));
                }
            }
        }
        for (index, (time, name)) in checkpoints.into_iter().enumerate().rev() {
            let id = checkpoint_id(number, index);
            if id == wanted || name.as_deref() == Some(wanted) {
                run.starts_after = if index > 0 { time } else { i64::MIN };
                return Ok(Some((id, time, run)));
            }
        }
        Ok(None)
    };
    if let Some(found) = run_number(wanted).map(look_in).transpose()?.flatten() {
        return Ok(Some(found));
    }
    // From the newest back, so that of two checkpoints with one name the later is found.
    let mut damage = None;
    for number in numbers_in(store)?.into_iter().rev() {
        match look_in(number) {
            Ok(None) => {}
            Ok(found) => return Ok(found),
            Err(failure) => damage = Some(failure),
        }
    }
    damage.filter(|_| run_number(wanted).is_none()).map_or(Ok(None), Err)
}

/// The newest run that has changed something. If that is an `undo`, and an older run has gone on working after it, as a
/// live mount does, it is that run.
fn latest(store: &History) -> Outcome<Option<RecordedRun>> {
    let mut numbers = numbers_in(store)?;
    let newest = loop {
        let Some(number) = numbers.pop() else { return Ok(None) };
        // A damaged step counts as a change, and so does one under a skipped name. Or else an older run would be taken for
        // the latest.
        if let Some(run) = store.read(number)?
            && ((run.steps()).any(|step| !matches!(step, Ok((_, UndoStep::Checkpoint { .. }))))
                || skipped_names(store, number).next().is_some()
                || has_changed_repository(&run))
        {
            break run;
        }
    };
    let Some(end) = finished_at(&newest) else {
        return Ok(Some(newest));
    };
    let has_gone_on = |run: &RecordedRun| {
        let steps = run.steps_backwards().map_while(Result::ok);
        (steps.take_while(|(time, _)| *time > end)).any(|(_, step)| step.paths().next().is_some())
    };
    for older in numbers.into_iter().rev() {
        // The times of the log files spare reading most of them.
        if store.last_active(older) >= store.last_active(newest.number)
            && let Ok(Some(run)) = store.read(older)
            && has_gone_on(&run)
        {
            return Ok(Some(run));
        }
    }
    Ok(Some(newest))
}

/// When `run` ended, if it is an `undo` that did all that it was asked.
fn finished_at(run: &RecordedRun) -> Option<i64> {
    match run.steps_backwards().next()? {
        Ok((time, UndoStep::Finished)) => Some(time),
        _ => None,
    }
}

/// An `undo` that was interrupted and run again counts as one run, with the number of its first try.
fn first_try(run: &RecordedRun) -> u64 {
    let request = run.header.undoes.as_ref();
    request.and_then(|request| request.continues).unwrap_or(run.number)
}
