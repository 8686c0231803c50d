//! Copies and compares regular files without reading or filling their holes.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::ops::Range;
use std::os::fd::{AsFd, BorrowedFd};

use rustix::fs::{SeekFrom, copy_file_range, seek};
use rustix::io::{Errno, Result};

use super::{read_at, write_at};

const BLOCK: u64 = 1 << 16;
const SMALLEST_BLOCK: usize = 4096;

/// Gives the empty file `to` the first `size` bytes of `from`.
pub fn copy(from: impl AsFd, to: impl AsFd, size: u64) -> Result<()> {
    // Less than a block has no hole to look for, unless it is all zeros.
    if size <= SMALLEST_BLOCK as u64 {
        let buffer = &mut [0; SMALLEST_BLOCK][..size as usize];
        let count = read_at(&from, buffer, 0)?;
        if count == buffer.len() && buffer.iter().any(|&byte| byte != 0) {
            return write_at(to, buffer, 0);
        }
    }
    copy_data(from.as_fd(), to.as_fd(), size).map_err(|error| Errno::from_io_error(&error).unwrap_or(Errno::IO))
}

fn copy_data(from: BorrowedFd<'_>, to: BorrowedFd<'_>, size: u64) -> io::Result<()> {
    let file = |fd: BorrowedFd<'_>| fd.try_clone_to_owned().map(File::from);
    let mut source = file(from)?;
    let mut copy = file(to)?;
    let mut end = 0;
    while end < size {
        let Some(start) = next_data(from, end)? else {
            return copy.set_len(size);
        };
        end = next_hole(from, start)?;
        source.seek(io::SeekFrom::Start(start))?;
        copy.seek(io::SeekFrom::Start(start))?;
        io::copy(&mut (&source).take(end - start), &mut copy)?;
    }
    Ok(())
}

/// Copies `range` of `from` to `offset` in `to`, with zeros for what `from` lacks. A filesystem with reflinks shares the
/// blocks instead. It moves neither file's position, so several threads can write to `to` at once.
pub fn copy_range(from: impl AsFd, mut range: Range<u64>, to: impl AsFd, mut offset: u64) -> Result<()> {
    while !range.is_empty() {
        let length = (range.end - range.start).min(1 << 30) as usize;
        // It fails across filesystems. Any other error comes again below.
        if let Ok(0) | Err(_) = copy_file_range(&from, Some(&mut range.start), &to, Some(&mut offset), length) {
            break;
        }
    }
    while !range.is_empty() {
        let mut buffer = vec![0; (range.end - range.start).min(BLOCK) as usize];
        read_at(&from, &mut buffer, range.start)?;
        write_at(&to, &buffer, offset)?;
        range.start += buffer.len() as u64;
        offset += buffer.len() as u64;
    }
    Ok(())
}

/// Where the data at `offset` ends.
pub fn next_hole(file: impl AsFd, offset: u64) -> Result<u64> {
    Ok(seek(file, SeekFrom::Hole(offset))?.max(offset + 1))
}

/// Whether two files of `size` bytes hold the same.
pub fn are_equal(files: [&impl AsFd; 2], size: u64) -> Result<bool> {
    let mut buffers = files.map(|_| vec![0; size.min(BLOCK) as usize]);
    let mut offset = 0;
    while offset < size {
        // Where both have a hole, both hold zeros.
        let starts = [next_data(files[0], offset)?, next_data(files[1], offset)?];
        let Some(start) = starts.into_iter().flatten().min() else {
            break;
        };
        let first = read_at(files[0], &mut buffers[0], start)?;
        let second = read_at(files[1], &mut buffers[1], start)?;
        if buffers[0][..first] != buffers[1][..second] {
            return Ok(false);
        }
        offset = start.saturating_add(BLOCK);
    }
    Ok(true)
}

/// Where the first data at or after `offset` lies. A filesystem that knows no holes calls everything data.
pub fn next_data(file: impl AsFd, offset: u64) -> Result<Option<u64>> {
    match seek(file, SeekFrom::Data(offset)) {
        Err(Errno::NXIO) => Ok(None),
        found => found.map(Some),
    }
}
