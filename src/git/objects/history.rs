//! Goes through the history of commits, and tells what one adds to others.

use std::collections::BinaryHeap;

use foldhash::{HashMap, HashSet};
use gix_hash::ObjectId;
use gix_object::{CommitRefIter, Kind as ObjectKind, TagRefIter, TreeRefIter};
use serde::{Deserialize, Serialize};

use super::{LookupError, ObjectReader};
use crate::sys::path::RelPath;

const TREE: u32 = 0o040_000;
const LINK: u32 = 0o120_000;
const SUBMODULE: u32 = 0o160_000;
/// How many tags may name one another.
const MAX_TAGS: usize = 16;
/// A few small trees can name one another so that they hold more files than any disk.
const MAX_ENTRIES: usize = 5_000_000;

/// What a commit or an index has at a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "(u32, String)", try_from = "(u32, String)")]
pub struct FileVersion {
    pub mode: u32,
    pub id: ObjectId,
}

pub struct Commit {
    pub id: ObjectId,
    pub tree: ObjectId,
    pub parents: Vec<ObjectId>,
    /// When its committer says that it was made, in seconds.
    pub date: i64,
}

/// Goes from some commits to their ancestors, the latest first. It reads the parents that each commit names, so `shallow`,
/// grafts, `refs/replace` and commit graphs have no say.
#[derive(Default)]
pub struct Ancestry {
    queue: BinaryHeap<(i64, ObjectId, ObjectId, Vec<ObjectId>)>,
    seen: HashSet<ObjectId>,
}

type TreeEntries = Vec<(Vec<u8>, FileVersion)>;

impl FileVersion {
    /// Git reads many modes as one of five.
    pub fn new(mode: u32, id: ObjectId) -> Self {
        let mode = match mode & 0o170_000 {
            0o100_000 if mode & 0o100 == 0 => 0o100_644,
            0o100_000 => 0o100_755,
            kind @ (TREE | LINK) => kind,
            _ => SUBMODULE,
        };
        Self { mode, id }
    }

    pub fn of_entry(entry: &gix_index::Entry) -> Self {
        Self::new(entry.mode.bits(), entry.id)
    }

    pub fn is_link(self) -> bool {
        self.mode == LINK
    }

    pub fn is_tree(self) -> bool {
        self.mode == TREE
    }

    pub fn is_submodule(self) -> bool {
        self.mode == SUBMODULE
    }
}

impl From<FileVersion> for (u32, String) {
    fn from(version: FileVersion) -> Self {
        (version.mode, version.id.to_string())
    }
}

impl TryFrom<(u32, String)> for FileVersion {
    type Error = &'static str;

    fn try_from((mode, hex): (u32, String)) -> Result<Self, Self::Error> {
        let id = ObjectId::from_hex(hex.as_bytes()).or(Err("not an object's id"))?;
        Ok(Self { mode, id })
    }
}

impl Ancestry {
    /// Goes on from `id` too, which may be a tag's. What cannot be read is left out.
    pub fn add(&mut self, objects: &mut ObjectReader<'_>, id: ObjectId) {
        if self.seen.insert(id)
            && let Some(commit) = objects.commit_at(id)
            && (commit.id == id || self.seen.insert(commit.id))
        {
            self.queue.push((commit.date, commit.id, commit.tree, commit.parents));
        }
    }

    pub fn next(&mut self, objects: &mut ObjectReader<'_>) -> Option<Commit> {
        let (date, id, tree, parents) = self.queue.pop()?;
        parents.iter().for_each(|&parent| self.add(objects, parent));
        Some(Commit {
            id,
            tree,
            parents,
            date,
        })
    }
}

