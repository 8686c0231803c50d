//! Tells what the repositories in and above a root were like when a command started.
//!
//! The start of `run` cannot afford to walk the tree, so only the files near the root are copied. Of any other file, the
//! change time says whether it is still as it was.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::os::unix::fs::DirEntryExt;

use foldhash::HashMap;
use gix_hash::Kind as Hash;
use rustix::fs::{FsWord, Timespec};
use rustix::time::{ClockId, clock_gettime};

use crate::contain::door::{Dir, Object};
use crate::git::index::MAX_INDEX;
use crate::git::{Entry, Files, Location, problem};
use crate::sys::path::{RelPath, absolute_spelling, ancestors};
use crate::sys::privilege;

/// How many directories are remembered, and how many entries are listed to find them.
const MAX_DIRECTORIES: usize = 64;
const MAX_LISTED: usize = 1000;
/// The largest file that is copied at the start.
const MAX_COPIED: u64 = 256 << 10;

/// What is noted at the start, by absolute paths.
#[derive(Default)]
pub struct Snapshot {
    /// With the default, every file counts as changed since.
    pub taken: Timespec,
    may_use_passthrough: bool,
    copies: HashMap<RelPath, Entry>,
    large_indexes: HashMap<RelPath, PinnedIndex>,
    /// The inode numbers of the directories near the root.
    directories: HashMap<RelPath, u64>,
}

/// The files as they were: from the snapshot, or from the `host` if they have not changed.
pub struct Before<'a> {
    pub snapshot: &'a Snapshot,
    pub host: &'a Dir,
}

impl Snapshot {
    /// One that has no copies.
    pub fn empty(taken: Timespec) -> Self {
        Self {
            taken,
            may_use_passthrough: privilege::is_privileged(),
            ..Self::default()
        }
    }

    pub fn take(host: &Dir, root: &RelPath) -> Self {
        // The kernel stamps files with this clock, which lags behind the precise one.
        let mut snapshot = Self::empty(clock_gettime(ClockId::RealtimeCoarse));
        let copier = Copier(host, RefCell::default());
        for dir in ancestors(root).chain(snapshot.nearest_directories(root)) {
            // What cannot be copied is left to its change time.
            let _ = copier.text(&dir.with(".gitignore"));
            let Ok(Some(location)) = Location::of_work_tree(&copier, &dir) else {
                continue;
            };
            let _ = location.is_sound(&copier);
            for path in location.config_files().into_iter().chain([location.exclude_file()]) {
                let _ = copier.text(&path);
            }
            let index = location.git_dir.with("index");
            if copier.text(&index).is_err()
                && let Some(pinned) = PinnedIndex::new(host, &index)
            {
                snapshot.large_indexes.insert(index, pinned);
            }
        }
        snapshot.copies = copier.1.into_inner();
        snapshot
    }

    /// The root and the first few directories beneath it, the shallow ones first. Notes all that it comes across.
    fn nearest_directories(&mut self, root: &RelPath) -> Vec<RelPath> {
        let mut found = Vec::new();
        let mut pending = VecDeque::from([root.clone()]);
        let mut listed = 0;
        while found.len() < MAX_DIRECTORIES
            && let Some(dir) = pending.pop_front()
        {
            let entries = std::fs::read_dir(dir.on_host()).into_iter().flatten().flatten();
            for entry in entries.take(MAX_LISTED - listed) {
                listed += 1;
                if entry.file_type().is_ok_and(|kind| kind.is_dir())
                    && entry.file_name() != ".git"
                    && let Some(path) = absolute_spelling(&entry.path())
                {
                    self.directories.insert(path.clone(), entry.ino());
                    pending.push_back(path);
                }
            }
            found.push(dir);
        }
        found
    }
}

