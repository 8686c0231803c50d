//! A digest of a file's content, or of some ranges of it, that can be kept up to date while the file is written.
//!
//! The content is cut at every multiple of [`BLOCK`], each piece is hashed with its offset, and the hashes are added up. So
//! a write takes away the hashes of the pieces that it touches, and adds their new ones. Zeros at the end of a piece count
//! for nothing, so holes need not be read. The digest notices another's edit by chance, and is no defence against forgery.

use std::hash::BuildHasher;
use std::num::Wrapping;
use std::ops::Range;

use foldhash::quality::FixedState;
use rustix::io::Result;

use crate::contain::door::Object;
use crate::sys::backing::{read_at, sparse};

pub const BLOCK: u64 = 4096;
const CHUNK: u64 = 64 * BLOCK;

pub type Digest = Wrapping<u64>;

/// The content of a file, which goes on in zeros after its end.
pub trait Readable {
    fn fill(&self, buffer: &mut [u8], offset: u64) -> Result<()>;
    /// An offset from `offset` on, before which there are only zeros. `None` if nothing else follows.
    fn next_data(&self, offset: u64) -> Result<Option<u64>>;
}

impl Readable for Object {
    fn fill(&self, buffer: &mut [u8], offset: u64) -> Result<()> {
        let count = read_at(self, buffer, offset)?;
        buffer[count..].fill(0);
        Ok(())
    }

    fn next_data(&self, offset: u64) -> Result<Option<u64>> {
        sparse::next_data(self, offset)
    }
}

/// Of `bytes`, which lie at `offset` in their file.
pub fn of_bytes(mut bytes: &[u8], mut offset: u64) -> Digest {
    let mut sum = Wrapping(0);
    while !bytes.is_empty() {
        let (piece, rest) = bytes.split_at(bytes.len().min((BLOCK - offset % BLOCK) as usize));
        if *piece != [0; BLOCK as usize][..piece.len()] {
            let length = piece.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
            sum += FixedState::default().hash_one((offset, &piece[..length]));
        }
        offset += piece.len() as u64;
        bytes = rest;
    }
    sum
}

/// Of the `ranges` of `content`, no two of which touch.
pub fn of_ranges(content: &impl Readable, ranges: impl IntoIterator<Item = Range<u64>>) -> Result<Digest> {
    let mut sum = Wrapping(0);
    let mut buffer = Vec::new();
    for Range { mut start, end } in ranges {
        while start < end {
            if end - start > CHUNK {
                let Some(data) = content.next_data(start)?.filter(|&data| data < end) else {
                    break;
                };
                start = start.max(data - data % BLOCK);
            }
            let stop = end.min(start - start % BLOCK + CHUNK);
            buffer.resize((stop - start) as usize, 0);
            content.fill(&mut buffer, start)?;
            sum += of_bytes(&buffer, start);
            start = stop;
        }
    }
    Ok(sum)
}

/// The whole blocks that `range` touches.
pub fn blocks_around(range: &Range<u64>) -> Range<u64> {
    range.start - range.start % BLOCK..range.end.checked_next_multiple_of(BLOCK).unwrap_or(u64::MAX)
}
