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

pub use super::{Change as PathChange, Conflict, Item, SourceLayer, read_item};
pub use folding::{fold_away, git_dir_above};
pub use patch::{Patch, Style};
pub use texts::Texts;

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
    fn has_owners(&self) -> bool;
}

impl ChangeKind {
    pub fn between(old: Option<&Item>, new: Option<&Item>) -> Self {
        match (old, new) {
            (None, _) => Self::Added,
            (_, None) => Self::Deleted,
            (Some(old), Some(new)) if old.stat.file_type == new.stat.file_type => Self::Changed,
            _ => Self::Replaced,
        }
    }
}

/// Such as `3 changes (2 added, 1 deleted)`.
pub fn tally(entries: &[DiffEntry<'_>]) -> String {
    let mut counts = BTreeMap::<ChangeKind, usize>::new();
    entries
        .iter()
        .for_each(|entry| *counts.entry(entry.status).or_default() += 1);
    let counts: Vec<_> = counts
        .iter()
        .map(|(status, count)| format!("{count} {status:?}").to_lowercase())
        .collect();
    match entries.len() {
        0 => "no changes".into(),
        total => format!("{} ({})", counted(total, "change"), counts.join(", ")),
    }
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
