//! Looks up, compares and changes the entries of an index.

use std::collections::BTreeSet;
use std::ops::Range;

use gix_hash::ObjectId;
use gix_index::Entry;
use gix_index::entry::{Flags, Mode, Stat};
use gix_object::{Kind as ObjectKind, TreeRefIter};

use super::{Index, MAX_INDEX, NamedEntry, meaning_of, order};
use crate::git::ObjectReader;

/// An entry without a conflict. It has no times, so git reads the file to see whether that has changed.
pub fn new_entry(mode: u32, id: ObjectId) -> Entry {
    let mut state = gix_index::State::new(id.kind());
    let mode = Mode::from_bits_retain(mode);
    state.dangerously_push_entry(Stat::default(), id, Flags::empty(), mode, "".into());
    state.entries()[0].clone()
}

impl Index {
    /// The entries of `path`. It has several while it has a conflict.
    pub fn at(&self, path: &[u8]) -> &[NamedEntry] {
        &self.entries[self.range(path, |found| found == path)]
    }

    /// The entries whose paths start with `prefix`.
    pub fn beneath(&self, prefix: &[u8]) -> &[NamedEntry] {
        &self.entries[self.range(prefix, |found| found.starts_with(prefix))]
    }

    /// The paths at which `other` has something else staged. What git changes when it only refreshes does not count.
    pub fn differences<'a>(&'a self, other: &'a Self) -> BTreeSet<&'a [u8]> {
        let mut paths = BTreeSet::new();
        let (mut ours, mut theirs) = (self.entries.as_slice(), other.entries.as_slice());
        loop {
            let side = match (ours.first(), theirs.first()) {
                (Some(a), Some(b)) if a.0 == b.0 && a.1.id == b.1.id && meaning_of(&a.1) == meaning_of(&b.1) => {
                    (ours, theirs) = (&ours[1..], &theirs[1..]);
                    continue;
                }
                (Some(a), Some(b)) if order(a, b).is_le() => &mut ours,
                (Some(_), None) => &mut ours,
                (_, Some(_)) => &mut theirs,
                (None, None) => return paths,
            };
            paths.extend(side.split_off_first().map(|(path, _)| path.as_slice()));
        }
    }

    /// Gives `path` these `entries` in place of its own. With none, it is no longer tracked.
    ///
    /// No commit can hold a file and a directory of one name, so new entries displace those above and beneath `path`.
    /// A sparse directory above it has to be expanded first.
    pub fn set(&mut self, path: &[u8], entries: impl IntoIterator<Item = Entry>) {
        let mut entries = Vec::from_iter(entries.into_iter().map(|entry| (path.to_vec(), entry)));
        entries.sort_by(order);
        if !entries.is_empty() {
            for slash in memchr::memchr_iter(b'/', path) {
                self.set(&path[..slash], []);
            }
            let prefix = [path, b"/"].concat();
            self.entries
                .drain(self.range(&prefix, |found| found.starts_with(&prefix)));
        }
        self.entries.splice(self.range(path, |found| found == path), entries);
    }

    /// Gives `path` the entries that it has in `other`, or none.
    pub fn set_as_in(&mut self, path: &[u8], other: &Self) {
        self.set(
            path,
            other.at(path).iter().map(|(_, entry)| other.for_a_later_index(entry)),
        );
    }

    /// Whether one entry stands for a whole directory, which a sparse checkout leaves out.
    pub fn is_sparse(&self) -> bool {
        self.entries.iter().any(|(_, entry)| entry.mode.is_sparse())
    }

    /// Replaces each sparse directory with its files. Git puts them together again when it next writes the index.
    pub fn expand_sparse(&mut self, objects: &mut ObjectReader<'_>) -> Result<(), &'static str> {
        const UNREADABLE: &str = "a sparse directory in the index cannot be read";
        let sparse = self.entries.iter().filter(|(_, entry)| entry.mode.is_sparse());
        let mut unread = Vec::from_iter(sparse.map(|(prefix, entry)| (prefix.clone(), entry.id)));
        let mut files = Vec::new();
        let mut size = 0;
        while let Some((prefix, id)) = unread.pop() {
            let tree = objects.read(id, ObjectKind::Tree).ok_or(UNREADABLE)?;
            for item in TreeRefIter::from_bytes(&tree, id.kind()) {
                let item = item.map_err(|_| UNREADABLE)?;
                let path = [&prefix[..], item.filename].concat();
                // A few small trees can name one another so that they hold more files than any disk.
                size += (path.len() + size_of::<Entry>()) as u64;
                if size > MAX_INDEX {
                    return Err(UNREADABLE);
                }
                if item.mode.is_tree() {
                    unread.push(([&path[..], b"/"].concat(), item.oid.into()));
                } else {
                    let mut entry = new_entry(item.mode.kind() as u32, item.oid.into());
                    entry.flags = Flags::SKIP_WORKTREE;
                    files.push((path, entry));
                }
            }
        }
        self.entries.retain(|(_, entry)| !entry.mode.is_sparse());
        self.entries.extend(files);
        self.entries.sort_by(order);
        Ok(())
    }

    /// Where the entries lie that start at `first` and for which `belongs` holds.
    fn range(&self, first: &[u8], belongs: impl Fn(&[u8]) -> bool) -> Range<usize> {
        let start = self.entries.partition_point(|(path, _)| path.as_slice() < first);
        start..start + self.entries[start..].partition_point(|(path, _)| belongs(path))
    }
}
