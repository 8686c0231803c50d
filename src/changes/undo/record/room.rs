//! `--undo-limit`: what it may refuse, and which old runs go when their room is needed.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use rustix::io::{Errno, Result};

use super::store::{History, SIZE};
use crate::changes::store::name;
use crate::contain::door::Writer;
use crate::git::dot_git_above;
use crate::sys::failure::{Context, Exit, Failure, Outcome};
use crate::sys::path::RelPath;
use crate::sys::storage::{FileLock, Wait};

/// The sizes of runs that have ended, so that a long history need not be read run by run. It may lack any, or be missing.
const SIZES: &str = "sizes";
/// That file is written anew once it lacks this many.
const MAX_UNLISTED: usize = 32;
const WORTH_FORGETTING: u64 = 64 << 10;
const TIDY: &str = "tidy";
const HARMLESS: &str = "harmless";

/// How much some bytes of a run matter.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Room {
    /// A copy of what is about to be overwritten. It is refused if this run's copies alone would exceed the limit.
    Limited,
    /// A copy without which everyday work would fail. The limit never refuses it.
    Always,
    /// A hard link to a deleted file. It takes no new space, so it is never refused, and counts only against later runs.
    Linked,
    /// An `undo` can do without it. It is refused unless it fits without the loss of a run that has destroyed something.
    Optional,
}

/// What a run's file [`SIZE`] says.
#[derive(Clone, Copy, Default)]
pub(super) struct RunSize {
    /// At most this many.
    pub bytes: u64,
    /// Whether the run has ended in order, or was put in order after a kill.
    pub is_tidy: bool,
    /// Whether it is known to have destroyed nothing.
    pub is_harmless: bool,
}

/// Which of the other runs may go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Droppable {
    Harmless,
    Any,
}

impl Room {
    /// For a copy of the file at `path`. Git rewrites its index and its logs at every command.
    pub fn for_copy_at(path: &RelPath) -> Self {
        match dot_git_above(path) {
            Some(_) => Self::Always,
            None => Self::Limited,
        }
    }
}

impl RunSize {
    fn parse(text: &str) -> Option<Self> {
        Some(Self {
            bytes: text.split_whitespace().next()?.parse().ok()?,
            is_tidy: text.contains(TIDY),
            is_harmless: text.contains(HARMLESS),
        })
    }

    /// Always as long, so that it needs no more room on a full disk.
    pub fn text(self) -> String {
        let state = if self.is_tidy { TIDY } else { "" };
        let harm = if self.is_harmless { HARMLESS } else { "" };
        format!("{:20} {state:4} {harm:8}\n", self.bytes)
    }
}

/// A tenth of a disk of `bytes`. On a small one that would be too little to work with.
fn share_of(bytes: u64) -> u64 {
    const ENOUGH: u64 = 2 << 30;
    match bytes {
        // Some filesystems do not tell their size.
        0 => ENOUGH,
        _ => (bytes / 10).max(ENOUGH.min(bytes / 2)),
    }
}

pub(super) fn how_to_let_go(runs: &[u64], flags: &str) -> String {
    let runs = String::from_iter(runs.iter().map(|number| format!(" {number}")));
    format!(
        "the disk is full, and deleted files are still kept for undo; to let them go: rootbound stores forget{flags}{runs}"
    )
}

impl History {
    /// The limit of a run that was given none.
    pub fn default_limit(&self) -> u64 {
        let disk = rustix::fs::fstatvfs(&**self.dir().object());
        share_of(disk.map_or(0, |disk| disk.f_blocks.saturating_mul(disk.f_frsize)))
    }

    /// The runs that must go so that the others than `own` take at most `room` bytes. `EDQUOT`
    /// if that cannot be, unless [`Droppable::Any`] may go. The caller has the store's lock.
    pub(super) fn choose_to_drop(&self, own: u64, room: u64, droppable: Droppable) -> Result<Vec<u64>> {
        let mut others = Vec::from_iter(self.sizes(own)?);
        let mut total: u128 = others.iter().map(|(_, size)| u128::from(size.bytes)).sum();
        others.retain(|(_, size)| size.is_harmless || droppable == Droppable::Any);
        others.sort_by_key(|(number, size)| (!size.is_harmless, *number));
        let mut chosen = Vec::new();
        let mut in_use = 0;
        for (number, size) in others {
            if total <= room.into() {
                break;
            }
            if self.lock_if_unused(number).is_ok() {
                total -= u128::from(size.bytes);
                chosen.push((number, u128::from(size.bytes)));
            } else {
                in_use += u128::from(size.bytes);
            }
        }
        if total > room.into() {
            if droppable == Droppable::Harmless {
                return Err(Errno::DQUOT);
            }
            // Live runs alone take more than there is. The others would go for nothing, so they get the room to themselves.
            total -= in_use;
        }
        // A large run may have made room enough for the small ones that were chosen before it.
        let mut needed = Vec::new();
        for (number, bytes) in chosen.into_iter().rev() {
            if total + bytes <= room.into() {
                total += bytes;
            } else {
                needed.push(number);
            }
        }
        needed.sort_unstable();
        Ok(needed)
    }

