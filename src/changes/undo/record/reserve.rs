//! A file that holds a little of the store's disk, and gives it up when that is full. So a run's log can go on, and an `undo`
//! can begin.

use rustix::fs::{FallocateFlags, OFlags};
use rustix::io::{Errno, Result};

use super::store::History;
use crate::changes::store::name;
use crate::contain::door::{Object, Writer};
use crate::sys::backing::free_bytes;

const RESERVE: &str = "reserve";
const FULL_SIZE: u64 = 256 << 10;
const PIECE: u64 = 16 << 10;

/// Who asks for room.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Asker {
    /// Its callers may take whatever is given up, so it gets only half.
    Mount,
    Command,
}

impl History {
    /// Makes the reserve whole, if the disk has room to spare.
    pub(super) fn fill_reserve(&self) {
        let found = self.dir().find(name(RESERVE));
        if matches!(found, Ok(Some(stat)) if stat.size >= FULL_SIZE) || free_bytes(self.dir().object()) < 4 * FULL_SIZE
        {
            return;
        }
        // Without it, only a full disk is less well handled.
        let _ = self.0.replace(RESERVE, b"");
        if let Ok(file) = self.open_reserve() {
            let _ = rustix::fs::fallocate(&file, FallocateFlags::empty(), 0, FULL_SIZE);
        }
    }

    /// Runs `write`. While the disk is full, it gives up a piece of the reserve, and runs it again.
    pub(super) fn with_reserve<T>(&self, asker: Asker, mut write: impl FnMut() -> Result<T>) -> Result<T> {
        loop {
            match write() {
                Err(Errno::NOSPC | Errno::DQUOT) if self.give_up_piece(asker).is_ok() => {}
                written => return written,
            }
        }
    }

    fn give_up_piece(&self, asker: Asker) -> Result<()> {
        let floor = if asker == Asker::Mount { FULL_SIZE / 2 } else { 0 };
        let file = self.open_reserve()?;
        match file.stat()?.size.checked_sub(PIECE) {
            Some(rest) if rest >= floor => rustix::fs::ftruncate(&file, rest),
            _ => Err(Errno::NOSPC),
        }
    }

    pub(super) fn pin_reserve(&self) -> Result<Object> {
        self.dir().pin(name(RESERVE))
    }

    fn open_reserve(&self) -> Result<Object> {
        let file = self.pin_reserve()?;
        Writer::on(&file).open(&file.stat()?, OFlags::WRONLY)
    }

    /// Whether there is too little room on the store's disk to keep much.
    pub(super) fn is_disk_full(&self) -> bool {
        free_bytes(self.dir().object()) < FULL_SIZE
    }
}
