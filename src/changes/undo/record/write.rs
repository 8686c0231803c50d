//! One write to a file, as the two kinds of stretch see it.

use std::cell::OnceCell;
use std::ops::Range;

use rustix::fs::{OFlags, fcntl_getfl};
use rustix::io::Result;

use super::content::open_to_read;
use super::digest::{self, Digest, Readable, blocks_around};
use crate::contain::door::{Edit, Object};
use crate::sys::backing::Stat;

/// A file as it was seen just before a change. It is opened for reading only if that is needed.
pub struct SeenFile<'a> {
    pub object: &'a Object,
    pub stat: Stat,
    reader: OnceCell<Result<Option<Object>>>,
}

/// What a write has done, as far as that is the run's own work.
pub struct Outcome<'a> {
    /// The size that it has given the file. Another process may have appended at the same moment.
    pub size: u64,
    /// What it has written and where, unless that must be read from the file.
    pub data: Option<(u64, &'a [u8])>,
}

/// A file with `data` at `offset`, whatever another process has put there since.
struct Overlaid<'a> {
    file: &'a SeenFile<'a>,
    offset: u64,
    data: &'a [u8],
}

impl<'a> SeenFile<'a> {
    pub fn new(object: &'a Object, stat: Stat) -> Self {
        let reader = OnceCell::new();
        Self { object, stat, reader }
    }

    pub fn reader(&self) -> Result<&Object> {
        let open = || match fcntl_getfl(self.object)?.contains(OFlags::RDWR) {
            true => Ok(None),
            false => open_to_read(self.object, &self.stat).map(Some),
        };
        let opened = self.reader.get_or_init(open).as_ref().map_err(|errno| *errno)?;
        Ok(opened.as_ref().unwrap_or(self.object))
    }

    /// The bytes that `edit` can change. Zeros that it adds at the end are not among them.
    pub fn range_of(&self, edit: &Edit<'_>) -> Range<u64> {
        let size = self.stat.size;
        match *edit {
            Edit::Write(offset, data) | Edit::WriteBack(offset, data) => {
                offset..offset.saturating_add(data.len() as u64)
            }
            Edit::Append(data) => size..size.saturating_add(data.len() as u64),
            Edit::Resize(new_size) => new_size.min(size)..size,
            Edit::Grow(_) => size..size,
            Edit::Range(start, length) => start..start.saturating_add(length),
        }
    }

    /// Those of them that the file has now.
    pub fn overwritten_by(&self, edit: &Edit<'_>) -> Range<u64> {
        clip(self.range_of(edit), self.stat.size)
    }

    /// The most that the file can hold after `edit`, also if that fails.
    pub fn largest_size(&self, edit: &Edit<'_>) -> u64 {
        match *edit {
            Edit::Resize(size) | Edit::Grow(size) => size.max(self.stat.size),
            _ => self.range_of(edit).end.max(self.stat.size),
        }
    }

    /// `count` is what the system call has returned, and `now` the file's metadata after it.
    pub fn outcome<'d>(&self, edit: &Edit<'d>, count: Result<usize>, now: &Stat) -> Outcome<'d> {
        let offset = self.range_of(edit).start;
        let (size, data) = match (*edit, count) {
            (Edit::Write(_, data) | Edit::WriteBack(_, data) | Edit::Append(data), Ok(count @ 1..)) => {
                let end = offset + count as u64;
                (end.max(self.stat.size), Some((offset, &data[..count])))
            }
            (Edit::Write(..) | Edit::WriteBack(..) | Edit::Append(_), _) => (self.stat.size, Some((offset, &[][..]))),
            (Edit::Resize(size), Ok(_)) => (size, None),
            _ => (now.size.clamp(self.stat.size, self.largest_size(edit)), None),
        };
        Outcome { size, data }
    }

    /// The digest of what `edit` is about to disturb. `covered` gives the parts of a range that the file's digest covers.
    pub fn digest_before(&self, edit: &Edit<'_>, covered: impl Fn(Range<u64>) -> Vec<Range<u64>>) -> Result<Digest> {
        let blocks = blocks_around(&self.range_of(edit));
        digest::of_ranges(self, covered(clip(blocks, self.stat.size)))
    }

    /// The digest of the same blocks afterwards.
    pub fn digest_after(
        &self,
        edit: &Edit<'_>,
        outcome: &Outcome<'_>,
        covered: impl Fn(Range<u64>) -> Vec<Range<u64>>,
    ) -> Result<Digest> {
        let ranges = covered(clip(blocks_around(&self.range_of(edit)), outcome.size));
        let (offset, data) = outcome.data.unwrap_or_default();
        let file = self;
        digest::of_ranges(&Overlaid { file, offset, data }, ranges)
    }
}

/// What is left of `range` in a file of `size` bytes.
pub fn clip(range: Range<u64>, size: u64) -> Range<u64> {
    range.start.min(size)..range.end.min(size)
}

impl Readable for SeenFile<'_> {
    fn fill(&self, buffer: &mut [u8], offset: u64) -> Result<()> {
        self.reader()?.fill(buffer, offset)
    }

    fn next_data(&self, offset: u64) -> Result<Option<u64>> {
        self.reader()?.next_data(offset)
    }
}

impl Readable for Overlaid<'_> {
    fn fill(&self, buffer: &mut [u8], offset: u64) -> Result<()> {
        let start = offset.max(self.offset);
        let end = (offset + buffer.len() as u64).min(self.offset + self.data.len() as u64);
        let length = end.saturating_sub(start) as usize;
        if length < buffer.len() {
            self.file.fill(buffer, offset)?;
        }
        if length > 0 {
            let data = &self.data[(start - self.offset) as usize..][..length];
            buffer[(start - offset) as usize..][..length].copy_from_slice(data);
        }
        Ok(())
    }

    fn next_data(&self, offset: u64) -> Result<Option<u64>> {
        match self.data {
            [] => self.file.next_data(offset),
            _ => Ok(Some(offset)),
        }
    }
}
