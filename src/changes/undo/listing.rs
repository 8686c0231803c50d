//! The runs and checkpoints of a root, for `history`.

use std::path::Path;

use foldhash::HashSet;
use serde::Serialize;

use super::span::{Span, Target, checkpoint_id, numbers_in};
use crate::changes::undo::record::{History, UndoStep};
use crate::sys::failure::{Failure, Outcome};
use crate::sys::path::{Escaped, Selection};

#[derive(Default)]
pub struct Listing {
    /// The oldest comes first.
    pub entries: Vec<HistoryEntry>,
    /// Why each of the other runs cannot be listed.
    pub damaged: Vec<Failure>,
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

/// The checkpoints from `since` on. If paths are selected, only those after which one was touched.
pub fn history(root: &Path, since: Option<&str>, selection: &Selection) -> Outcome<Listing> {
    let Some(store) = History::open(root)? else {
        return Ok(Listing::default());
    };
    let start = match since {
        Some(id) => Span::find_in(store.clone(), root, &Target::Run(id.into()))?.time,
        None => i64::MIN,
    };
    list_checkpoints(&store, start, selection)
}

pub(super) fn list_checkpoints(store: &History, start: i64, selection: &Selection) -> Outcome<Listing> {
    let mut listing = Listing::default();
    for number in numbers_in(store)? {
        match entries_of(store, number, start, selection) {
            Ok(entries) => listing.entries.extend(entries),
            Err(failure) => listing.damaged.push(failure),
        }
    }
    Ok(listing)
}

fn entries_of(store: &History, number: u64, start: i64, selection: &Selection) -> Outcome<Vec<HistoryEntry>> {
    let Some(run) = store.read(number)? else {
        return Ok(Vec::new());
    };
    let mut checkpoints = vec![(run.header.time, run.header.name.clone(), HashSet::default())];
    for step in run.steps() {
        let last = checkpoints.len() - 1;
        match step? {
            (time, UndoStep::Checkpoint { name }) => checkpoints.push((time, name, HashSet::default())),
            (_, step) => (checkpoints[last].2).extend(step.paths().filter(|path| selection.touches(path)).cloned()),
        }
    }
    let escaped = |text: &str| Escaped(text.as_bytes()).to_string();
    let mut entries = Vec::new();
    for (index, (time, name, paths)) in checkpoints.into_iter().enumerate() {
        if time >= start && (!paths.is_empty() || selection.paths().is_empty()) {
            let time = jiff::Timestamp::from_nanosecond(time.into()).unwrap_or_default();
            entries.push(HistoryEntry {
                id: checkpoint_id(number, index),
                time: format!("{time:.0}"),
                name: name.as_deref().map(escaped),
                command: escaped(&run.header.command),
                live: run.ended.is_none(),
                paths: paths.len(),
            });
        }
    }
    Ok(entries)
}
