//! The paths that `diff`, `apply` and `discard` are given.

use std::path::PathBuf;

use foldhash::HashSet;

use super::Overlay;
use crate::changes::trees;
use crate::contain::door::Root;
use crate::sys::failure::{Failure, Outcome};
use crate::sys::path::{Escaped, Selection, path_inside};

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
            let path = path_inside(self.root.path(), given)?;
            let is_held = || {
                self.held_paths(&Selection::new(vec![path.clone()]))
                    .map(|paths| !paths.is_empty())
            };
            let is_in = |top: &Root| trees::inspect(top.dir(), &path).is_ok();
            let is_known = path.is_root() || is_in(&self.upper) || is_in(&self.root);
            if !(is_known || self.ledger.0.contains_key(&path) || changed.contains(&path) || is_held()?) {
                let shown = Escaped::path(given);
                let failure = Failure::bad_input(format!("{shown} is neither in the overlay nor in the root"));
                return Err(failure.remedy("write it relative to the root, as rootbound diff --stat lists it"));
            }
            selected.push(path);
        }
        Ok(Selection::new(selected))
    }
}
