//! A file of records that only grows. Each record shows where it ends, so a reader takes no lock. A last record without
//! its end is what a kill or a full disk has left, and does not count.

use rustix::io::{Errno, Result};

use crate::contain::door::Object;
use crate::sys::backing::{read_at, write_at};

pub struct Log {
    file: Object,
    /// Where the last whole record ends, of those that were read or written.
    end: u64,
}

impl Log {
    /// `file` is open without `O_APPEND`, with which a new record would go behind a torn one.
    pub fn new(file: Object, end: u64) -> Self {
        Self { file, end }
    }

    pub fn file(&self) -> &Object {
        &self.file
    }

    pub fn end(&self) -> u64 {
        self.end
    }

    /// Writes all of `record` or none of it. Only one process may do this at a time.
    pub fn append(&mut self, record: &[u8]) -> Result<()> {
        if let Err(errno) = write_at(&self.file, record, self.end) {
            // If this fails too, the next record is written over what is left.
            let _ = self.cut_back(self.end);
            return Err(errno);
        }
        self.end += record.len() as u64;
        Ok(())
    }

    /// Drops all that lies after `end`, where a record ends.
    pub fn cut_back(&mut self, end: u64) -> Result<()> {
        rustix::fs::ftruncate(&self.file, end)?;
        self.end = end;
        Ok(())
    }

    /// Passes each whole line that others have added to `take`. A line that it refuses stays unread.
    pub fn read_new_lines<E: From<Errno>>(
        &mut self,
        mut take: impl FnMut(&[u8]) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let mut text = vec![0; self.file.stat()?.size.saturating_sub(self.end) as usize];
        let length = read_at(&self.file, &mut text, self.end)?;
        for line in whole_records(&text[..length], b'\n') {
            take(line)?;
            self.end += line.len() as u64 + 1;
        }
        Ok(())
    }
}

/// The records in `text` that end in `terminator`, without it.
pub fn whole_records(text: &[u8], terminator: u8) -> impl Iterator<Item = &[u8]> {
    let records = text.split_inclusive(move |&byte| byte == terminator);
    records.filter_map(move |record| record.strip_suffix(&[terminator]))
}

/// `value` as a record. JSON escapes the newlines within strings.
pub fn json_line(value: &impl serde::Serialize) -> Result<Vec<u8>> {
    let mut line = Vec::with_capacity(512);
    serde_json::to_writer(&mut line, value).map_err(|_| Errno::INVAL)?;
    line.push(b'\n');
    Ok(line)
}