    /// Removes the runs with these `numbers`, and returns their names. If one is missing or in use, it removes none.
    pub fn forget(&self, numbers: &[u64]) -> Outcome<Vec<String>> {
        let _lock = self.lock().or_failed("cannot lock the history")?;
        let mut unused = BTreeMap::new();
        for &number in BTreeSet::from_iter(numbers) {
            let lock = self.lock_if_unused(number).map_err(|errno| match errno {
                Errno::BUSY => Failure::new(Exit::Busy, format!("run {number} is in use")).remedy("end it first"),
                _ => Failure::bad_input(format!("there is no run {number}")).remedy("rootbound history lists them"),
            })?;
            unused.insert(number, (self.describe(number), lock));
        }
        for &number in unused.keys() {
            self.drop_run(number)
                .or_failed(format_args!("cannot remove run {number}"))?;
        }
        self.fill_reserve();
        Ok(Vec::from_iter(unused.into_values().map(|(name, _)| name)))
    }

    /// `EBUSY` while the run lives, or is being read.
    pub(super) fn lock_if_unused(&self, number: u64) -> Result<FileLock> {
        FileLock::exclusive(self.run_dir(number)?.object().open_dir()?, Wait::Never)
    }

    /// The runs that have not ended.
    pub fn live_runs(&self) -> Result<Vec<u64>> {
        let ended = self.listed_sizes();
        let mut numbers = self.numbers()?;
        numbers.retain(|&number| !ended.contains_key(&number) && self.has_ended(number) == Ok(false));
        Ok(numbers)
    }

    fn listed_sizes(&self) -> BTreeMap<u64, RunSize> {
        let text = self.0.read(SIZES, u64::MAX).ok().flatten().unwrap_or_default();
        let parse = |line: &str| {
            let (number, size) = line.split_once(' ')?;
            Some((number.parse().ok()?, RunSize::parse(size)?))
        };
        String::from_utf8_lossy(&text).lines().filter_map(parse).collect()
    }

    /// Of all runs but `own`.
    fn sizes(&self, own: u64) -> Result<BTreeMap<u64, RunSize>> {
        let listed = self.listed_sizes();
        let mut sizes = BTreeMap::new();
        let mut unlisted = 0;
        for number in self.numbers()?.into_iter().filter(|&number| number != own) {
            let size = listed.get(&number).copied().unwrap_or_else(|| {
                unlisted += 1;
                self.tidied_size(number)
            });
            sizes.insert(number, size);
        }
        if unlisted >= MAX_UNLISTED {
            let ended = sizes.iter().filter(|(_, size)| size.is_tidy);
            let text = String::from_iter(ended.map(|(number, size)| format!("{number} {}", size.text())));
            let _ = self.0.replace(SIZES, text.as_bytes());
        }
        Ok(sizes)
    }

    /// A dropped run's number may come to be another's, if it was the highest.
    pub(super) fn forget_size_of(&self, number: u64) {
        if self
            .listed_sizes()
            .last_key_value()
            .is_some_and(|(last, _)| *last == number)
        {
            let _ = Writer::in_dir(self.dir()).unlink(name(SIZES));
        }
    }

    /// What to tell the user if the disk is full, and runs take much of it. `flags` name the root.
    pub fn advice_on_full_disk(&self, flags: &str) -> Option<String> {
        let _lock = self.is_disk_full().then(|| self.lock())?.ok()?;
        let mut large = Vec::from_iter(self.sizes(0).ok()?);
        large.retain(|(_, size)| size.bytes >= WORTH_FORGETTING);
        large.sort_by_key(|(_, size)| Reverse(size.bytes));
        let numbers = Vec::from_iter(large.iter().map(|(number, _)| *number).take(3));
        (!numbers.is_empty()).then(|| how_to_let_go(&numbers, flags))
    }

    pub(super) fn size_of(&self, number: u64) -> Option<RunSize> {
        let text = self.file(number, SIZE).and_then(|file| file.read_all(100)).ok()?;
        RunSize::parse(&String::from_utf8_lossy(&text))
    }

    fn tidied_size(&self, number: u64) -> RunSize {
        let Some(size) = self.size_of(number) else {
            return RunSize::default();
        };
        if !size.is_tidy {
            let _ = self.tidy_if_killed(number, size);
        }
        size
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_limit_is_a_tenth_of_a_large_disk_and_at_most_half_of_a_small_one() {
        let limits = [500 << 30, 10 << 30, 16 << 20, 0].map(share_of);
        assert_eq!(limits, [50 << 30, 2 << 30, 8 << 20, 2 << 30]);
    }

    #[test]
    fn a_size_of_the_first_release_is_read() {
        let size = RunSize::parse("                4096 tidy\n").unwrap();
        assert!(size.bytes == 4096 && size.is_tidy && !size.is_harmless);
    }
}
