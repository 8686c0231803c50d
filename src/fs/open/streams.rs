//! Decides which files are read around the page cache, where there is no passthrough.
//!
//! Filling that cache costs more than the copying does, and holds the file in memory twice. But without it every read is a
//! request, however small, and an open does not say how large its reads will be.

use foldhash::HashSet;
use parking_lot::Mutex;

use super::HandleId;

const MIN_SIZE: u64 = 256 << 20;
/// A smaller read is faster through the page cache.
const SMALL_READ: usize = 32 << 10;
/// After this many of them, the mount's programs are taken to read like that, and no further file is streamed.
const MAX_SMALL_READS: usize = 256;

#[derive(Default)]
pub struct Streams(Mutex<OpenStreams>);

#[derive(Default)]
struct OpenStreams {
    handles: HashSet<HandleId>,
    small_reads: usize,
}

impl Streams {
    /// Whether `handle`, which reads a file of `size` bytes, is to go around the page cache.
    pub fn begin(&self, handle: HandleId, size: u64) -> bool {
        if size < MIN_SIZE {
            return false;
        }
        let mut streams = self.0.lock();
        streams.small_reads < MAX_SMALL_READS && streams.handles.insert(handle)
    }

    pub fn note_read(&self, handle: HandleId, size: usize) {
        let mut streams = self.0.lock();
        if size < SMALL_READ && streams.handles.contains(&handle) {
            streams.small_reads += 1;
        }
    }

    pub fn end(&self, handle: HandleId) {
        self.0.lock().handles.remove(&handle);
    }
}
