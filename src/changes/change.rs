//! What is to become of one path of a root.

use std::borrow::Borrow;
use std::collections::BTreeMap;

use derive_more::Display;
use foldhash::HashSet;
use serde::Serialize;

use super::Item;
use crate::sys::path::{RelPath, Selection, ancestors};

/// A path where the root has `old`, and is to get `new`.
#[derive(Clone, Default)]
pub struct Change {
    pub path: RelPath,
    pub old: Option<Item>,
    pub new: Option<Item>,
    pub conflict: Option<Conflict>,
}

/// What the host has done to a path since the change to it was begun.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Conflict {
    #[display("the host has changed it")]
    Changed,
    #[display("the host has made it")]
    Made,
    #[display("the host has deleted it")]
    Deleted,
    /// A process has it open for writing.
    #[display("a process has it open for writing, and what that writes next would be lost")]
    Open,
    /// A ref would lose commits, although the host has left it alone.
    #[serde(rename = "changed")]
    #[display("it would lose commits that the host has")]
    Diverged,
}

impl Change {
    /// Whether a directory stays a directory, so that only its own attributes differ.
    pub fn is_between_dirs(&self) -> bool {
        self.old.as_ref().is_some_and(Item::is_dir) && self.leaves_dir()
    }

    /// Whether the path is a directory afterwards.
    pub fn leaves_dir(&self) -> bool {
        self.new.as_ref().is_some_and(Item::is_dir)
    }
}

impl Selection {
    /// The selected changes, and the new directories that they need.
    pub fn changes<T: Borrow<Change>>(&self, mut all: Vec<T>) -> Vec<T> {
        let added = all.iter().map(T::borrow).filter(|change| change.new.is_some());
        let named = added.filter(|change| self.names(&change.path));
        let needed: HashSet<_> = named.flat_map(|change| ancestors(&change.path)).collect();
        let is_wanted = |it: &Change| self.has(&it.path) || (needed.contains(&it.path) && !it.is_between_dirs());
        all.retain(|it| is_wanted(it.borrow()));
        all
    }
}

/// What `by_path` has beneath the directory `top`, each directory before what it holds.
pub fn beneath<'a, T>(
    by_path: &'a BTreeMap<RelPath, T>,
    top: &'a RelPath,
) -> impl Iterator<Item = (&'a RelPath, &'a T)> {
    // Paths sort by their bytes, so `a-b` comes between `a` and `a/b`.
    let near = by_path.range(top..);
    near.take_while(|(path, _)| path.bytes().starts_with(top.bytes()))
        .filter(move |(path, _)| path.starts_with(top) && *path != top)
}
