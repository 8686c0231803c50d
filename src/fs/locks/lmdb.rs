//! Lets only one side have an LMDB database at a time: the host, or this mount.
//!
//! LMDB's writers take turns by a mutex in the mapped lock file, with no system call that the daemon would see. Without
//! passthrough each side has its own copy of that mutex, and both would write at once.
//!
//! Every process that has the database open holds a lock on that file's first byte. So while any caller does, the daemon
//! holds a write lock on the file, and the host waits. The callers' own locks are moved far beyond the bytes that anyone
//! else locks, where they still meet each other.

use rustix::io::Result;

use super::LockRequest;
use crate::contain::door::OpenFile;
use crate::sys::backing::{Lock, LockMode};

/// Where the callers' byte 0 is.
const MOVED_TO: u64 = 1 << 62;

/// To open a database, LMDB first tries for a write lock on the first byte, and otherwise waits for a read lock there.
pub fn is_opening_lock(file_name: &[u8], request: &LockRequest) -> bool {
    let is_as_lmdb = match request.lock.mode {
        LockMode::Write => request.wait.is_none(),
        LockMode::Read => true,
        LockMode::Unlock => false,
    };
    let is_lock_file = file_name == b"lock.mdb" || file_name.ends_with(b"-lock");
    is_lock_file && is_as_lmdb && request.owner.is_some() && request.lock.range == (0..1)
}

/// Returns a descriptor whose lock gives the mount the database until it is closed. `EAGAIN` if another side has it.
pub fn claim(lock_file: &OpenFile) -> Result<OpenFile> {
    let file = lock_file.duplicate()?;
    let lock = Lock {
        mode: LockMode::Write,
        range: 0..MOVED_TO,
        pid: 0,
    };
    lock.set_on(&file)?;
    Ok(file)
}

/// What a caller's lock is on the backing file, while the mount has the database.
pub fn moved(lock: &Lock) -> Lock {
    let range = MOVED_TO + lock.range.start.min(MOVED_TO - 1)..MOVED_TO + lock.range.end.min(MOVED_TO);
    Lock { range, ..*lock }
}

pub fn moved_back(lock: Lock) -> Lock {
    let start = lock.range.start.saturating_sub(MOVED_TO);
    let range = start..lock.range.end.saturating_sub(MOVED_TO).max(start + 1);
    Lock { range, ..lock }
}
