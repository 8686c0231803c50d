//! Reads the directories that a walk will list next, while its caller is busy with the last answer.
//!
//! What is read ahead holds only what the backing store said. The request that uses it still confirms the directory and
//! applies the rules, and gets it only if no change was reported anywhere since it was begun.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::fs::FileType;
use rustix::io::Errno;

use super::Cache;
use super::cache::Watches;
use super::mount::Mount;
use super::ops::END;
use crate::contain::door::{ListEntry, Listing, OpenDir};
use crate::contain::tree::NodeId;
use crate::sys::backing::{Kind, QuietMoment, Stat};

/// How many of the next directories are read ahead. Each holds a descriptor.
const WINDOW: usize = 8;
const MAX_EXPECTED: usize = 4096;
/// This many entries of a directory are read ahead.
const MAX_ENTRIES: usize = 128;
/// How many entries are read between two looks for a request.
const STEP: usize = 3;
/// Bounds the age of what no event reports, such as the host's edits beneath an overlay.
const MAX_AGE: Duration = Duration::from_millis(100);

/// A directory entry that was read before any request asked for it.
pub struct EarlyEntry {
    name: Box<[u8]>,
    ino: u64,
    file_type: FileType,
    next: u64,
    /// Kept only for a file with one name. A change through another name would raise no event in this directory.
    pub stat: Option<Stat>,
}

impl EarlyEntry {
    pub fn raw(&self) -> ListEntry<'_> {
        ListEntry {
            name: &self.name,
            ino: self.ino,
            file_type: self.file_type,
            next: self.next,
        }
    }
}

pub struct Readahead {
    mount: Arc<Mount>,
    watches: Arc<Watches>,
    /// Whether there may be something to read.
    wanted: AtomicBool,
    walk: Mutex<ExpectedWalk>,
    pub used: AtomicU64,
}

/// Follows a depth-first walk in the order of the listings, which is how most programs go.
#[derive(Default)]
struct ExpectedWalk {
    /// The directories that were shown and have not been listed. The last is the next.
    expected: Vec<(NodeId, Reading)>,
    /// Where the subdirectories of the listing under way belong in `expected`.
    base: usize,
    /// Whether that listing was expected. One that stands alone starts no reading ahead.
    on_track: bool,
}

/// How far an expected directory has been read.
enum Reading {
    Unread,
    Begun(Box<EarlyListing>),
    /// A thread is reading it, or it is not worth reading.
    Taken,
}

/// A directory whose first names have been read, and whose entries get their metadata a few at a time.
struct EarlyListing {
    dir: OpenDir,
    listing: Listing,
    entries: Vec<EarlyEntry>,
    /// How many entries have been looked at.
    done: usize,
    /// Taken before the first read. It is used only if no watch has reported anything since.
    quiet: QuietMoment,
    begun: Instant,
}

impl ExpectedWalk {
    /// The directories that are worth reading now, the next one first.
    fn window(&mut self) -> impl Iterator<Item = &mut (NodeId, Reading)> {
        self.expected.iter_mut().rev().take(WINDOW)
    }
}

impl EarlyListing {
    fn is_complete(&self) -> bool {
        self.done == self.entries.len()
    }

    /// Reads the metadata of the next few entries.
    fn step(&mut self) {
        for entry in self.entries.iter_mut().skip(self.done).take(STEP) {
            if entry.file_type != FileType::Directory {
                let stat = self.dir.stat(&entry.raw()).ok();
                entry.stat = stat.filter(|stat| stat.kind() == Kind::File && stat.nlink == 1);
            }
            self.done += 1;
        }
    }
}

impl Readahead {
    pub fn new(mount: &Arc<Mount>, watches: &Arc<Watches>) -> Self {
        Self {
            mount: Arc::clone(mount),
            watches: Arc::clone(watches),
            wanted: AtomicBool::new(false),
            walk: Mutex::default(),
            used: AtomicU64::new(0),
        }
    }

    /// The listing under way has shown `subdirs`, so a depth-first walk will list those next.
    pub fn expect(&self, subdirs: &[NodeId]) {
        let walk = &mut *self.walk.lock();
        let before = walk.expected.len();
        let fitting = subdirs.iter().take(MAX_EXPECTED.saturating_sub(before));
        let at = before.min(walk.base);
        walk.expected
            .splice(at..at, fitting.rev().map(|&id| (id, Reading::Unread)));
        // Drop the early listings that are no longer among the next `WINDOW`, so that their descriptors are closed.
        let pushed_out = before.saturating_sub(WINDOW)..walk.expected.len().saturating_sub(WINDOW);
        for (_, progress) in &mut walk.expected[pushed_out] {
            *progress = Reading::Unread;
        }
        self.wanted.store(walk.on_track, Ordering::Relaxed);
    }

