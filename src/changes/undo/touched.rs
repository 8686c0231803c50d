//! Tells whether the runs of a span have touched a path, so that a path which they have not is not passed over in silence.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use foldhash::{HashMap, HashSet};

use super::Span;
use super::record::UndoStep;
use super::span::find_checkpoint;
use crate::sys::failure::Outcome;
use crate::sys::path::{RelPath, Subtrees, ancestors};

impl Span {
    /// Those of `paths` in `root` that a step has changed, or changed something beneath.
    pub fn touched(&self, root: &Path, paths: &[RelPath]) -> Outcome<HashSet<RelPath>> {
        let tops = Subtrees::from_iter(paths.iter().cloned());
        let mut touched = HashSet::default();
        let mut linked = HashSet::default();
        let mut moved_to = HashMap::default();
        self.backwards(|_, step| {
            touched.extend(step.paths().flat_map(|path| tops.tops_above(path)).cloned());
            match step {
                UndoStep::Change { before, .. } | UndoStep::Write { before, .. } if before.has_other_names() => {
                    linked.insert(before.version.ino);
                }
                UndoStep::Rename { from, to, moved, other } if moved.is_dir() || other.is_some() => {
                    moved_to.entry(to.clone()).or_insert(to.clone());
                    moved_to.insert(from, to);
                }
                _ => {}
            }
        })?;
        // No step names what a renamed directory holds, or a file's other names.
        let look = |path: &RelPath| root.join(path.as_path()).symlink_metadata().ok();
        let was_carried = |path: &RelPath| {
            let has_it = |dir: RelPath| {
                let to = moved_to.get(&dir);
                to.is_some_and(|to| look(to).is_none() || look(&to.concat(&path.below(&dir))).is_some())
            };
            ancestors(path).any(has_it)
        };
        let is_linked = |path: &RelPath| look(path).is_some_and(|file| linked.contains(&file.ino()));
        touched.extend(
            (paths
                .iter()
                .filter(|path| path.is_root() || was_carried(path) || is_linked(path)))
            .cloned(),
        );
        Ok(touched)
    }

    /// A path that a step has changed, and that ends in the names of `end`.
    pub fn touched_ending_in(&self, end: &RelPath) -> Option<RelPath> {
        let ends_so = |path: &&RelPath| path.names().rev().take(end.depth()).eq(end.names().rev());
        let mut found = None;
        let visit = |_, step: UndoStep| found = step.paths().find(ends_so).cloned().or(found.take());
        self.backwards(visit).ok().and(found)
    }

    /// Whether `--run` would take `word`.
    pub fn is_id_or_name(&self, word: &str) -> bool {
        matches!(find_checkpoint(&self.store, word), Ok(Some(_)))
    }
}