impl Before<'_> {
    /// Whether `path` is as it was at the start. No caller can set a change time back. If nothing is there, the
    /// nearest directory that exists tells whether something was removed.
    pub fn is_untouched(&self, path: &RelPath) -> bool {
        let mut upwards = std::iter::once(path.clone()).chain(ancestors(path));
        let Some((pinned, nearest)) = upwards.find_map(|path| self.host.inspect(&path).ok()) else {
            return false;
        };
        // With passthrough, a caller maps the backing file itself, and tmpfs does not stamp every write to a mapping.
        let is_on_tmpfs = || rustix::fs::fstatfs(&pinned).is_ok_and(|fs| fs.f_type == libc::TMPFS_MAGIC as FsWord);
        if self.snapshot.may_use_passthrough && nearest.is_regular() && is_on_tmpfs() {
            return false;
        }
        match nearest.ctime.tv_nsec {
            // This filesystem may keep only whole seconds.
            0 => nearest.ctime.tv_sec < self.snapshot.taken.tv_sec,
            _ => nearest.ctime < self.snapshot.taken,
        }
    }

    /// Whether the directory that is at `dir` now may have been elsewhere.
    pub fn may_have_moved(&self, dir: &RelPath) -> bool {
        let now = self.host.inspect(dir).map(|(_, stat)| stat.identity.ino);
        let is_same = now.is_ok_and(|inode| self.snapshot.directories.get(dir) == Some(&inode));
        // A rename gives a new change time to the directory, and to the one that it arrives in.
        !is_same && !self.is_untouched(dir) && !self.is_untouched(&dir.parent())
    }
}

impl Files for Before<'_> {
    fn look(&self, path: &RelPath, limit: u64) -> Result<Entry, String> {
        if let Some(copy) = self.snapshot.copies.get(path) {
            return Ok(copy.clone());
        }
        if let Some(index) = self.snapshot.large_indexes.get(path).and_then(PinnedIndex::read) {
            return Ok(index);
        }
        match self.host.look(path, limit) {
            // A directory changes with its entries, and each of those is asked about by itself.
            now @ Ok(Entry::Directory { .. }) if !path.is_named(".gitignore") => now,
            now if self.is_untouched(path) => now,
            _ => Err(problem(path, "it has changed")),
        }
    }
}

/// Reads small files from the host, and keeps a copy of each.
struct Copier<'a>(&'a Dir, RefCell<HashMap<RelPath, Entry>>);

impl Files for Copier<'_> {
    fn look(&self, path: &RelPath, limit: u64) -> Result<Entry, String> {
        let entry = self.0.look(path, limit.min(MAX_COPIED))?;
        self.1.borrow_mut().insert(path.clone(), entry.clone());
        Ok(entry)
    }
}

/// An index that is too large to copy. Git replaces an index by renaming, so the descriptor keeps the old one.
struct PinnedIndex {
    pinned: Object,
    modified: i64,
    /// Its last bytes, which end in a checksum of the rest.
    tail: [u8; 32],
}

impl PinnedIndex {
    fn new(host: &Dir, path: &RelPath) -> Option<Self> {
        let (pinned, stat) = host.inspect(path).ok()?;
        let mut tail = [0; 32];
        let offset = stat.size.checked_sub(tail.len() as u64)?;
        rustix::io::pread(pinned.open(&stat).ok()?, &mut tail, offset).ok()?;
        let modified = stat.mtime.tv_sec;
        Some(Self { pinned, modified, tail })
    }

    /// `None` unless the checksum proves the content. A caller could otherwise write into the old index, and make its
    /// own entry look as if it had always been there.
    fn read(&self) -> Option<Entry> {
        let content = self.pinned.read_all(MAX_INDEX).ok()?;
        let has_checksum = |hash: Hash| {
            let (body, checksum) = content.split_at(content.len() - hash.len_in_bytes());
            let mut hasher = gix_hash::hasher(hash);
            hasher.update(body);
            hasher.try_finalize().is_ok_and(|sum| sum.as_bytes() == checksum)
        };
        let is_proven = content.ends_with(&self.tail) && (has_checksum(Hash::Sha1) || has_checksum(Hash::Sha256));
        let modified = self.modified;
        is_proven.then_some(Entry::Regular { content, modified })
    }
}
