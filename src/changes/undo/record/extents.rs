//! The ranges that a run has overwritten in large files. Their bytes are in its file `blocks`, and `extents` lists them.
//!
//! The bytes are written first, then their entry in the list, and only then is the root's file changed. So after a kill the
//! list has all that was overwritten.

use std::ops::Range;

use foldhash::HashMap;
use rustix::io::{Errno, Result};

use super::digest::BLOCK;
use super::pack::Packs;
use super::store::History;
use crate::contain::door::Object;
use crate::sys::backing::{sparse, write_at};

pub const BLOCKS: &str = "blocks";
pub(super) const EXTENTS: &str = "extents";
/// An entry is four little-endian words: the number of its stretch, its start, its end, and its offset in [`BLOCKS`].
const ENTRY_BYTES: u64 = 32;
/// In place of that offset.
const HOLE: u64 = u64::MAX;

/// One range of a file, as it was before a stretch.
#[derive(Clone, Debug)]
pub struct Extent {
    pub range: Range<u64>,
    /// Where its bytes are in [`BLOCKS`]. `None` if it was a hole.
    pub kept_at: Option<u64>,
}

/// Keeps `range` of `file` for the `stretch`. Only if it `has_data` are there bytes to copy.
pub(super) fn keep(packs: &Packs, stretch: u64, file: &Object, range: Range<u64>, has_data: bool) -> Result<()> {
    let length = range.end - range.start;
    let mut kept_at = HOLE;
    if has_data {
        // A filesystem with reflinks shares whole blocks instead of copying them, if they begin on a boundary in both files.
        let can_share = range.start.is_multiple_of(BLOCK) && length >= BLOCK;
        kept_at = packs.blocks.allot(length, if can_share { BLOCK } else { 1 });
        sparse::copy_range(file, range.clone(), packs.blocks.file()?, kept_at)?;
    }
    let entry = [stretch, range.start, range.end, kept_at].map(u64::to_le_bytes);
    let offset = packs.extents.allot(ENTRY_BYTES, 1);
    write_at(packs.extents.file()?, entry.as_flattened(), offset)
}

impl History {
    /// What the run `number` has overwritten, by the number of the stretch.
    pub fn extents(&self, number: u64) -> Result<HashMap<u64, Vec<Extent>>> {
        let list = match self.file(number, EXTENTS) {
            Err(Errno::NOENT) => Vec::new(),
            file => file?.read_all(u64::MAX)?,
        };
        let mut extents = HashMap::<_, Vec<_>>::default();
        for entry in list.as_chunks::<8>().0.as_chunks::<4>().0 {
            let [stretch, start, end, kept_at] = entry.map(u64::from_le_bytes);
            // An entry that its thread never came to write is all zeros.
            if start < end {
                extents.entry(stretch).or_default().push(Extent {
                    range: start..end,
                    kept_at: (kept_at != HOLE).then_some(kept_at),
                });
            }
        }
        Ok(extents)
    }
}
