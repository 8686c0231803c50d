//! For `undo`: the objects that are about to come back, and a walk through the recent part of a history.

use foldhash::HashMap;
use gix_hash::ObjectId;

use super::ObjectReader;
use crate::contain::door::Dir;
use crate::sys::path::RelPath;

impl ObjectReader<'_> {
    /// Call this before anything is read. What is at `source` beneath `dir` counts as the file `path` of the git directory.
    pub fn add_file(&mut self, path: &RelPath, dir: Dir, source: RelPath) {
        self.common.added.insert(path.clone(), (dir, source));
    }

    /// Walks from each of `tips` through the commits that `goes_on` accepts, given their ids and dates. Returns those, each
    /// with the number of the first tip that leads to it.
    pub fn reach(
        &mut self,
        tips: impl IntoIterator<Item = ObjectId>,
        goes_on: impl Fn(ObjectId, i64) -> bool,
    ) -> HashMap<ObjectId, usize> {
        let mut reached = HashMap::default();
        let mut seen = foldhash::HashSet::default();
        for (number, tip) in tips.into_iter().enumerate() {
            let mut unread = vec![tip];
            while let Some(id) = unread.pop() {
                if seen.insert(id)
                    && let Some(commit) = self.commit_at(id)
                    && goes_on(commit.id, commit.date)
                {
                    reached.entry(commit.id).or_insert(number);
                    unread.extend(commit.parents);
                }
            }
        }
        reached
    }
}
