//! Reading and writing at an offset, however many system calls that takes.

use std::os::fd::AsFd;

use rustix::io::Result;

/// Reads from `offset` until `buffer` is full or the file ends.
pub fn read_at(file: impl AsFd, buffer: &mut [u8], offset: u64) -> Result<usize> {
    let mut filled = 0;
    while filled < buffer.len() {
        match rustix::io::pread(&file, &mut buffer[filled..], offset.saturating_add(filled as u64))? {
            0 => break,
            count => filled += count,
        }
    }
    Ok(filled)
}

/// Writes all of `data` at `offset`.
pub fn write_at(file: impl AsFd, data: &[u8], offset: u64) -> Result<()> {
    let mut written = 0;
    while written < data.len() {
        written += rustix::io::pwrite(&file, &data[written..], offset + written as u64)?;
    }
    Ok(())
}
