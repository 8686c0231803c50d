//! What `undo` and `changes` know of skipped names: which files there were recorded after all, and whose the others are.

use foldhash::{HashMap, HashSet};

use super::record::{History, ObjectKey, RecordedRun, RunNote, Stamp, UndoStep};
use super::{Rewind, Span};
use crate::changes::Item;
use crate::contain::door::walk;
use crate::sys::backing::{Stat, nanoseconds};
use crate::sys::path::{Escaped, RelPath};

/// A file's times come from a clock that lags by up to this many nanoseconds.
pub(super) const CLOCK_LAG: i128 = 20_000_000;

/// What one run has made under skipped names.
pub(super) struct MadeByRun {
    /// Each with how the run left it, if that is known. `None` if only the times can tell.
    keys: Option<HashMap<ObjectKey, Option<Stamp>>>,
    started: i128,
    ended: Option<i128>,
}

impl MadeByRun {
    fn of(run: &RecordedRun, store: &History) -> Self {
        let mut keys = store.made_under_skipped(run.number);
        // A command skips nothing. What a redo has brought back is as much the run's as what the `undo` had removed.
        if run.header.undoes.is_some() || run.header.skip.is_empty() {
            let added = |(_, step)| match step {
                UndoStep::Added { after, .. } => Some((after.key(), None)),
                _ => None,
            };
            keys = Some(run.steps().map_while(Result::ok).filter_map(added).collect());
        }
        Self {
            keys,
            started: run.header.time.into(),
            ended: run.ended,
        }
    }

    fn has(&self, stat: &Stat) -> bool {
        let is_made = match &self.keys {
            Some(keys) => {
                (keys.get(&ObjectKey::of(stat))).is_some_and(|left| left.is_none_or(|it| it == Stamp::of(stat)))
            }
            None => nanoseconds(stat.btime.unwrap_or(stat.ctime)) + CLOCK_LAG >= self.started,
        };
        // What was written after the run's end is the host's work, wherever the file came from.
        is_made && (stat.file_type.is_dir() || self.ended.is_none_or(|ended| nanoseconds(stat.ctime) <= ended))
    }
}

impl Rewind {
    /// Whether the runs have made the skipped `item` of the root, and all that it holds. In doubt they have not.
    pub(super) fn is_runs_own(&self, item: &Item) -> bool {
        let of_each = || Vec::from_iter(self.span.runs.iter().map(|run| MadeByRun::of(run, &self.span.store)));
        let runs = self.made_under_skipped.get_or_init(of_each);
        let is_own = |stat: &Stat| runs.iter().any(|run| run.has(stat));
        if !is_own(&item.stat) || !item.is_dir() {
            return is_own(&item.stat);
        }
        let Ok(top) = self.root.dir().descend(&item.at) else {
            return false;
        };
        let walked = walk(&top, |visit| {
            let found = visit.entry(|_, _| ())?;
            found.dir.stat(found.name).ok().filter(is_own).map(drop).ok_or(())
        });
        walked.is_ok()
    }
}

impl Span {
    /// The paths under skipped names that were recorded, because git tracks them.
    pub(super) fn tracked_paths(&self) -> HashSet<RelPath> {
        let mut numbers = Vec::from_iter(self.runs.iter().map(|run| run.number));
        // An `undo` changes the paths of the run that it takes back.
        let mut request = self.runs[0].header.undoes.clone();
        while let Some(number) = request.and_then(|request| super::span::run_number(&request.since))
            && !numbers.contains(&number)
        {
            numbers.push(number);
            request = self.store.read(number).ok().flatten().and_then(|run| run.header.undoes);
        }
        let notes = numbers.into_iter().flat_map(|number| self.store.notes(number));
        HashSet::from_iter(notes.filter_map(|note| match note {
            RunNote::Tracked(path) => Some(path),
            _ => None,
        }))
    }

    /// The skipped names under which the runs have changed something, escaped.
    pub fn skipped_names(&self) -> Vec<String> {
        let mut names = Vec::from_iter(self.runs.iter().flat_map(|run| skipped_names(&self.store, run.number)));
        names.sort();
        names.dedup();
        names
    }
}

/// The same for one run.
pub(super) fn skipped_names(store: &History, number: u64) -> impl Iterator<Item = String> + use<> {
    store.notes(number).into_iter().filter_map(|note| match note {
        RunNote::Skipped(path) => Some(Escaped(path.split_last()?.1.bytes()).to_string()),
        _ => None,
    })
}
