//! Shows changes to a reader, for `diff`, `held diff` and `changes`.
//!
//! A [`DiffEntry`] is one line of a list, and a [`Patch`] writes entries in git's format. Each feature knows where the
//! content of its changes is, and gives it as [`Contents`]. Nothing here writes to a root or a store.

mod folding;
mod patch;
mod texts;

use std::collections::BTreeMap;

use rustix::io::Errno;
use serde::Serialize;

pub use folding::fold_away;
pub use patch::{Patch, Style};
pub use texts::Texts;

use super::{Change, Conflict, Item};
use crate::sys::path::RelPath;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ChangeKind {
    Added,
    Changed,
    /// Another type of thing has taken the name.
    Replaced,
    Renamed,
    Deleted,
}

/// One change as it is listed. It joins both halves of a move.
#[derive(Clone, Copy)]
pub struct DiffEntry<'a> {
    pub status: ChangeKind,
    pub path: &'a RelPath,
    /// For a rename, `old.at` is where it came from.
    pub old: Option<&'a Item>,
    pub new: Option<&'a Item>,
    pub conflict: Option<Conflict>,
}

/// Where the content of items is.
pub trait Contents {
    /// The error says why the content cannot be shown.
    fn texts(&self, old: Option<&Item>, new: Option<&Item>) -> Result<Texts, String>;
    /// Whether a change of owner can be seen, and would land.
    fn has_owners(&self) -> bool {
        false
    }
}

impl<'a> DiffEntry<'a> {
    pub fn of(change: &'a Change) -> Self {
        Self::between(change, change.old.as_ref(), change.new.as_ref())
    }

    /// The entry for `change` if it leads from `old` to `new`, which may be its own two sides in either order.
    pub fn between(change: &'a Change, old: Option<&'a Item>, new: Option<&'a Item>) -> Self {
        let status = match (old, new) {
            (None, _) => ChangeKind::Added,
            (_, None) => ChangeKind::Deleted,
            (Some(old), Some(new)) if old.stat.file_type == new.stat.file_type => ChangeKind::Changed,
            _ => ChangeKind::Replaced,
        };
        Self {
            status,
            path: &change.path,
            old,
            new,
            conflict: change.conflict,
        }
    }
}

/// Makes one entry of the two halves of each move. `moves` has the index of each addition, with that of its deletion.
pub fn join_moves(
    mut entries: Vec<DiffEntry<'_>>,
    moves: impl IntoIterator<Item = (usize, usize)>,
) -> Vec<DiffEntry<'_>> {
    let mut is_joined = vec![false; entries.len()];
    for (addition, deletion) in moves {
        entries[addition] = DiffEntry {
            status: ChangeKind::Renamed,
            old: entries[deletion].old,
            conflict: entries[addition].conflict.or(entries[deletion].conflict),
            ..entries[addition]
        };
        is_joined[deletion] = true;
    }
    let left = entries.into_iter().zip(is_joined).filter(|(_, is_joined)| !is_joined);
    left.map(|(entry, _)| entry).collect()
}

/// Such as `3 changes (2 added, 1 deleted)`.
pub fn tally(entries: &[DiffEntry<'_>]) -> String {
    if entries.is_empty() {
        return "no changes".into();
    }
    let mut counts = BTreeMap::<ChangeKind, usize>::new();
    for entry in entries {
        *counts.entry(entry.status).or_default() += 1;
    }
    let counts = Vec::from_iter(counts.iter().map(|(status, count)| format!("{count} {status:?}")));
    format!("{} ({})", counted(entries.len(), "change"), counts.join(", ")).to_lowercase()
}

/// Such as `1 change` or `2 changes`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn unreadable(errno: Errno) -> String {
    match errno {
        Errno::XDEV => "another filesystem is mounted there".into(),
        Errno::STALE => "it changed while it was being read".into(),
        errno => format!("it cannot be read: {errno}"),
    }
}

#[cfg(test)]
mod tests;
