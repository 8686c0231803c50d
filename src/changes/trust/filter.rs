//! A set in a file of fixed size, to which one can only add: a Bloom filter.
//!
//! It never misses what was added. It may say yes for something else, and all that follows from that is a needless review.
//! With a million members that happens about once in 30,000 questions.

use gix_hash::ObjectId;
use rustix::io::Result;

use crate::contain::door::Object;
use crate::git::FileVersion;
use crate::sys::backing::{read_at, write_at};
use crate::sys::path::RelPath;

/// All the bits of one member lie in one block, so a question takes one `pread`.
const BLOCK: usize = 64;
const BLOCKS: usize = 1 << 16;
const BITS_OF_A_MEMBER: usize = 12;

/// How each is spelled for its digest is part of the store's format.
#[derive(Clone, Copy)]
pub enum Member<'a> {
    /// A run has added this object to the repository.
    Brought(ObjectId),
    /// All files that this commit adds have been noted.
    Examined(ObjectId),
    /// A run has staged, committed or fetched this version at this path.
    FromRun(&'a RelPath, FileVersion),
}

/// What lies past the end of the file counts as zeros.
pub struct Filter(pub Object);

impl Member<'_> {
    /// The offset of its block, and its bits in there.
    fn bits(self) -> (u64, [u8; BLOCK]) {
        let mut hasher = gix_hash::hasher(gix_hash::Kind::Sha256);
        hasher.update(&match self {
            Self::Brought(id) => [b"b", id.as_bytes()].concat(),
            Self::Examined(id) => [b"e", id.as_bytes()].concat(),
            Self::FromRun(path, it) => [b"f", &it.mode.to_be_bytes()[..], it.id.as_bytes(), path.bytes()].concat(),
        });
        let digest = hasher.try_finalize().expect("only SHA-1 can fail");
        let (pairs, _) = digest.as_bytes().as_chunks();
        let number = |index: usize| usize::from(u16::from_be_bytes(pairs[index]));
        let mut bits = [0; BLOCK];
        for bit in (1..=BITS_OF_A_MEMBER).map(|index| number(index) % (8 * BLOCK)) {
            bits[bit / 8] |= 1 << (bit % 8);
        }
        ((number(0) * BLOCK) as u64, bits)
    }
}

impl Filter {
    pub fn has(&self, member: Member<'_>) -> Result<bool> {
        let (offset, bits) = member.bits();
        let mut block = [0; BLOCK];
        read_at(&self.0, &mut block, offset)?;
        Ok(std::iter::zip(block, bits).all(|(there, wanted)| there & wanted == wanted))
    }

    /// The caller holds the record's lock.
    pub fn add(&self, member: Member<'_>) -> Result<()> {
        let (offset, bits) = member.bits();
        self.set(offset, &bits)
    }

    /// Adds all members of `other`. The caller holds the record's lock.
    pub fn add_all(&self, other: &Self) -> Result<()> {
        let mut page = [0; 4096];
        for offset in (0..BLOCKS * BLOCK).step_by(page.len()) {
            let length = read_at(&other.0, &mut page, offset as u64)?;
            self.set(offset as u64, &page[..length])?;
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.0.stat().is_ok_and(|stat| stat.size == 0)
    }

    fn set(&self, offset: u64, bits: &[u8]) -> Result<()> {
        let mut old = vec![0; bits.len()];
        read_at(&self.0, &mut old, offset)?;
        let new = Vec::from_iter(std::iter::zip(&old, bits).map(|(old, bits)| old | bits));
        if new != old {
            write_at(&self.0, &new, offset)?;
        }
        Ok(())
    }
}
