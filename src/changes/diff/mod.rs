//! The model of a change, and how it is shown. `diff`, `held diff` and `changes` all use it.

mod folding;
mod item;
mod open_files;
mod patch;
mod texts;

use std::collections::BTreeMap;

use foldhash::HashSet;
use rustix::io::Errno;
use serde::Serialize;

pub use folding::{fold_away, git_dir_above};
pub use item::{Item, SourceLayer, read_item};
pub use open_files::mark_open_files;
pub use patch::{Patch, Style};
pub use texts::Texts;

use crate::sys::path::{RelPath, Selection, ancestors};

/// A path where the root has `old`, and is to get `new`.
#[derive(Clone)]
pub struct PathChange {
    pub path: RelPath,
    pub old: Option<Item>,
    pub new: Option<Item>,
    pub conflict: Option<Conflict>,
}

/// What the host has done to a path since the change to it was begun.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Conflict {
    Changed,
    Made,
    Deleted,
    /// A process has it open for writing.
    Open,
    /// A ref would lose commits, although the host has left it alone.
    #[serde(rename = "changed")]
    Diverged,
}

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

impl PathChange {
    /// Whether a directory stays a directory, so that only its own attributes differ.
    pub fn is_between_dirs(&self) -> bool {
        self.old.as_ref().is_some_and(Item::is_dir) && self.new.as_ref().is_some_and(Item::is_dir)
    }
}

impl Selection {
    /// The selected changes, and the new directories that they need.
    pub fn changes(&self, mut all: Vec<PathChange>) -> Vec<PathChange> {
        let added = all.iter().filter(|change| change.new.is_some());
        let named = added.filter(|change| self.names(&change.path));
        let needed: HashSet<_> = named.flat_map(|change| ancestors(&change.path)).collect();
        all.retain(|change| self.has(&change.path) || (needed.contains(&change.path) && !change.is_between_dirs()));
        all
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
