//! Replaces the host's index as git does: in one step, and only while no git is at work on it.

use std::time::{Duration, Instant};

use rustix::fs::{OFlags, RenameFlags};
use rustix::io::Errno;

use super::{MarkError, Result};
use crate::changes::store::name;
use crate::contain::door::{Dir, Writer};
use crate::rules::PRIVATE_PREFIX;
use crate::sys::backing::Stat;

const LOCK: &str = "index.lock";
/// Enough for a `git status`, but not for a `git commit` that waits for its editor.
const PATIENCE: Duration = Duration::from_secs(2);

/// The right to replace the index in a git directory.
pub struct IndexLock<'a> {
    git_dir: &'a Dir,
    is_borrowed: bool,
}

impl<'a> IndexLock<'a> {
    /// With `is_borrowed`, the lock is there already, and whoever has made it waits for this work.
    pub fn take(git_dir: &'a Dir, is_borrowed: bool) -> Result<Self> {
        let start = Instant::now();
        loop {
            let made = match is_borrowed {
                true => Ok(()),
                false => Writer::in_dir(git_dir)
                    .create(name(LOCK), OFlags::WRONLY, 0o600)
                    .map(drop),
            };
            match made {
                Ok(()) => return Ok(Self { git_dir, is_borrowed }),
                Err(Errno::EXIST) if start.elapsed() < PATIENCE => std::thread::sleep(Duration::from_millis(5)),
                Err(Errno::EXIST) => return Err(MarkError::Locked),
                Err(errno) => return Err(errno.into()),
            }
        }
    }

    /// `old` is the index so far. The new one gets its time too, by which git knows which entries it cannot trust.
    pub fn replace(&self, content: &[u8], old: Option<&Stat>) -> Result<()> {
        let writer = Writer::in_dir(self.git_dir);
        // The rules hide this name from callers.
        let staged = format!("{PRIVATE_PREFIX}index");
        let staged = name(&staged);
        let _ = writer.unlink(staged);
        let write = || {
            let file = writer.create(staged, OFlags::WRONLY, 0o600)?;
            file.write_all(content)?;
            let git_dir = self.git_dir.object().stat()?;
            let mode = git_dir.mode & 0o666;
            Writer::on(&file).take_owner_and_mode(old.unwrap_or(&Stat { mode, ..git_dir }))?;
            if let Some(old) = old {
                Writer::on(&file).copy_times(old)?;
            }
            writer.rename(staged, self.git_dir, name("index"), RenameFlags::empty())
        };
        let written = write();
        if written.is_err() {
            let _ = writer.unlink(staged);
        }
        Ok(written?)
    }

    pub fn remove(&self) -> Result<()> {
        Ok(Writer::in_dir(self.git_dir).unlink(name("index"))?)
    }
}

impl Drop for IndexLock<'_> {
    fn drop(&mut self) {
        if !self.is_borrowed {
            let _ = Writer::in_dir(self.git_dir).unlink(name(LOCK));
        }
    }
}
