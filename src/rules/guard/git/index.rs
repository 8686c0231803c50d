//! What git's indexes say of the files that they track. Git asks about each hidden file in turn, so each version of an
//! index is read once.

use std::num::NonZeroUsize;

use lru::LruCache;
use parking_lot::Mutex;

use crate::contain::door::{Dir, Object};
use crate::git::Index;
use crate::sys::backing::{Identity, Stat};
use crate::sys::path::Name;

const MAX_KEPT: NonZeroUsize = NonZeroUsize::new(8).unwrap();

/// The times of change and of modification, each in seconds and nanoseconds, and the size. Git keeps 32 bits of each.
type Metadata = ((u32, u32), (u32, u32), u32);

/// The sorted metadata in the indexes that were used last, by their identity and stamp.
pub struct Indexes(Mutex<LruCache<(Identity, u64), Vec<Metadata>>>);

impl Default for Indexes {
    fn default() -> Self {
        Self(Mutex::new(LruCache::new(MAX_KEPT)))
    }
}

impl Indexes {
    /// Whether the index has an entry with this very metadata, and is young enough for git to trust it.
    pub fn vouch_for(&self, git_dir: &Dir, file: &Stat) -> rustix::io::Result<bool> {
        let index = git_dir.pin(Name::new(b"index")?)?;
        let written = index.stat()?;
        if written.mtime.tv_sec <= file.mtime.tv_sec {
            return Ok(false);
        }
        let [changed, modified] = [file.ctime, file.mtime].map(|time| (time.tv_sec as u32, time.tv_nsec as u32));
        // Git asks from many threads at once. They wait here while the first one reads.
        let mut kept = self.0.lock();
        let entries = kept.get_or_insert((written.identity, written.stamp()), || read(git_dir, &index));
        Ok(entries.binary_search(&(changed, modified, file.size as u32)).is_ok())
    }
}

/// A damaged index has no entries.
fn read(git_dir: &Dir, file: &Object) -> Vec<Metadata> {
    let index = Index::of_file(git_dir, file).unwrap_or_default();
    let stats = index.entries.iter().map(|(_, entry)| entry.stat);
    let mut entries = Vec::from_iter(stats.map(|it| {
        (
            (it.ctime.secs, it.ctime.nsecs),
            (it.mtime.secs, it.mtime.nsecs),
            it.size,
        )
    }));
    entries.sort_unstable();
    entries
}
