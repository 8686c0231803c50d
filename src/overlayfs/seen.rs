//! What an overlay remembers about the files of the real root, for as long as it is mounted.

use std::hash::BuildHasher;

use foldhash::HashSet;
use foldhash::quality::FixedState;
use parking_lot::Mutex;

use crate::backing::Stat;

/// Each method takes metadata as the overlay shows it.
#[derive(Default)]
pub(super) struct SeenFiles {
    /// The inode numbers of what has been copied up or covered.
    taken: Mutex<HashSet<u64>>,
    /// A digest of each version of a file that was seen inside the real root.
    versions: Mutex<HashSet<u64>>,
}

impl SeenFiles {
    /// The file is about to be copied up or covered.
    pub fn note_taken(&self, shown: &Stat) {
        self.taken.lock().insert(shown.identity.ino);
    }

    /// Whether a copy may have taken over the file's inode number.
    pub fn was_taken(&self, shown: &Stat) -> bool {
        self.taken.lock().contains(&shown.identity.ino)
    }

    /// The file is in the real root, with this content.
    pub fn note_inside(&self, shown: &Stat) {
        if shown.is_regular() && shown.is_settled() {
            self.versions.lock().insert(version(shown));
        }
    }

    /// Whether this very version was seen in the real root. If not, the host may have moved the file out and written to
    /// it there. Only a regular file has content to give away.
    pub fn was_inside(&self, shown: &Stat) -> bool {
        !shown.is_regular() || self.versions.lock().contains(&version(shown))
    }
}

/// A digest of what a write changes and a deletion does not.
fn version(stat: &Stat) -> u64 {
    let times = [Some(stat.mtime), stat.btime].map(|time| time.map(|time| (time.tv_sec, time.tv_nsec)));
    FixedState::default().hash_one((stat.identity.ino, stat.size, times))
}
