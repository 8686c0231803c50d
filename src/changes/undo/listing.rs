//! The runs and checkpoints of a root, for `history`.

use std::collections::BTreeSet;
use std::path::Path;

use foldhash::HashSet;
use serde::Serialize;

use super::linked::has_changed_repository;
use super::span::{Span, Target, checkpoint_id, numbers_in};
use crate::changes::undo::record::{History, RecordedRun, UndoRequest, UndoStep};
use crate::git::dot_git_above;
use crate::rules::{Rules, Site};
use crate::sys::backing::Kind;
use crate::sys::failure::{Failure, Outcome};
use crate::sys::path::{Escaped, RelPath, Selection};

/// Without `--since`, only this many runs are read.
const NEWEST: usize = 200;
/// How many files an entry names.
const NAMED: usize = 3;

#[derive(Default)]
pub struct Listing {
    /// The oldest comes first.
    pub entries: Vec<HistoryEntry>,
    /// Why each of the other runs cannot be listed.
    pub damaged: Vec<Failure>,
    /// The oldest run, if it is too old to be listed.
    pub unlisted: Option<u64>,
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
    /// The first few of those, without git's own files, hidden files and temporary ones.
    pub files: Vec<String>,
    /// From here to its last change before the next checkpoint.
    pub seconds: i64,
    /// Whether an `undo` has taken all of it back, and has not been taken back in turn.
    pub undone: bool,
}

/// What a run has done from one checkpoint to the next.
#[derive(Default)]
struct Part {
    name: Option<String>,
    start: i64,
    end: i64,
    touched: HashSet<RelPath>,
    /// The paths at which it has made something, and those of them that it has removed again.
    made: HashSet<RelPath>,
    temporary: HashSet<RelPath>,
}

/// A finished `undo` of everything, which has not been taken back.
struct StandingUndo {
    is_alone: bool,
    /// The run and the checkpoint in it that it was given.
    target: (u64, usize),
}

/// The checkpoints from `since` on. If paths are selected, only those after which one was touched.
pub fn history(root: &Path, since: Option<&str>, selection: &Selection) -> Outcome<Listing> {
    let Some(store) = History::open(root)? else {
        return Ok(Listing::default());
    };
    let start = match since {
        Some(id) => Some(Span::find_in(store.clone(), root, &Target::Run(id.into()))?.time),
        None => None,
    };
    list_checkpoints(&store, start, selection)
}

pub(super) fn list_checkpoints(store: &History, start: Option<i64>, selection: &Selection) -> Outcome<Listing> {
    let mut listing = Listing::default();
    let mut numbers = numbers_in(store)?;
    if start.is_none() && selection.paths().is_empty() && numbers.len() > NEWEST {
        listing.unlisted = numbers.drain(..numbers.len() - NEWEST).next();
    }
    // Whether an undo stands depends only on the runs after it.
    let mut standing = Vec::new();
    for number in numbers.into_iter().rev() {
        let mut list = || {
            let Some(run) = store.read(number)? else { return Ok(()) };
            let (parts, is_finished) = parts_of(&run, selection)?;
            if is_empty_half(&run, store) {
                return Ok(());
            }
            let is_undone = |index| standing.iter().any(|undo: &StandingUndo| undo.covers((number, index)));
            for (index, part) in parts.iter().enumerate().rev() {
                if Some(part.start) >= start && (!part.touched.is_empty() || selection.paths().is_empty()) {
                    listing.entries.push(part.entry(&run, index, is_undone(index)));
                }
            }
            if is_finished && !is_undone(0) {
                standing.extend(run.header.undoes.as_ref().and_then(StandingUndo::of));
            }
            Ok(())
        };
        if let Err(failure) = list() {
            listing.damaged.insert(0, failure);
        }
    }
    listing.entries.reverse();
    Ok(listing)
}

/// A run in a linked worktree is kept although it has changed nothing, since its mount cannot tell what the other has done.
fn is_empty_half(run: &RecordedRun, store: &History) -> bool {
    run.header.repository.is_some()
        && run.ended.is_some()
        && run.steps().next().is_none()
        && store.notes(run.number).is_empty()
        && !has_changed_repository(run)
}

/// Also says whether the run is a command that did all that it was asked.
fn parts_of(run: &RecordedRun, selection: &Selection) -> Outcome<(Vec<Part>, bool)> {
    let mut parts = Vec::new();
    let mut part = Part::new(run.header.name.clone(), run.header.time);
    let mut is_finished = false;
    for step in run.steps() {
        match step? {
            (time, UndoStep::Checkpoint { name }) => parts.push(std::mem::replace(&mut part, Part::new(name, time))),
            (_, UndoStep::Finished) => is_finished = true,
            (time, step) => part.note(time, &step, selection),
        }
    }
    parts.push(part);
    Ok((parts, is_finished))
}

impl Part {
    fn new(name: Option<String>, start: i64) -> Self {
        let end = start;
        Self {
            name,
            start,
            end,
            ..Self::default()
        }
    }

    fn note(&mut self, time: i64, step: &UndoStep, selection: &Selection) {
        self.end = time;
        match step {
            UndoStep::Add { path } if !self.touched.contains(path) => _ = self.made.insert(path.clone()),
            UndoStep::Remove { path, .. } | UndoStep::Rename { from: path, .. } if self.made.contains(path) => {
                self.temporary.insert(path.clone());
            }
            _ => {}
        }
        if let UndoStep::Add { path } | UndoStep::Rename { to: path, .. } = step {
            self.temporary.remove(path);
        }
        self.touched
            .extend(step.paths().filter(|path| selection.touches(path)).cloned());
    }

    fn entry(&self, run: &RecordedRun, index: usize, undone: bool) -> HistoryEntry {
        let escaped = |text: &str| Escaped(text.as_bytes()).to_string();
        let time = jiff::Timestamp::from_nanosecond(self.start.into()).unwrap_or_default();
        let rules = run
            .header
            .rules
            .iter()
            .flat_map(|set| Rules::new(set.clone(), Site::default()));
        let rules = Vec::from_iter(rules);
        let is_hidden = |path: &RelPath| {
            let mut rulings = rules
                .iter()
                .filter_map(|rules| rules.ruling(path, Kind::File, || false));
            rulings.any(|ruling| ruling.hides())
        };
        let lasting = BTreeSet::from_iter(self.touched.difference(&self.temporary));
        let files = lasting
            .into_iter()
            .filter(|path| !path.is_root() && dot_git_above(path).is_none() && !is_hidden(path));
        HistoryEntry {
            id: checkpoint_id(run.number, index),
            time: format!("{time:.0}"),
            name: self.name.as_deref().map(escaped),
            command: escaped(&run.header.command),
            live: run.ended.is_none(),
            paths: self.touched.len(),
            files: files.take(NAMED).map(ToString::to_string).collect(),
            seconds: (self.end - self.start) / 1_000_000_000,
            undone,
        }
    }
}

impl StandingUndo {
    /// `None` if it was given paths.
    fn of(request: &UndoRequest) -> Option<Self> {
        let (run, checkpoint) = request.since.split_once('.').unwrap_or((&request.since, "0"));
        request.paths.is_empty().then_some(Self {
            is_alone: request.is_alone,
            target: (run.parse().ok()?, checkpoint.parse().ok()?),
        })
    }

    fn covers(&self, checkpoint: (u64, usize)) -> bool {
        checkpoint >= self.target && (!self.is_alone || checkpoint.0 == self.target.0)
    }
}
