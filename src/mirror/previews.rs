//! Reads the directories that a walk will list next, while its caller is busy with the last answer.
//!
//! A preview holds only what the backing store said. The request that uses it still confirms the directory and
//! applies the rules, and gets it only if no change was reported anywhere since it was begun.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::fs::FileType;
use rustix::io::Errno;

use super::dirs::END;
use super::{Mirror, Namespace};
use crate::backing::{Calm, Dir, ListEntry, Listing, Stat};
use crate::tree::{Kind, NodeId};

/// How many of the next directories are previewed. Each holds a descriptor.
const WINDOW: usize = 8;
const MAX_EXPECTED: usize = 4096;
/// A preview covers this many entries of its directory.
const MAX_ENTRIES: usize = 128;
/// How many entries are read between two looks for a request.
const STEP: usize = 3;
/// Bounds the age of what no event reports, such as the host's edits beneath an overlay.
const MAX_AGE: Duration = Duration::from_millis(100);

/// The first entries of a directory, and the stream that they came from.
pub(super) struct Preview {
    pub listing: Listing,
    pub entries: Vec<Previewed>,
}

pub(super) struct Previewed {
    name: Box<[u8]>,
    ino: u64,
    file_type: FileType,
    next: u64,
    /// Only for a file with one name, since its directory reports all that happens to it.
    pub stat: Option<Stat>,
}

impl Previewed {
    pub fn raw(&self) -> ListEntry<'_> {
        ListEntry {
            name: &self.name,
            ino: self.ino,
            file_type: self.file_type,
            next: self.next,
        }
    }
}

#[derive(Default)]
pub(super) struct Previews {
    /// Whether there may be something to read.
    wanted: AtomicBool,
    walk: Mutex<Walk>,
    used: AtomicU64,
}

/// Follows a depth-first walk in the order of the listings, which is how most programs go.
#[derive(Default)]
struct Walk {
    /// The directories that were shown and have not been listed. The last is the next.
    expected: Vec<(NodeId, Progress)>,
    /// Where the subdirectories of the listing under way belong in `expected`.
    base: usize,
    /// Whether that listing was expected. One that stands alone starts no previews.
    on_track: bool,
}

enum Progress {
    Unread,
    Begun(Box<Draft>),
    /// A thread is reading it, or it is not worth reading.
    Taken,
}

struct Draft {
    dir: Dir,
    preview: Preview,
    /// How many entries have been looked at.
    done: usize,
    calm: Calm,
    begun: Instant,
}

impl Draft {
    fn is_complete(&self) -> bool {
        self.done == self.preview.entries.len()
    }

    fn step(&mut self) {
        for entry in self.preview.entries.iter_mut().skip(self.done).take(STEP) {
            let stat = (entry.file_type != FileType::Directory).then(|| self.dir.stat_listed(&entry.raw()).ok());
            entry.stat = stat
                .flatten()
                .filter(|stat| stat.kind() == Kind::File && stat.nlink == 1);
            self.done += 1;
        }
    }
}

impl Previews {
    pub fn used(&self) -> u64 {
        self.used.load(Ordering::Relaxed)
    }

    /// The listing under way has shown `subdirs`.
    pub fn expect(&self, subdirs: &[NodeId]) {
        let mut walk = self.walk.lock();
        let Walk {
            expected,
            base,
            on_track,
        } = &mut *walk;
        let (before, room) = (expected.len(), MAX_EXPECTED.saturating_sub(expected.len()));
        let at = before.min(*base);
        expected.splice(
            at..at,
            subdirs.iter().take(room).rev().map(|&id| (id, Progress::Unread)),
        );
        let pushed_out = before.saturating_sub(WINDOW)..expected.len().saturating_sub(WINDOW);
        expected[pushed_out]
            .iter_mut()
            .for_each(|(_, progress)| *progress = Progress::Unread);
        self.wanted.store(*on_track, Ordering::Relaxed);
    }

