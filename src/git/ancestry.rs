//! Tells whether one commit is in the history of others.

use foldhash::HashSet;
use gix_hash::ObjectId;
use gix_object::{CommitRefIter, Kind as ObjectKind};

use super::ObjectReader;

/// Dates can be wrong. So they cut the search short only once it has read this many commits.
const THOROUGH: usize = 10_000;
const MAX_COMMITS: usize = 2_000_000;
const DAY: i64 = 24 * 60 * 60;

impl ObjectReader<'_> {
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
        let (mut unread, mut missing) = (Vec::from_iter(seen.iter().copied()), Vec::new());
        while let Some(id) = unread.pop().filter(|_| seen.len() < THOROUGH) {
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
