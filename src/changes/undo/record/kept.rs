//! Where the content of a file before and after a stretch of writes lies, and how it is read.

use std::iter::once;

use rustix::io::{Errno, Result};

use super::digest::{self, Digest, Readable};
use super::log::{KeptState, SeenObject};
use super::store::History;
use crate::contain::door::Object;

/// The file in a run's directory that has what the run has written to small text files, one after the other. Only merges
/// need it, so it may be deleted at any time.
pub(super) const AFTER: &str = "after";
/// Up to this size a file is kept whole. Of a larger one, only what is overwritten is kept.
pub const SMALL: u64 = 1 << 20;

/// The whole content that a run's own writes have given a file. Nobody else's edit is part of it.
#[derive(Clone, Copy, Debug)]
pub struct Written {
    pub(super) size: u64,
    pub(super) digest: Digest,
    pub(super) packed_at: Option<u64>,
}

/// One content that a run has kept.
#[derive(Clone, Copy, Debug)]
pub struct KeptContent {
    run: u64,
    size: u64,
    place: Place,
}

#[derive(Clone, Copy, Debug)]
enum Place {
    /// In the file with this number.
    Own(u64),
    /// At this offset in [`AFTER`].
    Packed(u64, Digest),
}

impl KeptState {
    /// The content that the file had `before` a step of `run`, unless that step has kept only attributes.
    pub fn kept(&self, run: u64, before: &SeenObject) -> Option<KeptContent> {
        let size = before.version.size;
        let place = Place::Own(self.content?);
        Some(KeptContent { run, size, place })
    }
}

impl Written {
    /// `None` if only the digest was kept, as of a binary file.
    pub fn kept(&self, run: u64) -> Option<KeptContent> {
        let size = self.size;
        let place = Place::Packed(self.packed_at?, self.digest);
        Some(KeptContent { run, size, place })
    }

    /// Whether the open `file` has this content. Its times cannot tell that: they may be too coarse to show an edit that
    /// came soon after the run's, and a store through a mapping need not change them at all.
    pub fn is_in(&self, file: &Object) -> Result<bool> {
        Ok(file.stat()?.size == self.size && digest::of_ranges(file, once(0..self.size))? == self.digest)
    }
}

impl KeptContent {
    /// `EFBIG` for a file that is not small, and `ESTALE` if the history no longer has this content.
    pub fn read(&self, store: &History) -> Result<Vec<u8>> {
        if self.size > SMALL {
            return Err(Errno::FBIG);
        }
        let size = self.size as usize;
        let (content, is_whole) = match self.place {
            Place::Own(file) => {
                let content = store.open_file(self.run, file)?.read_start(size)?;
                let is_whole = content.len() == size;
                (content, is_whole)
            }
            Place::Packed(offset, expected) => {
                let mut content = vec![0; size];
                store.open_file(self.run, AFTER)?.fill(&mut content, offset)?;
                // Later writes of the same stretch use the same place, and the run may have been killed in one.
                let is_whole = digest::of_bytes(&content, 0) == expected;
                (content, is_whole)
            }
        };
        if is_whole { Ok(content) } else { Err(Errno::STALE) }
    }
}
