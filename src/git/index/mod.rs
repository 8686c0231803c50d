//! Reads, edits and writes an index, of any version, split or sparse.

mod cached_trees;
mod changes;
mod edit;
mod flaws;
mod layout;
mod write;

use std::time::UNIX_EPOCH;

use gix_hash::{Kind as HashKind, ObjectId};
use gix_index::entry::Flags;
use gix_index::entry::stat::Time;
use gix_index::extension::Link;
use gix_index::{State, Version, decode};
use rustix::fs::Timespec;

use cached_trees::CachedTree;
pub use changes::{MARK_SIGNATURE, Staged, StagedChange, is_only_refreshed};
pub use edit::new_entry;
pub use flaws::{is_shared_index, is_valid_path};

use super::refs::git_path;
use super::{Entry, Files, problem};
use crate::contain::door::{Dir, Object};
use crate::sys::path::RelPath;
use crate::sys::sha256;

/// For the file, and for the sum of its names.
pub const MAX_INDEX: u64 = 256 << 20;

/// An entry, with its path from the top of the work tree.
pub type NamedEntry = (Vec<u8>, gix_index::Entry);

/// What an index holds. The two files of a split index count as one.
#[derive(Clone, Default)]
pub struct Index {
    /// Sorted by path, and then by stage.
    pub entries: Vec<NamedEntry>,
    /// When the file was written, in seconds.
    pub modified: i64,
    pub resolved: Vec<Resolved>,
    hash: HashKind,
    /// Whether it has version 4, in which a name borrows from the one before.
    is_compressed: bool,
    /// Whether the file has its entries out of order, which git never writes.
    was_unsorted: bool,
    /// `None` if the file's record of them is damaged.
    cached_trees: Option<Vec<CachedTree>>,
    /// A split index holds only what differs from a shared one, which this names.
    link: Option<Link>,
}

/// A conflict that was resolved, and that `git checkout --merge` makes into entries again.
#[derive(Clone, Debug, PartialEq)]
pub struct Resolved {
    pub path: Vec<u8>,
    /// The mode and the id of the base, of our side and of theirs.
    pub stages: [Option<(u32, ObjectId)>; 3],
}

impl Index {
    /// An index without entries, for a repository that names its objects by `hash`.
    pub fn empty(hash: HashKind) -> Self {
        Self {
            hash,
            cached_trees: Some(Vec::new()),
            ..Self::default()
        }
    }

    /// The index that has `content`, and was written at the second `modified`, or at 0 if that is not known.
    /// The other half of a split index is looked for in `git_dir`.
    pub fn from_bytes(content: &[u8], modified: i64, hash: HashKind, git_dir: &dyn Files) -> Result<Self, String> {
        let index = Self::parse(content, hash)?;
        Self { modified, ..index }.with_shared_part(git_dir, &git_path("index"))
    }

    /// The index in `git_dir`, whose repository names its objects by `hash`. Without an index, nothing is tracked.
    pub fn read(files: &dyn Files, git_dir: &RelPath, hash: HashKind) -> Result<Self, String> {
        let path = git_dir.with("index");
        let index = Self::read_one(files, &path, hash)?.unwrap_or_else(|| Self::empty(hash));
        index.with_shared_part(files, &path)
    }

    /// The index in `file`, which belongs in `git_dir`. `None` if it is damaged or too large.
    pub fn of_file(git_dir: &Dir, file: &Object) -> Option<Self> {
        // The file does not name its hash function, but what git writes adds up with only one of them.
        Self::of_file_with(git_dir, file, &[HashKind::Sha1, HashKind::Sha256]).ok()
    }

    pub(super) fn of_file_with(git_dir: &Dir, file: &Object, hashes: &[HashKind]) -> Result<Self, String> {
        let content = file.read_all(MAX_INDEX).map_err(|errno| errno.to_string())?;
        let modified = file.stat().map_err(|errno| errno.to_string())?.mtime.tv_sec;
        let index = hashes.iter().find_map(|&hash| Self::parse(&content, hash).ok());
        let index = index.ok_or("it is damaged")?;
        Self { modified, ..index }.with_shared_part(git_dir, &git_path("index"))
    }

    /// The paths of resolved conflicts, which `git checkout --merge` makes into entries again.
    pub fn resolved_names(&self) -> impl Iterator<Item = &[u8]> {
        self.resolved.iter().map(|resolved| resolved.path.as_slice())
    }

    pub fn hash(&self) -> HashKind {
        self.hash
    }

