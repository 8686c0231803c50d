//! Where the content of a file after a stretch of writes lies, and how it is read.

use std::iter::once;

use rustix::io::{Errno, Result};

use super::digest::{self, Digest, Readable};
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

/// Where in a run's [`AFTER`] such a content lies.
#[derive(Clone, Copy, Debug)]
pub struct KeptContent {
    run: u64,
    offset: u64,
    size: u64,
    digest: Digest,
}

impl Written {
    /// `None` if only the digest was kept, as of a binary file.
    pub fn kept(&self, run: u64) -> Option<KeptContent> {
        Some(KeptContent {
            run,
            offset: self.packed_at?,
            size: self.size,
            digest: self.digest,
        })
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
        let mut content = vec![0; self.size as usize];
        store.open_file(self.run, AFTER)?.fill(&mut content, self.offset)?;
        // Later writes of the same stretch use the same place, and the run may have been killed in one.
        let is_whole = digest::of_bytes(&content, 0) == self.digest;
        if is_whole { Ok(content) } else { Err(Errno::STALE) }
    }
}
