//! The content of a large file, told by how it differs from another content, its *base*. It can be read, and written over
//! that base, without copying what the two have in common.

use std::ops::Range;
use std::rc::Rc;

use rangemap::RangeMap;
use rustix::io::{Errno, Result};

use crate::contain::door::Object;
use crate::sys::backing::{read_at, sparse};

pub struct Patch {
    /// They cover all of `0..size`.
    pieces: RangeMap<u64, Piece>,
    size: u64,
    base_size: u64,
}

/// Where some bytes come from. Adding the number to an offset, wrapping around, gives the offset there.
#[derive(Clone)]
pub enum Piece {
    Base(u64),
    Kept(Rc<Object>, u64),
    Zeros,
}

impl PartialEq for Piece {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Base(one), Self::Base(other)) => one == other,
            (Self::Kept(file, one), Self::Kept(other_file, other)) => Rc::ptr_eq(file, other_file) && one == other,
            (Self::Zeros, Self::Zeros) => true,
            _ => false,
        }
    }
}

/// Pieces that have been cut off, each with the range that it had.
pub struct Tail(Vec<(Range<u64>, Piece)>);

impl Patch {
    /// The base itself, which has `size` bytes.
    pub fn unchanged(size: u64) -> Self {
        let mut patch = Self {
            pieces: RangeMap::new(),
            size: 0,
            base_size: size,
        };
        patch.put(0..size, Piece::Base(0));
        patch
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn base_size(&self) -> u64 {
        self.base_size
    }

    /// As a write does, this adds zeros if `range` begins beyond the end.
    pub fn put(&mut self, range: Range<u64>, piece: Piece) {
        if !range.is_empty() {
            if range.start > self.size {
                self.pieces.insert(self.size..range.start, Piece::Zeros);
            }
            self.size = self.size.max(range.end);
            self.pieces.insert(range, piece);
        }
    }

    /// Takes away all from `offset` on.
    pub fn cut_off(&mut self, offset: u64) -> Tail {
        let tail = Tail(self.pieces_in(offset..self.size).collect());
        if offset < self.size {
            self.pieces.remove(offset..self.size);
            self.size = offset;
        }
        tail
    }

    pub fn append(&mut self, tail: Tail) {
        for (range, mut piece) in tail.0 {
            if let Piece::Base(shift) | Piece::Kept(_, shift) = &mut piece {
                *shift = shift.wrapping_add(range.start).wrapping_sub(self.size);
            }
            self.put(self.size..self.size + (range.end - range.start), piece);
        }
    }

    /// The pieces that are not the base's own bytes at their own place, in order.
    pub fn differences(&self) -> impl DoubleEndedIterator<Item = (Range<u64>, &Piece)> {
        let pieces = self.pieces.iter().filter(|(_, piece)| **piece != Piece::Base(0));
        pieces.map(|(range, piece)| (range.clone(), piece))
    }

    fn pieces_in(&self, within: Range<u64>) -> impl Iterator<Item = (Range<u64>, Piece)> {
        let Range { start, end } = within;
        let pieces = self.pieces.overlapping(start..end.max(start));
        let clipped = pieces.map(move |(range, piece)| (range.start.max(start)..range.end.min(end), piece.clone()));
        clipped.filter(|(range, _)| !range.is_empty())
    }

    /// Fills `buffer` with what lies at `offset`, and with zeros beyond the end. `base` is open for reading.
    pub fn fill(&self, base: &Object, buffer: &mut [u8], offset: u64) -> Result<()> {
        buffer.fill(0);
        for (range, piece) in self.pieces_in(offset..offset + buffer.len() as u64) {
            if let Some((file, shift)) = piece.source(base) {
                let part = &mut buffer[(range.start - offset) as usize..(range.end - offset) as usize];
                read_at(file, part, range.start.wrapping_add(shift))?;
            }
        }
        Ok(())
    }

    /// All of it. `EFBIG` if that is more than `limit` bytes.
    pub fn read(&self, base: &Object, limit: u64) -> Result<Vec<u8>> {
        if self.size > limit {
            return Err(Errno::FBIG);
        }
        let mut content = vec![0; self.size as usize];
        self.fill(base, &mut content, 0).map(|()| content)
    }

    /// What has made the base of this content, in words.
    pub fn describe_reverse(&self) -> String {
        let replaced = self.differences().filter(|(_, piece)| !matches!(piece, Piece::Base(_)));
        let replaced: u64 = replaced.map(|(range, _)| range.end - range.start).sum();
        let cut_off = self.size.saturating_sub(self.base_size);
        let counts = [
            (replaced.saturating_sub(cut_off), "overwritten"),
            (self.base_size.saturating_sub(self.size), "appended"),
            (cut_off, "cut off"),
        ];
        let said = counts.iter().filter(|(count, _)| *count > 0);
        Vec::from_iter(said.map(|(count, what)| format!("{count} bytes {what}"))).join(", ")
    }

    /// Where the first data at or after `offset` lies.
    pub fn next_data(&self, base: &Object, offset: u64) -> Result<Option<u64>> {
        for (range, piece) in self.pieces_in(offset..self.size) {
            if let Some((file, shift)) = piece.source(base)
                && let Some(data) = sparse::next_data(file, range.start.wrapping_add(shift))?
                && data.wrapping_sub(shift) < range.end
            {
                return Ok(Some(data.wrapping_sub(shift)));
            }
        }
        Ok(None)
    }
}

impl Piece {
    /// The file that has its bytes, and what to add to an offset to find them there.
    pub fn source<'a>(&'a self, base: &'a Object) -> Option<(&'a Object, u64)> {
        match self {
            Self::Base(shift) => Some((base, *shift)),
            Self::Kept(file, shift) => Some((file, *shift)),
            Self::Zeros => None,
        }
    }
}
