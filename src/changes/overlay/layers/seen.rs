//! What an overlay remembers about the files of the real root, for as long as it is mounted.
//!
//! The host can make any number of files and versions, so each set has a limit. Beyond it the answers err on the safe
//! side, which costs speed or an old version, and lets nothing out.

use std::hash::BuildHasher;

use foldhash::HashSet;
use foldhash::quality::FixedState;
use parking_lot::Mutex;

use crate::sys::backing::Stat;

/// The most entries in one set. That many just fit into a table of 9 MiB.
const LIMIT: usize = 900_000;

/// Each method takes metadata as the overlay shows it.
#[derive(Default)]
pub(super) struct SeenFiles {
    /// The inode numbers of what has been copied up or covered.
    taken: Mutex<AtLeast<LIMIT>>,
    /// A digest of each version of a file that was seen inside the real root.
    versions: Mutex<Latest<LIMIT>>,
}

impl SeenFiles {
    /// The file is about to be copied up or covered.
    pub fn note_taken(&self, shown: &Stat) {
        self.taken.lock().insert(shown.identity.ino);
    }

    /// Whether a copy may have taken over the file's inode number.
    pub fn was_taken(&self, shown: &Stat) -> bool {
        self.taken.lock().may_contain(shown.identity.ino)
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
        !shown.is_regular() || self.versions.lock().contains(version(shown))
    }
}

/// A set that never denies a member. Once it is full, it claims every number.
#[derive(Default)]
struct AtLeast<const N: usize>(HashSet<u64>);

impl<const N: usize> AtLeast<N> {
    fn insert(&mut self, number: u64) {
        if self.0.len() < N {
            self.0.insert(number);
        }
    }

    fn may_contain(&self, number: u64) -> bool {
        self.0.len() == N || self.0.contains(&number)
    }
}

/// A set that never invents a member. It keeps at least the last `N`, and at most twice as many.
#[derive(Default)]
struct Latest<const N: usize> {
    newer: HashSet<u64>,
    older: HashSet<u64>,
}

impl<const N: usize> Latest<N> {
    fn insert(&mut self, number: u64) {
        self.newer.insert(number);
        if self.newer.len() == N {
            self.older = std::mem::take(&mut self.newer);
        }
    }

    fn contains(&self, number: u64) -> bool {
        self.newer.contains(&number) || self.older.contains(&number)
    }
}

/// A digest of what a write changes and a deletion does not.
fn version(stat: &Stat) -> u64 {
    let times = [Some(stat.mtime), stat.btime].map(|time| time.map(|time| (time.tv_sec, time.tv_nsec)));
    FixedState::default().hash_one((stat.identity.ino, stat.size, times))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sets_stay_small_and_err_on_the_safe_side() {
        let mut taken = AtLeast::<10>::default();
        let mut versions = Latest::<10>::default();
        assert!(!taken.may_contain(0));
        for number in 0..100 {
            taken.insert(number);
            versions.insert(number);
            assert!((0..=number).all(|earlier| taken.may_contain(earlier)));
            assert!((number.saturating_sub(9)..=number).all(|recent| versions.contains(recent)));
            assert!(!versions.contains(number + 1));
            assert!(taken.0.len() <= 10 && versions.newer.len() + versions.older.len() <= 20);
        }
    }
}
