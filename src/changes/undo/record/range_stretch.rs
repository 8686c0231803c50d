//! A stretch of writes to a large file. It keeps each range that is overwritten, once, and a digest of what replaces them.

use std::ops::Range;

use rangemap::RangeSet;
use rustix::io::Result;

use super::digest::{Digest, blocks_around};
use super::extents;
use super::kept::SMALL;
use super::pack::Packs;
use super::write::{Outcome, SeenFile, clip};
use crate::contain::door::Edit;
use crate::sys::backing::sparse;

/// This many ranges are kept to the byte. Further ones are whole blocks, so that a million small writes make no long list.
const EXACT_RANGES: usize = 64;

pub struct RangeStretch {
    /// The number of its note, under which its ranges are filed too.
    number: u64,
    /// What has been kept, and all that lies beyond the file's earlier end.
    covered: RangeSet<u64>,
    kept_ranges: usize,
    /// Of what the file has in `covered`. `None` once that could not be read.
    pub digest: Option<Digest>,
}

/// A range that has to be kept before a write.
pub struct Doomed {
    range: Range<u64>,
    has_data: bool,
}

impl RangeStretch {
    pub fn new(number: u64, size: u64) -> Self {
        Self {
            number,
            covered: RangeSet::from_iter(std::iter::once(size..u64::MAX)),
            kept_ranges: 0,
            digest: Some(Digest::default()),
        }
    }

    /// Whether `edit` overwrites nothing but what has been kept, or is the run's own.
    pub fn covers(&self, file: &SeenFile<'_>, edit: &Edit<'_>) -> bool {
        let overwritten = file.overwritten_by(edit);
        overwritten.is_empty() || self.covered.gaps(&overwritten).next().is_none()
    }

    /// What is still to be kept before `edit`.
    pub fn doomed_by(&self, file: &SeenFile<'_>, edit: &Edit<'_>) -> Result<Vec<Doomed>> {
        let mut doomed = Vec::new();
        if self.covers(file, edit) {
            return Ok(doomed);
        }
        let mut wanted = file.overwritten_by(edit);
        if self.kept_ranges >= EXACT_RANGES {
            wanted = clip(blocks_around(&wanted), file.stat.size);
        }
        for Range { mut start, end } in self.covered.gaps(&wanted) {
            while start < end {
                let data = sparse::next_data(file.reader()?, start)?.unwrap_or(end).min(end);
                let has_data = data == start;
                let stop = match has_data {
                    false => data,
                    // The search for the next hole may go through the whole file, which a short range is not worth.
                    true if end - start <= SMALL => end,
                    true => sparse::next_hole(file.reader()?, start)?.min(end),
                };
                doomed.push(Doomed {
                    range: start..stop,
                    has_data,
                });
                start = stop;
            }
        }
        Ok(doomed)
    }

    /// Keeps the `doomed` ranges in `packs`, if there are any packs. Returns the digest of what `edit` disturbs, for
    /// [`Self::follow`].
    pub fn prepare(
        &mut self,
        packs: Option<&Packs>,
        file: &SeenFile<'_>,
        edit: &Edit<'_>,
        doomed: Vec<Doomed>,
    ) -> Result<Option<Digest>> {
        let disturbed = file.digest_before(edit, |range| self.covered_in(range)).ok();
        for Doomed { range, has_data } in doomed {
            if let Some(packs) = packs
                && let Err(errno) = extents::keep(packs, self.number, file.reader()?, range.clone(), has_data)
            {
                // The ranges before this one are listed now, so the digest has to cover them although nothing is written.
                let unchanged = file.digest_before(edit, |range| self.covered_in(range)).ok();
                self.exchange(disturbed, unchanged);
                return Err(errno);
            }
            self.covered.insert(range);
            self.kept_ranges += 1;
        }
        Ok(disturbed)
    }

    /// Brings the digest up to date after the write.
    pub fn follow(&mut self, file: &SeenFile<'_>, edit: &Edit<'_>, outcome: &Outcome<'_>, disturbed: Option<Digest>) {
        let now = file.digest_after(edit, outcome, |range| self.covered_in(range));
        self.exchange(disturbed, now.ok());
    }

    /// If another has edited the same bytes unnoticed, `old` is not what was added for them. The sum then never matches the
    /// file again, and `undo` reports a conflict.
    fn exchange(&mut self, old: Option<Digest>, new: Option<Digest>) {
        self.digest = (self.digest.zip(old).zip(new)).map(|((sum, old), new)| sum - old + new);
    }

    fn covered_in(&self, within: Range<u64>) -> Vec<Range<u64>> {
        let parts = self.covered.overlapping(&within);
        Vec::from_iter(parts.map(|part| part.start.max(within.start)..part.end.min(within.end)))
    }
}

/// The room that keeping `doomed` takes.
pub fn bytes_of(doomed: &[Doomed]) -> u64 {
    let with_data = doomed.iter().filter(|one| one.has_data);
    with_data.map(|one| one.range.end - one.range.start).sum()
}
