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

use super::cache::Watches;
use super::ops::END;
use crate::contain::door::{Access, Browse, ListEntry, Listing, OpenDir};
use crate::contain::tree::NodeId;
use crate::sys::backing::{Caller, Kind, QuietMoment, Stat};

/// How many of the next directories are read ahead. Each holds a descriptor.
const WINDOW: usize = 8;
const MAX_EXPECTED: usize = 4096;
/// This many entries of a directory are read ahead.
const MAX_ENTRIES: usize = 128;
/// How many entries are read between two looks for a request.
const STEP: usize = 3;
/// Bounds the age of what no event reports, such as the host's edits beneath an overlay.
const MAX_AGE: Duration = Duration::from_millis(100);

/// The first entries of a directory, and the stream that they came from.
pub struct ListingStart {
    pub listing: Listing,
    pub entries: Vec<EarlyEntry>,
}

/// A directory entry that was read before any request asked for it.
pub struct EarlyEntry {
    name: Box<[u8]>,
    ino: u64,
    file_type: FileType,
    next: u64,
    /// Kept only for a file with one name. A change through another name would raise no event in this directory.
    pub stat: Option<Stat>,
}

impl ListingStart {
    pub fn empty(listing: Listing) -> Self {
        Self {
            listing,
            entries: Vec::new(),
        }
    }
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
    access: Arc<Access>,
    watches: Arc<Watches>,
    /// Whether there may be something to read.
    wanted: AtomicBool,
    walk: Mutex<ExpectedWalk>,
    used: AtomicU64,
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
    start: ListingStart,
    /// How many entries have been looked at.
    done: usize,
    /// Taken before the first read. It is used only if no watch has reported anything since.
    quiet: QuietMoment,
    begun: Instant,
}

impl EarlyListing {
    fn is_complete(&self) -> bool {
        self.done == self.start.entries.len()
    }

    fn step(&mut self) {
        for entry in self.start.entries.iter_mut().skip(self.done).take(STEP) {
            let stat = (entry.file_type != FileType::Directory).then(|| self.dir.stat(&entry.raw()).ok());
            entry.stat = stat
                .flatten()
                .filter(|stat| stat.kind() == Kind::File && stat.nlink == 1);
            self.done += 1;
        }
    }
}

impl Readahead {
    pub fn new(access: Arc<Access>, watches: Arc<Watches>) -> Self {
        let (wanted, walk, used) = Default::default();
        Self {
            access,
            watches,
            wanted,
            walk,
            used,
        }
    }

    pub fn used(&self) -> u64 {
        self.used.load(Ordering::Relaxed)
    }

    /// The listing under way has shown `subdirs`.
    pub fn expect(&self, subdirs: &[NodeId]) {
        let mut walk = self.walk.lock();
        let ExpectedWalk {
            expected,
            base,
            on_track,
        } = &mut *walk;
        let (before, room) = (expected.len(), MAX_EXPECTED.saturating_sub(expected.len()));
        let at = before.min(*base);
        expected.splice(at..at, subdirs.iter().take(room).rev().map(|&id| (id, Reading::Unread)));
        // Drop the early listings that are no longer among the next `WINDOW`, so that their descriptors are closed.
        let pushed_out = before.saturating_sub(WINDOW)..expected.len().saturating_sub(WINDOW);
        expected[pushed_out]
            .iter_mut()
            .for_each(|(_, progress)| *progress = Reading::Unread);
        self.wanted.store(*on_track, Ordering::Relaxed);
    }

    /// A listing of `id` begins. What the walk has passed over is no longer expected.
    fn arrive(&self, id: NodeId) -> Option<Box<EarlyListing>> {
        let mut walk = self.walk.lock();
        let found = walk.expected.iter().rposition(|(expected, _)| *expected == id);
        (walk.base, walk.on_track) = (found.unwrap_or(0), found.is_some());
        match walk.expected.drain(found.unwrap_or(0)..).next() {
            Some((expected, Reading::Begun(early))) if expected == id => Some(early),
            _ => None,
        }
    }

    /// The nearest directory that is still to be read, and how far that has got.
    fn take_next(&self) -> Option<(NodeId, Reading)> {
        let mut walk = self.walk.lock();
        let next = walk
            .expected
            .iter_mut()
            .rev()
            .take(WINDOW)
            .find(|(_, progress)| match progress {
                Reading::Unread => true,
                Reading::Begun(early) => !early.is_complete(),
                Reading::Taken => false,
            });
        self.wanted.store(next.is_some(), Ordering::Relaxed);
        next.map(|(id, progress)| (*id, std::mem::replace(progress, Reading::Taken)))
    }

    fn put_back(&self, id: NodeId, early: Box<EarlyListing>) {
        let mut walk = self.walk.lock();
        if let Some((_, progress)) = walk
            .expected
            .iter_mut()
            .rev()
            .take(WINDOW)
            .find(|(expected, _)| *expected == id)
        {
            *progress = Reading::Begun(early);
        }
    }

    /// Reads until no directory is missing or `is_needed` says that the thread has better to do.
    pub fn work_until(&self, is_needed: impl Fn() -> bool) {
        while self.wanted.load(Ordering::Relaxed)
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

    /// What was read ahead of `id`, if it still holds. Call this when a listing of `id` begins, and record what is
    /// served before the request lets go of the directory.
    pub fn take(&self, id: NodeId) -> Option<ListingStart> {
        let early = self.arrive(id)?;
        let is_fresh = early.begun.elapsed() < MAX_AGE && self.watches.watcher()?.quiet_moment() == Some(early.quiet);
        let mut start = is_fresh.then_some(early.start)?;
        // A caller may have changed a file that the kernel knows without any event.
        let tree = self.access.tree();
        for entry in &mut start.entries {
            entry.stat = entry.stat.filter(|stat| tree.file(stat.identity).is_none());
        }
        self.used.fetch_add(1, Ordering::Relaxed);
        Some(start)
    }

    fn begin(&self, id: NodeId) -> Option<Box<EarlyListing>> {
        if !self.is_worth_reading(id) {
            return None;
        }
        let (quiet, begun) = (self.watches.watcher()?.quiet_moment()?, Instant::now());
        let dir = self.access.authorize(Caller::DAEMON, id, Browse::Search).ok()?.open();
        let (mut listing, mut entries) = (dir.list().ok()?, Vec::new());
        let read = listing.read(
            0,
            32 * MAX_ENTRIES,
            |ListEntry {
                 name,
                 ino,
                 file_type,
                 next,
             }| {
                entries.push(EarlyEntry {
                    name: name.into(),
                    ino,
                    file_type,
                    next,
                    stat: None,
                });
                Ok::<_, Errno>(next != END && entries.len() < MAX_ENTRIES)
            },
        );
        read.ok().map(|_| {
            Box::new(EarlyListing {
                dir,
                start: ListingStart { listing, entries },
                done: 0,
                quiet,
                begun,
            })
        })
    }

    /// A directory is not read ahead if a change there would go unreported, or if the kernel already knows names in it.
    /// Nor is one that is not pinned: a nested mount never is, and a descriptor on it would keep the host from
    /// unmounting it.
    fn is_worth_reading(&self, id: NodeId) -> bool {
        self.watches.has(id)
            && self.access.pin_of(id).is_some()
            && self.access.tree().node(id).is_ok_and(|node| !node.has_children())
    }
}