    fn read_one(files: &dyn Files, path: &RelPath, hash: HashKind) -> Result<Option<Self>, String> {
        match files.look(path, MAX_INDEX)? {
            Entry::Regular { content, modified } => {
                let index = Self::parse(&content, hash).map_err(|cause| problem(path, cause))?;
                Ok(Some(Self { modified, ..index }))
            }
            Entry::Missing => Ok(None),
            Entry::Directory { .. } | Entry::Special => Err(problem(path, "it is not a regular file")),
        }
    }

    fn parse(content: &[u8], hash: HashKind) -> Result<Self, String> {
        let checked = layout::check(content, hash.len_in_bytes())?;
        let options = decode::Options {
            thread_limit: Some(1),
            ..Default::default()
        };
        let decoded = State::from_bytes(&checked.for_library, UNIX_EPOCH.into(), hash, options);
        let (state, _) = decoded.map_err(|error| error.to_string())?;
        let entries = state.entries().iter();
        Ok(Self {
            entries: entries
                .map(|entry| (entry.path(&state).to_vec(), entry.clone()))
                .collect(),
            modified: 0,
            resolved: checked.resolved,
            hash,
            is_compressed: state.version() == Version::V4,
            was_unsorted: false,
            cached_trees: cached_trees::parse(checked.cached_trees, hash),
            link: state.link().cloned(),
        })
    }

    /// Completes the index at `path`, if it is split. The library would open the other file itself, through any link.
    fn with_shared_part(mut self, files: &dyn Files, path: &RelPath) -> Result<Self, String> {
        let Some(link) = self.link.take().filter(|link| !link.shared_index_checksum.is_null()) else {
            self.was_unsorted = !self.entries.is_sorted_by(|a, b| order(a, b).is_le());
            self.entries.sort_by(order);
            return Ok(self);
        };
        let checksum = link.shared_index_checksum;
        let shared = path.parent().with(&format!("sharedindex.{checksum}"));
        let shared = Self::read_one(files, &shared, checksum.kind())?;
        // Git gives up if that file is missing. Going on would pass a part of the index off as all of it.
        let misfit = || problem(path, "it does not fit its shared index");
        let shared = shared.ok_or_else(misfit)?.entries;
        self.was_unsorted = !shared.is_sorted_by(|a, b| order(a, b).is_le());
        self.entries = join_split(shared, self.entries, &link).ok_or_else(misfit)?;
        self.entries.sort_by(order);
        Ok(self)
    }
}

/// A digest of what the index in `file` has staged, which stays the same when git only refreshes it. Undo stores these.
pub fn staged_digest(git_dir: &Dir, file: &Object) -> Option<String> {
    let entries = Index::of_file(git_dir, file)?.entries;
    let mut text = Vec::new();
    for (path, entry) in &entries {
        let (mode, flags) = meaning_of(entry);
        text.extend([path, &b"\0"[..], entry.id.as_bytes()].concat());
        text.extend([mode, flags].map(u32::to_be_bytes).as_flattened());
    }
    Some(sha256(&text))
}

/// `time` as an index keeps it, which is the low 32 bits of each number.
pub fn index_time(time: Timespec) -> Time {
    Time {
        secs: time.tv_sec as u32,
        nsecs: time.tv_nsec as u32,
    }
}

/// The order in which git keeps entries.
fn order(a: &NamedEntry, b: &NamedEntry) -> std::cmp::Ordering {
    (&a.0, a.1.stage_raw()).cmp(&(&b.0, b.1.stage_raw()))
}

/// The mode and the flags of `entry`, less what git changes when it only refreshes an index.
fn meaning_of(entry: &gix_index::Entry) -> (u32, u32) {
    let meaningful = Flags::STAGE_MASK | Flags::ASSUME_VALID | Flags::INTENT_TO_ADD | Flags::SKIP_WORKTREE;
    (entry.mode.bits(), (entry.flags & meaningful).bits())
}

/// The first entries of `split` are nameless, and replace the marked ones of `shared` in order. The rest are additions.
fn join_split(mut shared: Vec<NamedEntry>, split: Vec<NamedEntry>, link: &Link) -> Option<Vec<NamedEntry>> {
    let mut split = split.into_iter();
    if let Some(bitmaps) = &link.bitmaps {
        bitmaps.replace.for_each_set_bit(|position| {
            shared.get_mut(position)?.1 = split.next()?.1;
            Some(())
        })?;
        bitmaps.delete.for_each_set_bit(|position| {
            shared.get_mut(position)?.1.flags.insert(Flags::REMOVE);
            Some(())
        })?;
    }
    shared.retain(|(_, entry)| !entry.flags.contains(Flags::REMOVE));
    shared.extend(split);
    Some(shared)
}
