//! Finds the files that must not be replaced or deleted yet, because a process would go on writing to the old one.

use std::time::Duration;

use foldhash::HashSet;

use crate::changes::plan::Step;
use crate::changes::{Conflict, trees};
use crate::contain::door::Root;
use crate::sys::has_writers;
use crate::sys::path::RelPath;

/// A mount hears of a close only after the caller has gone on. So a file that is open gets this long to be closed.
const GRACE: Duration = Duration::from_millis(100);

/// Makes a conflict of each step whose old file is open for writing, unless that file is only moved or gets other
/// attributes.
pub(super) fn mark(root: &Root, steps: &mut [Step]) {
    let unpatched = steps
        .iter()
        .filter_map(Step::origin)
        .filter(|origin| origin.patch.is_none());
    let survivors = unpatched.filter_map(|origin| origin.survivor.as_ref());
    let staying = HashSet::from_iter(survivors.map(|item| item.stat.identity));
    let is_open = |step: &&mut Step| {
        let old = step.change.old.as_ref();
        let goes = old.is_some_and(|old| old.stat.is_regular() && !staying.contains(&old.stat.identity));
        goes && step.change.conflict.is_none() && is_being_written(root, &step.change.path)
    };
    let open = Vec::from_iter(steps.iter_mut().filter(is_open));
    if !open.is_empty() {
        std::thread::sleep(GRACE);
    }
    for step in open.into_iter().filter(is_open) {
        step.change.conflict = Some(Conflict::Open);
    }
}

/// False if that cannot be told, as for another user's file.
pub(super) fn is_being_written(root: &Root, path: &RelPath) -> bool {
    trees::open_file(root.dir(), path).and_then(|(file, _)| has_writers(&file)) == Ok(true)
}