    /// A listing of `id` begins. What the walk has passed over is no longer expected.
    fn arrive(&self, id: NodeId) -> Option<Box<EarlyListing>> {
        let mut walk = self.walk.lock();
        let found = walk.expected.iter().rposition(|(expected, _)| *expected == id);
        walk.base = found.unwrap_or(0);
        walk.on_track = found.is_some();
        match walk.expected.drain(found.unwrap_or(0)..).next() {
            Some((expected, Reading::Begun(early))) if expected == id => Some(early),
            _ => None,
        }
    }

    /// The nearest directory that is still to be read, and how far that has got.
    fn take_next(&self) -> Option<(NodeId, Reading)> {
        let mut walk = self.walk.lock();
        let next = walk.window().find(|(_, progress)| match progress {
            Reading::Unread => true,
            Reading::Begun(early) => !early.is_complete(),
            Reading::Taken => false,
        });
        self.wanted.store(next.is_some(), Ordering::Relaxed);
        next.map(|(id, progress)| (*id, std::mem::replace(progress, Reading::Taken)))
    }

    fn put_back(&self, id: NodeId, early: Box<EarlyListing>) {
        let mut walk = self.walk.lock();
        if let Some((_, progress)) = walk.window().find(|(expected, _)| *expected == id) {
            *progress = Reading::Begun(early);
        }
    }

    /// Reads until no directory is missing or `is_needed` says that the thread has better to do.
    pub fn work_until(&self, is_needed: impl Fn() -> bool) {
        while self.mount.settings.cache != Cache::None
            && self.wanted.load(Ordering::Relaxed)
            && !is_needed()
            && let Some((id, progress)) = self.take_next()
        {
            let early = match progress {
                Reading::Begun(early) if early.begun.elapsed() < MAX_AGE => Some(early),
                _ => self.begin(id),
            };
            let Some(mut early) = early else { continue };
            while !early.is_complete() && !is_needed() {
                early.step();
            }
            self.put_back(id, early);
        }
    }

    /// The entries that were read ahead of `id`, if they still hold, and the stream that they came from. Call this when a
    /// listing of `id` begins, and record what is served before the request lets go of the directory.
    pub fn take(&self, id: NodeId) -> Option<(Vec<EarlyEntry>, Listing)> {
        let mut early = self.arrive(id)?;
        if early.begun.elapsed() >= MAX_AGE || self.watches.quiet_moment() != Some(early.quiet) {
            return None;
        }
        // A caller can change a file that the kernel knows through a mapping, which raises no event. Those are read anew.
        let tree = self.mount.tree();
        for entry in &mut early.entries {
            entry.stat = entry.stat.filter(|stat| tree.file(stat.identity).is_none());
        }
        self.used.fetch_add(1, Ordering::Relaxed);
        Some((early.entries, early.listing))
    }

    /// Opens the directory `id`, and reads its first names.
    fn begin(&self, id: NodeId) -> Option<Box<EarlyListing>> {
        if !self.is_worth_reading(id) {
            return None;
        }
        let quiet = self.watches.quiet_moment()?;
        let begun = Instant::now();
        let dir = self.mount.search(id).ok()?.open();
        let mut listing = dir.list().ok()?;
        let mut entries = Vec::new();
        let keep = |raw: ListEntry<'_>| {
            entries.push(EarlyEntry {
                name: raw.name.into(),
                ino: raw.ino,
                file_type: raw.file_type,
                next: raw.next,
                stat: None,
            });
            Ok::<_, Errno>(raw.next != END && entries.len() < MAX_ENTRIES)
        };
        listing.read(0, 32 * MAX_ENTRIES, keep).ok()?;
        Some(Box::new(EarlyListing {
            dir,
            listing,
            entries,
            done: 0,
            quiet,
            begun,
        }))
    }

    /// A directory is not read ahead if a change there would go unreported, or if the kernel already knows names in it.
    /// Nor is one that is not pinned: a nested mount never is, and a descriptor on it would keep the host from
    /// unmounting it.
    fn is_worth_reading(&self, id: NodeId) -> bool {
        self.watches.has(id)
            && self.mount.access.pin_of(id).is_some()
            && self.mount.tree().node(id).is_ok_and(|node| !node.has_children())
    }
}
