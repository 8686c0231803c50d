//! Sets of paths, each with all beneath it. A question costs the same however many paths there are.

use std::path::PathBuf;

use foldhash::HashSet;

use super::{Overlay, PathChange};
use crate::access::Root;
use crate::failure::{Failure, Outcome};
use crate::path::{Escaped, RelPath, path_inside};

#[derive(Default)]
pub struct Subtrees(HashSet<RelPath>);

impl Subtrees {
    pub fn insert(&mut self, top: RelPath) {
        self.0.insert(top);
    }

    /// Whether `path` is one of the tops, or lies beneath one.
    pub fn has(&self, path: &RelPath) -> bool {
        self.tops_above(path).next().is_some()
    }

    /// The tops that `path` starts with, the nearest first.
    pub fn tops_above(&self, path: &RelPath) -> impl Iterator<Item = &RelPath> {
        let start = (!self.0.is_empty()).then(|| path.clone());
        std::iter::successors(start, parent).filter_map(|path| self.0.get(&path))
    }
}

impl FromIterator<RelPath> for Subtrees {
    fn from_iter<I: IntoIterator<Item = RelPath>>(tops: I) -> Self {
        Self(tops.into_iter().collect())
    }
}

pub fn parent(path: &RelPath) -> Option<RelPath> {
    let mut above = path.clone();
    above.pop().then_some(above)
}

/// The directories above `path`, from its parent up to the root.
pub fn ancestors(path: &RelPath) -> impl Iterator<Item = RelPath> + use<> {
    std::iter::successors(parent(path), parent)
}

/// The paths that a command was given, with all beneath them. None at all selects everything.
pub struct Selection {
    pub(super) paths: Vec<RelPath>,
    subtrees: Subtrees,
    above: HashSet<RelPath>,
}

impl Selection {
    pub(super) fn new(paths: Vec<RelPath>) -> Self {
        Self {
            subtrees: paths.iter().cloned().collect(),
            above: paths.iter().flat_map(ancestors).collect(),
            paths,
        }
    }

    pub fn has(&self, path: &RelPath) -> bool {
        self.paths.is_empty() || self.subtrees.has(path)
    }

    /// Whether something that is selected lies beneath `path`.
    pub(super) fn is_beneath(&self, path: &RelPath) -> bool {
        self.above.contains(path)
    }

    /// Whether `path` is selected, or lies above something that is.
    pub fn touches(&self, path: &RelPath) -> bool {
        self.has(path) || self.is_beneath(path)
    }

    /// The selected changes, and the new directories that they need.
    pub fn changes(&self, mut all: Vec<PathChange>) -> Vec<PathChange> {
        let added = all.iter().filter(|change| change.new.is_some());
        let named = added.filter(|change| self.subtrees.0.contains(&change.path));
        let needed: HashSet<_> = named.flat_map(|change| ancestors(&change.path)).collect();
        all.retain(|change| self.has(&change.path) || (needed.contains(&change.path) && !change.is_between_dirs()));
        all
    }
}

impl Overlay {
    /// Reads paths that are relative to the root, or absolute and inside it.
    pub fn select(&self, paths: &[PathBuf]) -> Outcome<Selection> {
        // What lies in a renamed directory is in neither layer under that path, and only a scan finds it.
        let changed = std::cell::LazyCell::new(|| {
            let changes = self.scan().changes.into_iter();
            changes.map(|change| change.path).collect::<HashSet<_>>()
        });
        let mut selected = Vec::new();
        for given in paths {
            let (path, shown) = (path_inside(self.root.path(), given)?, Escaped::path(given));
            let is_held = || {
                self.held_paths(&Selection::new(vec![path.clone()]))
                    .map(|paths| !paths.is_empty())
            };
            let is_in = |top: &Root| {
                let found = top.dir().descend_to_parent(&path);
                found.and_then(|(dir, name)| dir.stat(name)).is_ok()
            };
            let is_known = path.is_root() || is_in(&self.upper) || is_in(&self.root);
            if !(is_known || self.ledger.0.contains_key(&path) || changed.contains(&path) || is_held()?) {
                let failure = Failure::bad_input(format!("{shown} is neither in the overlay nor in the root"));
                return Err(failure.remedy("write it relative to the root, as rootbound diff --stat lists it"));
            }
            selected.push(path);
        }
        Ok(Selection::new(selected))
    }
}
