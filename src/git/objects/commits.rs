//! What a commit holds, and whether it is in the history of others.

use foldhash::HashSet;
use gix_hash::ObjectId;
use gix_object::{CommitRefIter, Kind as ObjectKind, TreeRefIter};

use super::ObjectReader;
use crate::git::refs::DAMAGED_HEAD;

/// Dates can be wrong. So they cut the search short only once it has read this many commits.
const THOROUGH: usize = 10_000;
const MAX_COMMITS: usize = 2_000_000;
/// A few small trees can name one another so that they hold more files than any disk.
const MAX_FILES: usize = 5_000_000;
const DAY: i64 = 24 * 60 * 60;

impl ObjectReader<'_> {
    /// Calls `visit` with the path, the mode and the id of all that `commit` holds, but for its directories.
    pub fn each_file(
        &mut self,
        commit: ObjectId,
        mut visit: impl FnMut(&[u8], u32, ObjectId),
    ) -> Result<(), &'static str> {
        let content = self.read(commit, ObjectKind::Commit).ok_or(DAMAGED_HEAD)?;
        let top = CommitRefIter::from_bytes(&content, commit.kind()).tree_id();
        let mut unread = vec![(Vec::new(), top.map_err(|_| DAMAGED_HEAD)?)];
        let mut count = 0;
        while let Some((prefix, id)) = unread.pop() {
            let tree = self.read(id, ObjectKind::Tree).ok_or(DAMAGED_HEAD)?;
            for entry in TreeRefIter::from_bytes(&tree, id.kind()) {
                let entry = entry.map_err(|_| DAMAGED_HEAD)?;
                let path = [&prefix[..], entry.filename].concat();
                if entry.mode.is_tree() {
                    unread.push(([&path[..], b"/"].concat(), entry.oid.into()));
                } else {
                    visit(&path, entry.mode.value().into(), entry.oid.into());
                }
                count += 1;
            }
            if count > MAX_FILES {
                return Err("HEAD has too many files");
            }
        }
        Ok(())
    }

    /// Whether `wanted` is one of `tips`, or an ancestor of one. Errs towards no.
    pub fn leads_to(&mut self, tips: impl IntoIterator<Item = ObjectId>, wanted: ObjectId) -> bool {
        let too_old = self
            .commit(wanted)
            .map_or(i64::MIN, |(date, _)| date.saturating_sub(DAY));
        let mut seen = HashSet::from_iter(tips);
        let mut unread = std::collections::VecDeque::from_iter(seen.iter().copied());
        while !seen.contains(&wanted) && seen.len() < MAX_COMMITS {
            let Some(id) = unread.pop_front() else { break };
            let found = self
                .commit(id)
                .filter(|(date, _)| *date >= too_old || seen.len() < THOROUGH);
            let parents = found.into_iter().flat_map(|(_, parents)| parents);
            unread.extend(parents.filter(|&parent| seen.insert(parent)));
        }
        seen.contains(&wanted)
    }

    /// The commits that are not here, although they are among `tips` or are parents of what is here.
    pub fn missing_ancestors(&mut self, tips: impl IntoIterator<Item = ObjectId>) -> Vec<ObjectId> {
        let mut seen = HashSet::from_iter(tips);
        let mut unread = Vec::from_iter(seen.iter().copied());
        let mut missing = Vec::new();
        while seen.len() < THOROUGH
            && let Some(id) = unread.pop()
        {
            match self.commit(id) {
                Some((_, parents)) => unread.extend(parents.into_iter().filter(|&parent| seen.insert(parent))),
                None => missing.push(id),
            }
        }
        missing
    }

    pub fn has_commit(&mut self, id: ObjectId) -> bool {
        self.commit(id).is_some()
    }

    /// Its date and its parents.
    fn commit(&mut self, id: ObjectId) -> Option<(i64, Vec<ObjectId>)> {
        let content = self.read(id, ObjectKind::Commit)?;
        let fields = || CommitRefIter::from_bytes(&content, id.kind());
        let date = fields().committer().map_or(i64::MAX, |committer| committer.seconds());
        Some((date, fields().parent_ids().collect()))
    }
}