impl ObjectReader<'_> {
    /// The commit `id`, or the one that the tag `id` leads to.
    pub fn commit_at(&mut self, mut id: ObjectId) -> Option<Commit> {
        for _ in 0..MAX_TAGS {
            if let Some(content) = self.read(id, ObjectKind::Commit) {
                let fields = || CommitRefIter::from_bytes(&content, id.kind());
                return Some(Commit {
                    id,
                    tree: fields().tree_id().ok()?,
                    parents: fields().parent_ids().collect(),
                    date: fields().committer().map_or(i64::MAX, |committer| committer.seconds()),
                });
            }
            let tag = self.read(id, ObjectKind::Tag)?;
            id = TagRefIter::from_bytes(&tag, id.kind()).target_id().ok()?;
        }
        None
    }

    /// The file that `commit` has at `path`.
    pub fn file_in(&mut self, commit: ObjectId, path: &RelPath) -> Result<Option<FileVersion>, LookupError> {
        let found = self.files_at(commit, std::slice::from_ref(path))?;
        Ok(found.get(path).map(|&(mode, id)| FileVersion::new(mode, id)))
    }

    /// Calls `visit` for each file of `tree` that none of the `others` has. It goes on past what cannot be read, and takes
    /// such a part of the `others` for empty.
    pub fn each_new_file(
        &mut self,
        tree: ObjectId,
        others: &[ObjectId],
        visit: impl FnMut(RelPath, FileVersion),
    ) -> Result<(), LookupError> {
        self.each_file_within(tree, others, &|_| true, visit)
    }

    /// The same, but only for the files and directories that are wanted.
    pub fn each_file_within(
        &mut self,
        tree: ObjectId,
        others: &[ObjectId],
        is_wanted: &dyn Fn(&RelPath) -> bool,
        mut visit: impl FnMut(RelPath, FileVersion),
    ) -> Result<(), LookupError> {
        let mut outcome = Ok(());
        let mut unread = vec![(RelPath::default(), tree, others.to_vec())];
        let mut count = 0;
        while let Some((dir, tree, others)) = unread.pop() {
            if others.contains(&tree) {
                continue;
            }
            let entries = match self.listing(tree) {
                Ok(entries) => entries,
                Err(error) => {
                    if outcome != Err(LookupError::Malformed) {
                        outcome = Err(error);
                    }
                    continue;
                }
            };
            let mut theirs = HashMap::<_, Vec<FileVersion>>::default();
            for other in others {
                for (name, version) in self.listing(other).unwrap_or_default() {
                    theirs.entry(name).or_default().push(version);
                }
            }
            count += (entries.len() + theirs.len()) * (1 + dir.bytes().len() / 256);
            if count > MAX_ENTRIES {
                return Err(LookupError::Malformed);
            }
            for (name, version) in entries {
                let theirs = theirs.get(&name).map_or(&[][..], Vec::as_slice);
                if theirs.contains(&version) {
                    continue;
                }
                // Git checks out a name with a slash as a path, and refuses one with `..`.
                let Some(path) = RelPath::parse(&name)
                    .ok()
                    .map(|name| dir.concat(&name))
                    .filter(is_wanted)
                else {
                    continue;
                };
                if version.is_tree() {
                    let trees = theirs.iter().filter(|other| other.is_tree());
                    unread.push((path, version.id, trees.map(|other| other.id).collect()));
                } else {
                    visit(path, version);
                }
            }
        }
        outcome
    }

    /// Those of `tree` and of the trees beneath it that cannot be read.
    pub fn missing_trees(&mut self, tree: ObjectId) -> Vec<ObjectId> {
        let mut seen = foldhash::HashSet::from_iter([tree]);
        let mut unread = vec![tree];
        let mut missing = Vec::new();
        while let Some(tree) = unread.pop() {
            let listing = self.listing(tree).inspect_err(|_| missing.push(tree));
            let trees = listing.into_iter().flatten().filter(|(_, it)| it.is_tree());
            unread.extend(trees.map(|(_, it)| it.id).filter(|&id| seen.insert(id)));
        }
        missing
    }

    /// As the tree has them, in any order and with any names.
    fn listing(&mut self, tree: ObjectId) -> Result<TreeEntries, LookupError> {
        // Git knows the empty tree without an object.
        if tree.is_empty_tree() {
            return Ok(Vec::new());
        }
        let content = self.read(tree, ObjectKind::Tree).ok_or(LookupError::Missing)?;
        let mut entries = Vec::new();
        for entry in TreeRefIter::from_bytes(&content, tree.kind()) {
            let entry = entry.or(Err(LookupError::Malformed))?;
            let version = FileVersion::new(entry.mode.value().into(), entry.oid.into());
            entries.push((entry.filename.to_vec(), version));
        }
        Ok(entries)
    }
}
