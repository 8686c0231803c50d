//! Finds single paths in a commit. Only the trees on the way to them are read, and each of those once.

use std::collections::BTreeMap;

use gix_hash::ObjectId;
use gix_object::{CommitRefIter, Kind as ObjectKind, TreeRefIter};

use super::ObjectReader;
use crate::sys::path::RelPath;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LookupError {
    /// The commit, or a tree on the way, is not in the repository.
    Missing,
    /// A tree has a name twice, out of order or with a slash. Git could then find what this search does not.
    Malformed,
}

impl ObjectReader<'_> {
    /// The mode and the id of each of `paths` at which `commit` has a file, a link or a submodule.
    pub fn files_at(
        &mut self,
        commit: ObjectId,
        paths: &[RelPath],
    ) -> Result<BTreeMap<RelPath, (u32, ObjectId)>, LookupError> {
        let content = self.read(commit, ObjectKind::Commit).ok_or(LookupError::Missing)?;
        let top = CommitRefIter::from_bytes(&content, commit.kind()).tree_id();
        let top = top.or(Err(LookupError::Malformed))?;
        let mut unread = vec![(top, Vec::from_iter(paths.iter().map(|path| (path, path.bytes()))))];
        let mut found = BTreeMap::new();
        while let Some((tree, wanted)) = unread.pop() {
            let entries = self.entries_of(tree)?;
            let mut deeper = BTreeMap::<ObjectId, Vec<_>>::new();
            for (path, rest) in wanted {
                // A directory is listed with its slash.
                let end = memchr::memchr(b'/', rest).map_or(rest.len(), |slash| slash + 1);
                match entries.get(&rest[..end]) {
                    Some(&file) if end == rest.len() => drop(found.insert(path.clone(), file)),
                    Some((_, id)) => deeper.entry(*id).or_default().push((path, &rest[end..])),
                    None => {}
                }
            }
            unread.extend(deeper);
        }
        Ok(found)
    }

    /// By name. That of a directory ends with a slash, which is how git sorts it.
    fn entries_of(&mut self, tree: ObjectId) -> Result<BTreeMap<Vec<u8>, (u32, ObjectId)>, LookupError> {
        let mut entries = BTreeMap::<Vec<u8>, _>::new();
        // Git knows this one without storing it.
        if tree.is_empty_tree() {
            return Ok(entries);
        }
        let content = self.read(tree, ObjectKind::Tree).ok_or(LookupError::Missing)?;
        for entry in TreeRefIter::from_bytes(&content, tree.kind()) {
            let entry = entry.or(Err(LookupError::Malformed))?;
            let name: &[u8] = entry.filename;
            let key = [name, if entry.mode.is_tree() { b"/" } else { b"" }].concat();
            let is_in_order = entries.last_key_value().is_none_or(|(last, _)| *last < key);
            if !is_in_order || entries.contains_key(name) || name.is_empty() || name.contains(&b'/') {
                return Err(LookupError::Malformed);
            }
            entries.insert(key, (entry.mode.kind() as u32, entry.oid.into()));
        }
        Ok(entries)
    }
}
