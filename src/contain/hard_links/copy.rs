//! Copies a file, and puts the copy in its place, without losing anything that the host writes meanwhile.

use rustix::fs::{FlockOperation, OFlags, RenameFlags, flock, ioctl_ficlone};
use rustix::io::{Errno, Result};

use crate::contain::door::{Alteration, Dir, Object, Writer};
use crate::sys;
use crate::sys::backing::{Lock, LockMode, Stat, Version, sparse};
use crate::sys::path::Name;
use crate::sys::path::PRIVATE_PREFIX;

/// A finished copy. `EBUSY` from here means that the original is open for writing, or locked: whoever has it would go on
/// using the original, and their writes would no longer show in the root.
pub(super) struct Replacement {
    /// Has a lease, which the kernel ends as soon as anyone begins to open the file for writing.
    original: Object,
    /// The original's, from when it was copied.
    stat: Stat,
    copy: Object,
}

impl Replacement {
    /// The copy is made in `dir`, and has no name yet. So a kill leaves nothing behind.
    pub fn make(file: &Object, dir: &Dir) -> Result<Self> {
        let original = file.open(&file.stat()?)?;
        if !sys::lease_against_writers(&original)? || is_locked(&original)? {
            return Err(Errno::BUSY);
        }
        let stat = original.stat()?;
        let written = Writer::in_dir(&dir.unrecorded()?).create_unnamed(OFlags::WRONLY, 0o600)?;
        // Where the filesystem can, the two share their blocks until one is written.
        ioctl_ficlone(&written, &original).or_else(|_| sparse::copy(&original, &written, stat.size))?;
        // A program cannot be run while anyone has it open for writing.
        let copy = written.open(&written.stat()?)?;
        drop(written);

        Writer::on(&copy).set_xattrs(&original.xattrs()?)?;
        Writer::on(&copy).take_owner_and_mode(&stat)?;
        Writer::on(&copy).copy_times(&stat)?;
        Ok(Self { original, stat, copy })
    }

    /// Puts the copy in the place of the original's `name` in `dir`, and pins it there.
    pub fn put_at(&self, dir: &Dir, name: Name<'_>) -> Result<(Object, Stat)> {
        let unrecorded = dir.unrecorded()?;
        (dir.object()).altering(Alteration::Replace(name), || self.exchange(&unrecorded, name))?;
        let (placed, stat) = dir.inspect(&name.into())?;
        if stat.identity != self.copy.stat()?.identity {
            return Err(Errno::STALE);
        }
        Ok((placed, stat))
    }

    /// The two are exchanged, and only then checked. A check before a plain rename would leave the host a moment in which
    /// to save another file under that name, or to open the original, and its work would be lost.
    fn exchange(&self, dir: &Dir, name: Name<'_>) -> Result<()> {
        let stage = format!("{PRIVATE_PREFIX}copy-{}", sys::random_hex::<8>()?);
        let stage = Name::new(stage.as_bytes())?;
        let exchange = || Writer::in_dir(dir).rename(stage, dir, name, RenameFlags::EXCHANGE);

        Writer::in_dir(dir).link(stage, &self.copy)?;
        let mut outcome = exchange();
        if outcome.is_ok() {
            outcome = self.confirm(dir, name, stage);
            if outcome.is_err() {
                exchange()?;
            }
        }
        Writer::in_dir(dir).unlink(stage)?;
        outcome
    }

    /// After the exchange: the copy has `name`, and the original has `stage` and is as it was copied.
    fn confirm(&self, dir: &Dir, name: Name<'_>, stage: Name<'_>) -> Result<()> {
        if !sys::has_lease(&self.original) || is_locked(&self.original)? {
            return Err(Errno::BUSY);
        }
        let displaced = dir.stat(stage)?;
        let is_original = displaced.identity == self.stat.identity && Version::of(&self.stat).is(&displaced);
        if !is_original || dir.stat(name)?.identity != self.copy.stat()?.identity {
            return Err(Errno::STALE);
        }
        Ok(())
    }
}

fn is_locked(file: &Object) -> Result<bool> {
    let whole_file = Lock {
        mode: LockMode::Write,
        ..Lock::UNLOCK_ALL
    };
    if whole_file.test_on(file)?.is_some() {
        return Ok(true);
    }
    // The only way to learn of a `flock` is to try to take one.
    match flock(file, FlockOperation::NonBlockingLockExclusive) {
        Err(Errno::AGAIN) => Ok(true),
        taken => taken.and_then(|()| flock(file, FlockOperation::Unlock)).map(|()| false),
    }
}
