//! The line with which a run ends.

use std::path::Path;

use super::{Rewind, Span, recorded_root_around};
use crate::changes::diff::{DiffEntry, tally};
use crate::changes::undo::record::{History, count_steps};
use crate::git::dot_git_above;
use crate::sys::failure::Outcome;
use crate::sys::path::{Escaped, Selection, shell_word};

/// Comparing takes a look at each path. The end of a run that has taken more steps than this does not wait for that.
const MAX_COMPARED: usize = 1000;

/// What the run `number` has changed in `root`, and how to see or undo that. `None` if it has changed nothing.
pub fn summary(root: &Path, number: u64) -> Outcome<Option<String>> {
    let Some(store) = History::open(root)?.filter(|store| store.last_active(number).is_some()) else {
        return Ok(None);
    };
    let log = store.log_text(number)?;
    let [made, changed, renamed, deleted] = ["add", "change", "rename", "remove"].map(|kind| count_steps(&log, kind));
    let what = if made + changed + renamed + deleted > MAX_COMPARED {
        format!(
            "many changes ({made} made, {changed} changed, {renamed} renamed, {deleted} deleted, counting each step)"
        )
    } else if let Some(what) = describe_changes(root, number)? {
        what
    } else {
        return Ok(None);
    };
    // Without options, the two commands take the latest run of the root around the working directory.
    let mut flags = String::new();
    if !std::env::current_dir().is_ok_and(|here| recorded_root_around(&here).as_deref() == Some(root)) {
        flags += &format!(" --root {}", shell_word(root));
    }
    if !store.numbers().is_ok_and(|numbers| numbers.last() == Some(&number)) {
        flags += &format!(" --since {number}");
    }
    let root = Escaped::path(root);
    Ok(Some(format!(
        "{what} in {root}; to see: rootbound changes{flags}; to take back: rootbound undo{flags}"
    )))
}

/// Counts the files that differ because of the run `number` alone. Git's own are only mentioned.
fn describe_changes(root: &Path, number: u64) -> Outcome<Option<String>> {
    let mut span = Span::find(root, Some(&number.to_string()))?;
    span.runs.truncate(1);
    let rewind = Rewind::new(root, span, Selection::default())?;
    let mut entries = rewind.entries();
    // What the host has added is none of the run's doing.
    entries.retain(|entry| entry.conflict.is_none() || entry.old.is_some());
    let is_gits = |entry: &DiffEntry<'_>| root.ends_with(".git") || dot_git_above(entry.path).is_some();
    let (of_git, entries): (Vec<_>, Vec<_>) = entries.into_iter().partition(is_gits);
    // `git status` alone rewrites the index.
    let has_git_changed = of_git.iter().any(|entry| !entry.path.bytes().ends_with(b"index"));
    Ok(match (entries.is_empty(), has_git_changed) {
        (true, false) => None,
        (true, true) => Some("changes to git's own files".into()),
        (false, true) => Some(format!("{}, and git's own files,", tally(&entries))),
        (false, false) => Some(tally(&entries)),
    })
}
