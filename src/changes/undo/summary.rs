//! What a run has changed, in numbers, and the line with which it ends.

use std::fmt;
use std::path::Path;

use serde::Serialize;

use super::{Rewind, Span, Target, recorded_root_around};
use crate::changes::diff::{ChangeKind, DiffEntry, tally};
use crate::changes::undo::record::{History, RunNote};
use crate::git::dot_git_above;
use crate::sys::failure::Outcome;
use crate::sys::path::{Escaped, Selection, shell_word};

/// The counts are those of `changes`, without git's own files. It displays as the line with which the run ends.
#[derive(Serialize)]
pub struct Summary {
    /// Escaped.
    pub root: String,
    /// What `--run` takes.
    pub run: String,
    pub added: usize,
    pub changed: usize,
    pub replaced: usize,
    pub renamed: usize,
    pub deleted: usize,
    /// Whether git's own files have changed too.
    pub git: bool,
    /// The skipped names under which it has changed something, escaped.
    pub skipped: Vec<String>,
    /// The older runs that have gone to make room for it, escaped.
    pub dropped: Vec<String>,
    /// The counts in words. Empty if there is nothing to take back.
    #[serde(skip)]
    what: String,
    /// What `changes` and `undo` need to find this very run.
    #[serde(skip)]
    flags: String,
    #[serde(skip)]
    full_disk: Option<String>,
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { what, root, flags, .. } = self;
        let skipped = match &self.skipped[..] {
            [] => String::new(),
            names => format!(" (not recorded: {})", names.join(", ")),
        };
        match (what.is_empty(), skipped.is_empty()) {
            (true, true) => write!(f, "no changes in {root}")?,
            (true, false) => write!(f, "changes only under skipped names in {root}{skipped}")?,
            _ => write!(
                f,
                "{what} in {root}{skipped}; to see: rootbound changes{flags}; to take back: rootbound undo{flags}"
            )?,
        }
        if !self.dropped.is_empty() {
            let runs = self.dropped.join(", ");
            write!(f, "\n  to stay within --undo-limit, the history has dropped {runs}")?;
        }
        self.full_disk.iter().try_for_each(|advice| write!(f, "\n  {advice}"))
    }
}

/// What the run `number` has changed in `root`. `None` if that is nothing.
pub fn summary(root: &Path, number: u64) -> Outcome<Option<Summary>> {
    let Some(store) = History::open(root)?.filter(|store| store.last_active(number).is_some()) else {
        return Ok(None);
    };
    let run = number.to_string();
    let span = Span::find_in(store.clone(), root, &Target::Run(run.clone()))?;
    if span.is_for_a_worktree() {
        return Ok(None);
    }
    let skipped = span.skipped_names();
    let dropped = Vec::from_iter(store.notes(number).into_iter().filter_map(|note| match note {
        RunNote::Dropped(run) => Some(run),
        _ => None,
    }));
    let full_disk = store.advice_on_full_disk(&root_flag(root));
    let rewind = Rewind::new(root, span, Selection::default())?;
    let is_gits = |entry: &DiffEntry<'_>| root.ends_with(".git") || dot_git_above(entry.path).is_some();
    let (of_git, entries): (Vec<_>, Vec<_>) = rewind.entries().into_iter().partition(is_gits);
    let git = !of_git.is_empty()
        || !rewind.git.lines.is_empty()
        || rewind.repository.iter().any(|it| !it.entries().is_empty());
    let what = match (entries.is_empty(), git) {
        (true, false) if skipped.is_empty() && dropped.is_empty() && full_disk.is_none() => return Ok(None),
        (true, false) => String::new(),
        (true, true) => "changes to git's own files".into(),
        (false, true) => format!("{}, and git's own files,", tally(&entries)),
        (false, false) => tally(&entries),
    };
    let count = |kind| entries.iter().filter(|entry| entry.status == kind).count();
    Ok(Some(Summary {
        root: Escaped::path(root).to_string(),
        run,
        added: count(ChangeKind::Added),
        changed: count(ChangeKind::Changed),
        replaced: count(ChangeKind::Replaced),
        renamed: count(ChangeKind::Renamed),
        deleted: count(ChangeKind::Deleted),
        git,
        skipped,
        dropped,
        what,
        full_disk,
        flags: flags_for(&store, root, number),
    }))
}

/// Without options, the two commands take the latest run of the root around the working directory.
fn flags_for(store: &History, root: &Path, number: u64) -> String {
    let mut flags = root_flag(root);
    // A run that still lives may be the latest by the time that the user types the command.
    let is_newest = store.numbers().is_ok_and(|all| all.last() == Some(&number));
    if !is_newest
        || !store
            .live_runs()
            .is_ok_and(|live| live.iter().all(|&other| other == number))
    {
        flags += &format!(" --run {number}");
    }
    flags
}

fn root_flag(root: &Path) -> String {
    match std::env::current_dir().is_ok_and(|here| recorded_root_around(&here).as_deref() == Some(root)) {
        true => String::new(),
        false => format!(" --root {}", shell_word(root)),
    }
}
