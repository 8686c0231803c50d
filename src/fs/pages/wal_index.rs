//! Lets the host and the mount share a SQLite database in WAL mode, although they map different pages of its `-shm` file.
//!
//! That file is an index of the log. It begins with a header, which says how much of the log is committed and how much has
//! been copied to the database. SQLite changes the file only under its locks, but reads the header with none, and then
//! trusts all that the header speaks of. So the header has to be the last thing to go out, and the first to come in:
//!
//! - What a caller stores in the header is held back, until the rest of the file has been written.
//! - When the kernel reads a header that the host has changed, it first loses its other pages of the index, the log and the
//!   database.
//!
//! `locks` calls [`WalIndex::exchange`] around SQLite's locks. Between two of those, the header that a caller sees
//! may be old. To SQLite that is no different from a process that was paused after it had read the header.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use rustix::io::Result;

use super::served::changed_stretches;
use crate::contain::door::OpenFile;
use crate::contain::tree::NodeId;
use crate::fs::kernel::Kernel;
use crate::sys::backing::read_at;

pub const INDEX_SUFFIX: &[u8] = b"-shm";
pub const LOG_SUFFIX: &[u8] = b"-wal";
/// The bytes of the index that SQLite locks. The first connection locks the last of them before it maps the file.
pub const LOCKED_BYTES: Range<u64> = 120..129;
pub const CHECKPOINT_LOCK: Range<u64> = 121..122;
/// The log cannot be started afresh while any reader's lock is held. This is the last of those, which is the least used.
pub const LAST_READER_LOCK: Range<u64> = 127..128;

pub const HEADER_BYTES: usize = 136;
const WORDS: usize = HEADER_BYTES / 4;
/// The header's words in the order in which SQLite stores them: the second copy of the log's state, then the first, which
/// readers compare with it, and then the progress of checkpoints and readers.
const WRITING_ORDER: [Range<usize>; 3] = [12..24, 0..12, 24..WORDS];

/// The words that a commit changes, those that a fresh start of the log does, and that of a checkpoint.
const LOG_STATE: Range<usize> = 0..24;
const SALT: Range<usize> = 8..10;
const CHECKPOINTED: Range<usize> = 24..25;

type Word = [u8; 4];

/// What the host has done since the kernel last read the header. No caller can be in the middle of the same, since it
/// would have read the header under the lock that the host needed too.
#[derive(Debug, PartialEq)]
pub struct HostWork {
    pub has_committed: bool,
    pub has_checkpointed: bool,
}

/// The indexes that are open in the mount, by node.
#[derive(Default)]
pub struct WalIndexes(Mutex<HashMap<NodeId, Arc<WalIndex>>>);

pub struct WalIndex {
    pub node: NodeId,
    file: OpenFile,
    header: Mutex<IndexHeader>,
    /// The thread that has the checkpoint lock, while the daemon holds [`LAST_READER_LOCK`] for it.
    pub checkpointer: Mutex<Option<u32>>,
}

struct IndexHeader {
    /// What the kernel's first page was filled with, or has last been written back as.
    served: Option<[Word; WORDS]>,
    /// What the backing file held then, with the mount's own writes since.
    known: Option<[Word; WORDS]>,
    held_back: [Option<Word>; WORDS],
    /// What to write that with. The first to lock the index may have been a reader.
    writer: Option<OpenFile>,
    /// Whether the last reader found that the host had changed it.
    is_host_active: bool,
}

impl WalIndexes {
    pub fn get(&self, node: NodeId) -> Option<Arc<WalIndex>> {
        self.0.lock().get(&node).cloned()
    }

    /// `file` is open for reading.
    pub fn add(&self, node: NodeId, file: OpenFile) -> Arc<WalIndex> {
        let header = IndexHeader {
            served: None,
            known: None,
            held_back: [None; WORDS],
            writer: None,
            is_host_active: false,
        };
        let new = || WalIndex {
            node,
            file,
            header: Mutex::new(header),
            checkpointer: Mutex::default(),
        };
        Arc::clone(self.0.lock().entry(node).or_insert_with(|| Arc::new(new())))
    }

