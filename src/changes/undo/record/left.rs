//! The file `left` in a run's directory: how the run has left each file that it has written.
//!
//! A step for each write would let the log grow without end. So a `Left` step names a *note* in this file, and each further
//! write to the same file overwrites that note.

use std::hash::BuildHasher;
use std::num::Wrapping;

use foldhash::quality::FixedState;
use rustix::io::{Errno, Result};

use super::digest::Digest;
use super::kept::Written;
use super::log::{SeenObject, UndoStep};
use super::store::History;
use crate::contain::door::Object;
use crate::sys::backing::{Version, read_at, write_at};

pub(super) const LEFT: &str = "left";
/// A note is this many little-endian words of 8 bytes, and so never lies across two pages.
const WORDS: usize = 16;
const NOTE_BYTES: u64 = 8 * WORDS as u64;

#[derive(Clone, Copy)]
pub struct LeftNote {
    pub after: SeenObject,
    /// A write has begun since. The size in `after` is then the largest that the file can have from the run.
    pub is_under_way: bool,
    /// Of the whole content, or else of the ranges that a `Write` step stands for.
    pub digest: Option<Digest>,
    pub is_of_ranges: bool,
    /// Where the whole content lies in the file `after`.
    pub packed_at: Option<u64>,
}

/// The notes of one run, for reading. A log of version 1 has none.
pub struct LeftNotes(Option<Object>);

impl LeftNote {
    pub(super) fn write(&self, file: &Object, number: u64) -> Result<()> {
        write_at(file, self.bytes().as_flattened(), number * NOTE_BYTES)
    }

    /// The `notes` have the numbers from `first` on.
    pub(super) fn write_all(notes: &[Self], file: &Object, first: u64) -> Result<()> {
        let words = Vec::from_iter(notes.iter().flat_map(Self::bytes));
        write_at(file, words.as_flattened(), first * NOTE_BYTES)
    }

    fn bytes(&self) -> [[u8; 8]; WORDS] {
        let SeenObject { birth, version } = self.after;
        let mut words: [u64; WORDS] = [
            birth.into(),
            version.mode.into(),
            version.ino,
            version.nlink.into(),
            version.size,
            (version.mtime >> 64) as u64,
            version.mtime as u64,
            (version.ctime >> 64) as u64,
            version.ctime as u64,
            self.is_under_way.into(),
            self.is_of_ranges.into(),
            self.digest.is_some().into(),
            self.digest.unwrap_or_default().0,
            self.packed_at.is_some().into(),
            self.packed_at.unwrap_or_default(),
            0,
        ];
        words[WORDS - 1] = checksum(&words);
        words.map(u64::to_le_bytes)
    }

    /// `None` if it was never written, or is being written at this very moment.
    fn read(file: &Object, number: u64) -> Option<Self> {
        let mut bytes = [[0; 8]; WORDS];
        read_at(file, bytes.as_flattened_mut(), number.checked_mul(NOTE_BYTES)?).ok()?;
        let words = bytes.map(u64::from_le_bytes);
        let time = |at: usize| i128::from(words[at] as i64) << 64 | i128::from(words[at + 1]);
        let optional = |at: usize| (words[at] != 0).then_some(words[at + 1]);
        let version = Version {
            mode: words[1] as u32,
            ino: words[2],
            nlink: words[3] as u32,
            size: words[4],
            mtime: time(5),
            ctime: time(7),
        };
        let birth = words[0] as u32;
        (words[WORDS - 1] == checksum(&words)).then_some(Self {
            after: SeenObject { birth, version },
            is_under_way: words[9] != 0,
            is_of_ranges: words[10] != 0,
            digest: optional(11).map(Wrapping),
            packed_at: optional(13),
        })
    }
}

fn checksum(words: &[u64; WORDS]) -> u64 {
    FixedState::default().hash_one(&words[..WORDS - 1])
}

impl LeftNotes {
    /// Call this once it is known how far the log will be read.
    pub fn read(store: &History, run: u64) -> Result<Self> {
        match store.open_file(run, LEFT) {
            Err(Errno::NOENT) => Ok(Self(None)),
            file => Ok(Self(Some(file?))),
        }
    }

    pub fn get(&self, number: u64) -> Option<LeftNote> {
        LeftNote::read(self.0.as_ref()?, number)
    }

    /// Brings a `Left` step up to date. `None` if it is not known how the file was left, because the run was killed in the
    /// middle of a write. Without its note a step stays as it is, so that the later writes count as the host's.
    pub fn complete(&self, mut step: UndoStep) -> Option<UndoStep> {
        if let UndoStep::Left {
            after,
            written,
            note: Some(number),
            ..
        } = &mut step
            && let Some(note) = self.get(*number)
        {
            if note.is_under_way {
                return None;
            }
            *after = note.after;
            *written = note.digest.filter(|_| !note.is_of_ranges).map(|digest| Written {
                size: note.after.version.size,
                packed_at: note.packed_at,
                digest,
            });
        }
        Some(step)
    }
}
