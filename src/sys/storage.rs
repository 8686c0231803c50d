//! The plain pieces of all that rootbound stores: a private directory, a lock, a file that is replaced in one step, and
//! the check of a format's number. `changes::store` puts them together. They are here for the guard, which lies below that.

#[cfg(test)]
mod tests;

use std::fs::DirBuilder;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::fs::{self, AtFlags, FlockOperation, Mode, OFlags, Uid};
use rustix::io::{Errno, Result};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::backing::write_at;
use super::path::Name;

/// The name of a file's next version while it is being written, unless its store has another name for that.
pub const STAGE: &str = ".rootbound-new";

/// How long to wait for a lock that another holds. After that the error is `EBUSY`.
#[derive(Clone, Copy)]
pub enum Wait {
    Never,
    UpTo(Duration),
    Forever,
}

/// A `flock`. It ends when this is dropped, and when the process dies.
pub struct FileLock(OwnedFd);

/// Why a stored JSON document cannot be used.
#[derive(Debug)]
pub enum FormatError {
    Unknown(u32),
    Damaged(serde_json::Error),
}

impl FileLock {
    /// The lock belongs to the open file. So `file` must be opened afresh, or this would share another thread's lock.
    pub fn exclusive(file: OwnedFd, wait: Wait) -> Result<Self> {
        use FlockOperation::{LockExclusive, NonBlockingLockExclusive};
        Self::take(file, wait, LockExclusive, NonBlockingLockExclusive)
    }

    pub fn shared(file: OwnedFd, wait: Wait) -> Result<Self> {
        use FlockOperation::{LockShared, NonBlockingLockShared};
        Self::take(file, wait, LockShared, NonBlockingLockShared)
    }

    fn take(file: OwnedFd, wait: Wait, blocking: FlockOperation, trying: FlockOperation) -> Result<Self> {
        let patience = match wait {
            Wait::Forever => return rustix::io::retry_on_intr(|| fs::flock(&file, blocking)).map(|()| Self(file)),
            Wait::UpTo(patience) => patience,
            Wait::Never => Duration::ZERO,
        };
        // `flock` has no timeout.
        let start = Instant::now();
        loop {
            match fs::flock(&file, trying) {
                Err(Errno::WOULDBLOCK) if start.elapsed() >= patience => return Err(Errno::BUSY),
                Err(Errno::WOULDBLOCK) => std::thread::sleep(Duration::from_millis(1)),
                locked => return locked.map(|()| Self(file)),
            }
        }
    }

    /// The lock lasts until both are dropped.
    pub fn try_clone(&self) -> io::Result<Self> {
        self.0.try_clone().map(Self)
    }

    /// Ends the lock now, also for the clones and the forked processes that share it.
    pub fn release(&self) {
        let _ = fs::flock(&self.0, FlockOperation::Unlock);
    }
}

/// Makes `path`, and what is missing above it, for this user alone.
pub fn make_private_dir(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Gives the file `name` in `dir` a new `content`, so that a crash leaves the old content or the new. Returns the file, open
/// for writing. It is written under the name `stage`, so the caller must hold a lock that keeps other writers out.
pub fn replace(dir: impl AsFd, stage: Name<'_>, name: Name<'_>, content: &[u8]) -> Result<OwnedFd> {
    let remove_stage = || _ = fs::unlinkat(&dir, stage.bytes(), AtFlags::empty());
    let write = || {
        // `O_EXCL` follows no link, and writes to no file that has another name.
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let file = fs::openat(&dir, stage.bytes(), flags, Mode::RUSR | Mode::WUSR)?;
        give_to_owner_of(&file, &dir)?;
        write_at(&file, content, 0)?;
        // Otherwise the rename could reach the disk first, and a power cut leave an empty file.
        if !content.is_empty() {
            fs::fsync(&file)?;
        }
        fs::renameat(&dir, stage.bytes(), &dir, name.bytes())?;
        Ok(file)
    };
    remove_stage();
    write().inspect_err(|_| remove_stage())
}

/// Root may work in another user's store, and a daemon has the umask of its latest caller. Neither may lock the owner of
/// `dir` out of the new `file`.
fn give_to_owner_of(file: &OwnedFd, dir: impl AsFd) -> Result<()> {
    let made = fs::fstat(file)?;
    if made.st_mode & 0o600 != 0o600 {
        fs::fchmod(file, Mode::RUSR | Mode::WUSR)?;
    }
    let owner = fs::fstat(dir)?.st_uid;
    if made.st_uid != owner {
        fs::fchown(file, Some(Uid::from_raw_unchecked(owner)), None)?;
    }
    Ok(())
}

/// Reads a JSON object whose field `version` or `format` must be from 1 to `newest`. `T` has that field too, and so demands it.
pub fn parse_versioned<T: DeserializeOwned>(text: &[u8], newest: u32) -> std::result::Result<T, FormatError> {
    /// All that a later format must keep.
    #[derive(Deserialize)]
    struct Header {
        version: Option<u32>,
        format: Option<u32>,
    }
    // The number is read by itself first, so that a newer format is reported as such, and not as damage.
    let Header { version, format } = serde_json::from_slice(text).map_err(FormatError::Damaged)?;
    for number in version.into_iter().chain(format) {
        if !(1..=newest).contains(&number) {
            return Err(FormatError::Unknown(number));
        }
    }
    serde_json::from_slice(text).map_err(FormatError::Damaged)
}
