//! An overlay's changes as a reader wants them, with each move as one entry.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::Overlay;
use crate::changes::diff::{Contents, DiffEntry, Texts, join_moves};
use crate::changes::{Change, Item};
use crate::sys::path::RelPath;

/// How many deleted files of one size and time are considered for an added one.
const CANDIDATES: usize = 64;

impl Overlay {
    /// One entry for each change, except that a deletion which is half of a move goes into the entry of the addition.
    pub fn entries<'a>(&self, changes: impl IntoIterator<Item = &'a Change>) -> Vec<DiffEntry<'a>> {
        let changes = Vec::from_iter(changes);
        let entries = changes.iter().copied().map(DiffEntry::of).collect();
        join_moves(entries, self.renames(&changes))
    }

    /// From additions to the deletions that they came from, both by their index in `changes`. The layers need
    /// not say what was moved, but a move keeps a file's time and content.
    fn renames(&self, changes: &[&Change]) -> HashMap<usize, usize> {
        let mut deleted = BTreeMap::<&RelPath, (usize, &Item)>::new();
        let mut added = BTreeMap::<&RelPath, (usize, &Item)>::new();
        for (index, change) in changes.iter().enumerate() {
            match (&change.old, &change.new) {
                (Some(old), None) => deleted.insert(&change.path, (index, old)),
                (None, Some(new)) => added.insert(&change.path, (index, new)),
                _ => None,
            };
        }

        // First, pair files. An added file is compared with one deleted file of its size and time: the one whose path
        // ends most like its own.
        let key = |item: &Item| (item.stat.size, item.stat.mtime.tv_sec, item.stat.mtime.tv_nsec);
        let mut by_key = HashMap::<_, Vec<_>>::default();
        for (&path, &(index, item)) in deleted.iter().filter(|(_, (_, item))| !item.is_dir()) {
            by_key.entry(key(item)).or_default().push((path, index, item));
        }
        let mut files = Vec::new();
        let mut dirs = BTreeMap::new();
        for (&to, &(index, new)) in added.iter().filter(|(_, (_, item))| !item.is_dir()) {
            let candidates = by_key.get(&key(new)).into_iter().flatten().take(CANDIDATES);
            let best = candidates.max_by_key(|(from, ..)| shared_ending(from, to));
            let Some(&(from, source, _)) = best.filter(|(.., old)| self.has_same_content(old, new)) else {
                continue;
            };
            files.push((index, source));
            // If `a/x/f` became `b/x/f`, with `a` deleted and `b` added, then `a` was moved as a whole. Climb both
            // paths to find the highest such pair. `dirs` maps its new path to its old one.
            let mut above = (from.clone(), to.clone());
            let mut top = None;
            for _ in 0..shared_ending(from, to) {
                if above.0.pop() && above.1.pop() && deleted.contains_key(&above.0) && added.contains_key(&above.1) {
                    top = Some(above.clone());
                }
            }
            dirs.extend(top.map(|(from, to)| (to, from)));
        }

        // Second, pair all that is in a moved directory by its path, so that a file that was also edited counts too.
        let mut renames = HashMap::default();
        let mut used = HashSet::default();
        for (&to, &(index, new)) in &added {
            let mut top = to.clone();
            while !dirs.contains_key(&top) && top.pop() {}
            let Some(old_top) = dirs.get(&top) else { continue };
            let from = old_top.concat(&to.below(&top));
            if let Some(&(source, old)) = deleted.get(&from)
                && old.stat.file_type == new.stat.file_type
                && used.insert(source)
            {
                renames.insert(index, source);
            }
        }
        // Last come the files that moved by themselves. No deletion is the source of two renames.
        for (index, source) in files {
            if !renames.contains_key(&index) && used.insert(source) {
                renames.insert(index, source);
            }
        }
        renames
    }
}

/// How many last names two paths have in common.
fn shared_ending(a: &RelPath, b: &RelPath) -> usize {
    let pairs = a.names().rev().zip(b.names().rev());
    pairs.take_while(|(a, b)| a == b).count()
}

impl Contents for Overlay {
    fn texts(&self, old: Option<&Item>, new: Option<&Item>) -> Result<Texts, String> {
        if old.zip(new).is_some_and(|(old, new)| self.has_same_content(old, new)) {
            return Ok(Texts::default());
        }
        Texts::read(old, new, |item, limit| self.read(item, limit))
    }

    fn has_owners(&self) -> bool {
        self.privileged
    }
}
