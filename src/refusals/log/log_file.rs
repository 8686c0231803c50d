//! Appends whole lines to a log, and keeps a line that was cut short from spoiling the next.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;

/// A file, a pipe, a socket or a terminal.
pub struct LogFile {
    output: File,
    /// The same for reading, if it is a regular file that may be read.
    reader: Option<File>,
    /// The size beyond which the file is emptied.
    limit: Option<u64>,
    /// Whether the last byte written here was other than a newline.
    wrote_part: bool,
}

impl LogFile {
    /// Call this before the process is confined.
    pub fn new(output: File) -> Self {
        // To open a pipe for reading would keep it alive after its real reader has gone.
        let is_regular = output.metadata().is_ok_and(|found| found.is_file());
        let path = format!("/proc/self/fd/{}", output.as_raw_fd());
        Self {
            reader: is_regular.then(|| File::open(path).ok()).flatten(),
            output,
            limit: None,
            wrote_part: false,
        }
    }

    /// Starts the file over whenever it has grown beyond `limit`.
    #[must_use]
    pub fn bounded(mut self, limit: u64) -> Self {
        self.limit = Some(limit);
        self
    }

    /// `line` ends with a newline. It goes out in one write, so that daemons can share a file.
    pub(super) fn append(&mut self, line: &[u8]) -> io::Result<()> {
        if let Some(limit) = self.limit
            && self.output.metadata()?.len() > limit
        {
            self.output.set_len(0)?;
        }
        let separator: &[u8] = if self.is_torn() { b"\n" } else { b"" };
        self.write_all(&[separator, line].concat())
    }

    /// Whether the log ends in the middle of a line, as it does after a disk has filled up. The file itself is asked
    /// if it can be, since that line may be another daemon's.
    fn is_torn(&self) -> bool {
        let Some(reader) = &self.reader else {
            return self.wrote_part;
        };
        let length = reader.metadata().map_or(0, |found| found.len());
        let mut last = [0];
        length > 0 && reader.read_exact_at(&mut last, length - 1).is_ok() && last != *b"\n"
    }
}

impl Write for LogFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.output.write(bytes)?;
        if let Some(&last) = bytes[..count].last() {
            self.wrote_part = last != b'\n';
        }
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }
}
