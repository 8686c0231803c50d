//! Changes that wait for a review, as a reader wants them. Both overlays and held changes are shown through this.

mod patch;
mod texts;

use std::collections::BTreeMap;

use rustix::fs::FileType;
use rustix::io::Errno;
use serde::Serialize;

pub use patch::{Patch, Style};
pub use texts::Texts;

use crate::backing::Stat;
use crate::overlayfs::Xattrs;
use crate::path::RelPath;
use crate::tree::Kind;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SourceLayer {
    /// An overlay's upper layer, or the store of held changes.
    Upper,
    Root,
}

/// One thing in a layer, as it was when it was scanned.
#[derive(Clone)]
pub struct Item {
    pub layer: SourceLayer,
    /// Its path in that layer. Beneath a renamed directory, that is not the path at which the overlay shows it.
    pub at: RelPath,
    pub stat: Stat,
    pub link: Option<Vec<u8>>,
    pub xattrs: Xattrs,
}

/// What the host has done to a path since the change to it was begun.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Conflict {
    Changed,
    Made,
    Deleted,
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

impl Item {
    pub fn is_dir(&self) -> bool {
        self.stat.kind() == Kind::Dir
    }

    pub fn type_name(&self) -> &'static str {
        match self.stat.file_type {
            FileType::RegularFile => "file",
            FileType::Directory => "directory",
            FileType::Symlink => "symlink",
            FileType::Fifo => "fifo",
            FileType::Socket => "socket",
            _ => "device",
        }
    }

    pub fn has_content(&self) -> bool {
        self.stat.is_regular() || self.link.is_some()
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
