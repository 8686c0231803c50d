//! Finds the files that must not be replaced or deleted yet, because a process would go on writing to the old one.

use std::time::Duration;

use rustix::fs::OFlags;

use super::{Conflict, Item, PathChange};
use crate::contain::door::Root;
use crate::sys;

/// A mount hears of a close only after the caller has gone on. So a file that is open gets this long to be closed.
const GRACE: Duration = Duration::from_millis(100);

/// Makes a conflict of each of `changes` whose old file is open for writing.
pub fn mark_open_files<'a>(root: &Root, changes: impl Iterator<Item = &'a mut PathChange>) {
    let is_open = |change: &PathChange| change.old.as_ref().is_some_and(|old| old.is_being_written(root));
    let open = Vec::from_iter(changes.filter(|change| change.conflict.is_none() && is_open(change)));
    if !open.is_empty() {
        std::thread::sleep(GRACE);
    }
    for change in open.into_iter().filter(|change| is_open(change)) {
        change.conflict = Some(Conflict::Open);
    }
}

impl Item {
    /// Whether any process has this file of `root` open or mapped for writing. False if that cannot be told, as for
    /// another user's file.
    pub fn is_being_written(&self, root: &Root) -> bool {
        let ask = || {
            let (object, stat) = root.dir().inspect(&self.at)?;
            sys::has_writers(&object.open(&stat, OFlags::RDONLY)?)
        };
        self.stat.is_regular() && ask() == Ok(true)
    }
}