    /// Forgets the index of `node`, unless that `is_open` still.
    pub fn remove(&self, node: NodeId, is_open: impl FnOnce() -> bool) {
        let mut indexes = self.0.lock();
        if indexes.contains_key(&node) && !is_open() {
            indexes.remove(&node);
        }
    }
}

impl WalIndex {
    /// Fills `buffer` from the start of the file, and returns how much there was. `drop_others` is called if the host has
    /// changed the header, and must make the kernel drop whatever else it has of the database.
    pub fn read_start(&self, buffer: &mut [u8], drop_others: impl FnOnce(HostWork)) -> Result<usize> {
        let mut header = self.header.lock();
        let (stored, length) = self.read_header()?;
        let served = std::array::from_fn(|at| header.held_back[at].unwrap_or(stored[at]));
        header.served = Some(served);
        let known = header.known.replace(stored);
        drop(header);
        let differs_in = |words: Range<usize>| known.is_none_or(|known| known[words.clone()] != stored[words]);
        if differs_in(0..WORDS) {
            drop_others(HostWork {
                has_committed: differs_in(LOG_STATE),
                has_checkpointed: differs_in(SALT) || differs_in(CHECKPOINTED),
            });
        }
        let (start, rest) = buffer.split_at_mut(HEADER_BYTES);
        start.copy_from_slice(served.as_flattened());
        match length {
            HEADER_BYTES => Ok(length + read_at(&self.file, rest, length as u64)?),
            _ => Ok(length),
        }
    }

    /// Takes the header from a first page that the kernel writes back. False if it must be written as it is.
    pub fn hold_back(&self, file: &OpenFile, page: &[u8]) -> bool {
        let header = &mut *self.header.lock();
        let (Some(served), Some(now)) = (&mut header.served, page.as_chunks::<4>().0.first_chunk::<WORDS>()) else {
            return false;
        };
        for at in changed_stretches(served, now).flatten() {
            header.held_back[at] = Some(now[at]);
        }
        *served = *now;
        header.writer.get_or_insert_with(|| file.clone());
        true
    }

    pub fn holds_back(&self) -> bool {
        self.header.lock().held_back.iter().any(Option::is_some)
    }

    /// Writes out all that callers have stored, and makes the kernel read the file anew. Only one thread may call this.
    pub fn exchange(&self, kernel: &dyn Kernel) -> Result<()> {
        // The kernel writes a changed page back before it drops it. A caller may go on storing meanwhile, so only a header
        // from before the other pages were dropped is sure to speak of nothing but what has been written.
        kernel.drop_pages(self.node, 0..1);
        let complete = self.header.lock().held_back;
        kernel.drop_pages(self.node, 4096..u64::MAX);

        let mut header = self.header.lock();
        let Some(writer) = header.writer.clone() else {
            return Ok(());
        };
        for part in WRITING_ORDER {
            for stretch in changed_stretches(&[None; WORDS][part.clone()], &complete[part.clone()]) {
                let first = part.start + stretch.start;
                let words = Vec::from_iter(complete[first..][..stretch.len()].iter().flatten().copied());
                writer.write_back(words.as_flattened(), first as u64 * 4)?;
                if let Some(known) = &mut header.known {
                    known[first..][..words.len()].copy_from_slice(&words);
                }
            }
        }
        for (held_back, written) in header.held_back.iter_mut().zip(complete) {
            held_back.take_if(|word| Some(*word) == written);
        }
        Ok(())
    }

    /// Whether the host has changed the header since the kernel read it. While it has not, a reader needs no exchange.
    pub fn check_for_host(&self) -> bool {
        let mut header = self.header.lock();
        header.is_host_active = !matches!(self.read_header(), Ok((stored, _)) if header.known == Some(stored));
        header.is_host_active
    }

    pub fn is_host_active(&self) -> bool {
        self.header.lock().is_host_active
    }

    /// With how many of its bytes the file has. The others are zeros.
    fn read_header(&self) -> Result<([Word; WORDS], usize)> {
        let mut words = [[0; 4]; WORDS];
        let length = read_at(&self.file, words.as_flattened_mut(), 0)?;
        Ok((words, length))
    }
}
