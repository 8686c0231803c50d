//! Keeps a mapping in the mount from undoing the host's writes to the same page.
//!
//! Without passthrough the kernel has its own copy of a mapped page, and writes all of it back when one byte has changed. So
//! the daemon remembers what the kernel was given, and writes only the bytes that differ from that.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use rustix::io::Result;

use crate::contain::door::OpenFile;
use crate::contain::tree::NodeId;
use crate::fs::open::{Handle, OpenFiles};
use crate::sys::backing::read_at;

/// Every size of page is a multiple of this.
const BLOCK: usize = 4096;
const LARGEST_PAGE: u64 = 64 << 10;
/// 64 MiB in all. A block that is not remembered is written back whole.
const MAX_BLOCKS: usize = 16384;
/// A block with more changed stretches than this is read, patched and written in one call.
const MAX_STRETCHES: usize = 16;

type Block = Box<[u8; BLOCK]>;

/// For the files that are open for reading and writing, and so can be mapped for writing.
pub struct ServedPages {
    files: Arc<OpenFiles>,
    /// By node and offset.
    blocks: Mutex<BlockTable>,
}

#[derive(Default)]
struct BlockTable {
    files: HashMap<NodeId, BTreeMap<u64, Block>>,
    count: usize,
}

impl ServedPages {
    pub fn new(files: &Arc<OpenFiles>) -> Self {
        Self {
            files: Arc::clone(files),
            blocks: Mutex::default(),
        }
    }

    /// The kernel fills its pages with the first `count` bytes of `buffer`, and with zeros for the rest.
    ///
    /// If the file `is_index` of SQLite, its first page is remembered whatever the limit. Even a reader stores there, while a
    /// writer on the host fills the rest of that page.
    pub fn note_read(&self, node: NodeId, offset: u64, buffer: &[u8], count: usize, is_index: bool) {
        let mut table = self.blocks.lock();
        // Under the lock, so that nothing is noted after the last such handle has been released and forgotten.
        if self.files.handles.has(node, Handle::is_mappable) {
            table.forget(node, offset..offset + buffer.len() as u64);
            for (start, bytes) in blocks(offset, &buffer[..count]) {
                let is_needed = is_index && start < LARGEST_PAGE;
                table.put(node, start, bytes, if is_needed { usize::MAX } else { MAX_BLOCKS });
            }
        }
    }

    /// `write` has put `data` into the kernel's pages too.
    pub fn note_write(&self, node: NodeId, offset: u64, data: &[u8]) {
        let mut table = self.blocks.lock();
        if !self.files.handles.has(node, Handle::is_mappable) {
            return;
        }
        for (start, bytes) in blocks(offset, data) {
            match table.part(node, start, bytes.len()) {
                Some(served) => served.copy_from_slice(bytes),
                // The kernel reads no page that a write fills whole.
                None if bytes.len() == BLOCK => table.put(node, start, bytes, MAX_BLOCKS),
                None => {}
            }
        }
    }

    /// For a change after which the kernel's pages hold something that the daemon has not seen, and for the last close.
    pub fn forget(&self, node: NodeId, range: Range<u64>) {
        self.blocks.lock().forget(node, range);
    }

    /// Writes what callers have changed in the pages that hold `data`.
    pub fn write_back(&self, node: NodeId, file: &OpenFile, offset: u64, data: &[u8]) -> Result<()> {
        let served = |start, length| Some(self.blocks.lock().part(node, start, length)?.to_vec());
        let served = Vec::from_iter(blocks(offset, data).map(|(start, bytes)| served(start, bytes.len())));
        // No copy of these pages is kept, so they are written whole, and there is none to bring up to date.
        if served.iter().all(Option::is_none) {
            return file.write_back(data, offset);
        }
        for ((start, bytes), served) in blocks(offset, data).zip(served) {
            match served {
                Some(served) => write_changes(file, start, &served, bytes)?,
                None => file.write_back(bytes, start)?,
            }
        }
        self.note_write(node, offset, data);
        Ok(())
    }
}

impl BlockTable {
    fn put(&mut self, node: NodeId, start: u64, bytes: &[u8], limit: usize) {
        if self.count < limit && start.is_multiple_of(BLOCK as u64) {
            let mut block = Box::new([0; BLOCK]);
            block[..bytes.len()].copy_from_slice(bytes);
            let replaced = self.files.entry(node).or_default().insert(start, block);
            self.count += usize::from(replaced.is_none());
        }
    }

    /// `length` bytes from `start` on, which lie in one block.
    fn part(&mut self, node: NodeId, start: u64, length: usize) -> Option<&mut [u8]> {
        let within = start as usize % BLOCK;
        let block = self.files.get_mut(&node)?.get_mut(&(start - within as u64))?;
        Some(&mut block[within..within + length])
    }

    fn forget(&mut self, node: NodeId, range: Range<u64>) {
        let Some(file) = self.files.get_mut(&node) else { return };
        let first = range.start - range.start % BLOCK as u64;
        self.count -= file.extract_if(first..range.end, |_, _| true).count();
        if file.is_empty() {
            self.files.remove(&node);
        }
    }
}

/// `data`, which is at `offset`, cut where blocks end. Each piece comes with its offset.
fn blocks(offset: u64, data: &[u8]) -> impl Iterator<Item = (u64, &[u8])> {
    let (first, rest) = data.split_at(data.len().min(BLOCK - offset as usize % BLOCK));
    let pieces = std::iter::once(first).chain(rest.chunks(BLOCK));
    pieces.filter(|piece| !piece.is_empty()).scan(offset, |next, piece| {
        Some((std::mem::replace(next, *next + piece.len() as u64), piece))
    })
}

fn write_changes(file: &OpenFile, offset: u64, served: &[u8], now: &[u8]) -> Result<()> {
    let stretches = Vec::from_iter(changed_stretches(served, now).take(MAX_STRETCHES + 1));
    if stretches.len() <= MAX_STRETCHES {
        for stretch in stretches {
            file.write_back(&now[stretch.clone()], offset + stretch.start as u64)?;
        }
        return Ok(());
    }
    let mut merged = now.to_vec();
    read_at(file, &mut merged, offset)?;
    for ((merged, served), now) in merged.iter_mut().zip(served).zip(now) {
        if served != now {
            *merged = *now;
        }
    }
    file.write_back(&merged, offset)
}

/// The ranges in which two slices of one length differ.
pub(super) fn changed_stretches<T: PartialEq>(old: &[T], new: &[T]) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = (end..new.len()).find(|&at| old[at] != new[at])?;
        end = (start..new.len()).find(|&at| old[at] == new[at]).unwrap_or(new.len());
        Some(start..end)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn data_is_cut_where_blocks_end() {
        let cut = |offset, length| Vec::from_iter(blocks(offset, &vec![0; length]).map(|(at, it)| (at, it.len())));
        assert_eq!(cut(0, 0), []);
        assert_eq!(cut(4096, 4096), [(4096, 4096)]);
        assert_eq!(cut(4000, 5000), [(4000, 96), (4096, 4096), (8192, 808)]);
    }

    #[test]
    fn the_stretches_cover_what_differs_and_nothing_else() {
        assert_eq!(Vec::from_iter(changed_stretches(b"abcdef", b"XbcYYf")), [0..1, 3..5]);
        assert_eq!(changed_stretches(b"abc", b"abX").last(), Some(2..3));
        assert_eq!(changed_stretches(b"abc", b"abc").next(), None);
    }
}