    /// A listing of `id` begins. What the walk has passed over is no longer expected.
    fn arrive(&self, id: NodeId) -> Option<Box<Draft>> {
        let mut walk = self.walk.lock();
        let found = walk.expected.iter().rposition(|(expected, _)| *expected == id);
        (walk.base, walk.on_track) = (found.unwrap_or(0), found.is_some());
        match walk.expected.drain(found.unwrap_or(0)..).next() {
            Some((expected, Progress::Begun(draft))) if expected == id => Some(draft),
            _ => None,
        }
    }

    /// The nearest directory that is still to be read, and its draft if it has one.
    fn take_next(&self) -> Option<(NodeId, Progress)> {
        let mut walk = self.walk.lock();
        let next = walk
            .expected
            .iter_mut()
            .rev()
            .take(WINDOW)
            .find(|(_, progress)| match progress {
                Progress::Unread => true,
                Progress::Begun(draft) => !draft.is_complete(),
                Progress::Taken => false,
            });
        self.wanted.store(next.is_some(), Ordering::Relaxed);
        next.map(|(id, progress)| (*id, std::mem::replace(progress, Progress::Taken)))
    }

    fn put_back(&self, id: NodeId, draft: Box<Draft>) {
        let mut walk = self.walk.lock();
        if let Some((_, progress)) = walk
            .expected
            .iter_mut()
            .rev()
            .take(WINDOW)
            .find(|(expected, _)| *expected == id)
        {
            *progress = Progress::Begun(draft);
        }
    }
}

impl Mirror {
    /// Works on previews until none is missing or `is_needed` says that the thread has better to do.
    pub fn preview_until(&self, is_needed: impl Fn() -> bool) {
        while self.previews.wanted.load(Ordering::Relaxed)
            && !is_needed()
            && let Some((id, progress)) = self.previews.take_next()
        {
            let draft = match progress {
                Progress::Begun(draft) if draft.begun.elapsed() < MAX_AGE => Some(draft),
                _ => self.begin_preview(id),
            };
            let Some(mut draft) = draft else { continue };
            while !draft.is_complete() && !is_needed() {
                draft.step();
            }
            self.previews.put_back(id, draft);
        }
    }

    /// Call this when a listing of `id` begins, and record what is served before letting go of the namespace.
    pub(super) fn take_preview(&self, _: &Namespace, id: NodeId) -> Option<Preview> {
        let draft = self.previews.arrive(id)?;
        let is_fresh = draft.begun.elapsed() < MAX_AGE && self.watcher.as_ref()?.calm() == Some(draft.calm);
        let mut preview = is_fresh.then_some(draft.preview)?;
        // A caller may have changed a file that the kernel knows without any event.
        let state = self.state.lock();
        for entry in &mut preview.entries {
            entry.stat = entry.stat.filter(|stat| state.tree.file(stat.identity).is_none());
        }
        self.previews.used.fetch_add(1, Ordering::Relaxed);
        Some(preview)
    }

    fn begin_preview(&self, id: NodeId) -> Option<Box<Draft>> {
        if !self.is_worth_previewing(id) {
            return None;
        }
        let (calm, begun) = (self.watcher.as_ref()?.calm()?, Instant::now());
        let dir = self
            .locate(&self.namespace.read(), id)
            .ok()
            .filter(|dir| dir.watched)?
            .dir;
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
                entries.push(Previewed {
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
            Box::new(Draft {
                dir,
                preview: Preview { listing, entries },
                done: 0,
                calm,
                begun,
            })
        })
    }

    /// Not if it is in use already. And a descriptor on a nested mount, which is never pinned, would keep the host
    /// from unmounting that.
    fn is_worth_previewing(&self, id: NodeId) -> bool {
        let state = self.state.lock();
        state.pins.contains(&id) && state.tree.node(id).is_ok_and(|node| !node.has_children())
    }
}
