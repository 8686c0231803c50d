//! Carries over what is written to a file after a rename has had to copy it.
//!
//! That happens if the store is on another filesystem than the root. A descriptor from before goes on writing to the
//! original, which has no name any more. So the copy is brought up to date when the last such descriptor is closed.

use std::sync::Arc;

use parking_lot::Mutex;
use rustix::io::{Errno, Result};

use super::sealer::{Sealer, await_last_writer};
use crate::changes::has_writers;
use crate::changes::hold::entries::Entries;
use crate::changes::hold::harmless::Harmless;
use crate::changes::hold::record::{Content, HeldEntry, HostVersion};
use crate::changes::trees;
use crate::contain::door::{self, Object};
use crate::sys::backing::{Identity, sparse};
use crate::sys::path::{Escaped, RelPath};

pub(in crate::changes::hold) struct LateWrites {
    entries: Entries,
    harmless: Arc<Harmless>,
    pub sealer: Sealer,
    /// It is locked after the store.
    followed: Mutex<Vec<FollowedCopy>>,
}

/// A copy whose original was still open for writing.
struct FollowedCopy {
    original: Object,
    /// It is open for writing, so that it gets no seal while the caller can still write to the original.
    copy: Object,
    /// The digest of what was copied.
    copied: String,
    path: RelPath,
}

/// Drop this once the daemon has closed the last descriptor that could write to a file.
pub struct AfterClose {
    late_writes: Arc<LateWrites>,
    path: RelPath,
    file: Identity,
}

impl LateWrites {
    pub fn new(harmless: Arc<Harmless>) -> Self {
        Self {
            entries: harmless.entries.clone(),
            sealer: Sealer::new(harmless.store.clone()),
            followed: Mutex::default(),
            harmless,
        }
    }

    /// The last caller who could write to `file`, which is at `path`, has closed it.
    pub fn after_close(self: &Arc<Self>, path: RelPath, file: Identity) -> AfterClose {
        self.harmless.land_closed(&path);
        AfterClose {
            late_writes: Arc::clone(self),
            path,
            file,
        }
    }

    /// The regular file `copy`, which is open for writing, has taken the place of `original` at `path`.
    pub fn follow(&self, original: &Object, copy: Object, path: &RelPath) {
        // Under this lock, a close comes either before the check for writers, or after the copy is on the list.
        let mut followed = self.followed.lock();
        match FollowedCopy::if_needed(original, copy, path) {
            Ok(copy) => followed.extend(copy),
            Err(errno) => log_loss(path, errno),
        }
    }

    /// Brings up to date each copy whose original has no writer left, or is one for which `is_due` says so.
    pub fn catch_up(&self, is_due: impl Fn(&Object) -> bool) {
        let mut finished = Vec::new();
        // `update` may need the store's lock, which must be taken first.
        let editing = self.entries.edit();
        let mut followed = self.followed.lock();
        // A copy of a copy is later in the list, so by its turn the first copy has been updated and closed.
        for mut one in std::mem::take(&mut *followed) {
            let is_written = has_writers(&one.original) == Ok(true);
            if (!is_written || is_due(&one.original))
                && let Err(errno) = self.update(&mut one)
            {
                log_loss(&one.path, errno);
            }
            if is_written {
                followed.push(one);
            } else if let Ok(copy) = one.copy.stat() {
                finished.push((one.path, copy.identity));
            }
        }
        drop((followed, editing));
        for (path, copy) in finished {
            self.harmless.land_closed(&path);
            self.sealer.seal_closed(&path, copy);
        }
    }

    fn update(&self, followed: &mut FollowedCopy) -> Result<()> {
        let now = digest_of(&followed.original)?;
        if now == followed.copied {
            return Ok(());
        }
        let stat = followed.original.stat()?;
        if digest_of(&followed.copy)? == followed.copied {
            rustix::fs::ftruncate(&followed.copy, 0)?;
            sparse::copy(&followed.original, &followed.copy, stat.size)?;
        } else {
            // It has been written under its new name too, and neither version may replace the other.
            let editing = self.entries.edit()?;
            let place = editing.place_for_earlier(&followed.path)?;
            let entry = HeldEntry::without_file(HostVersion::Earlier);
            editing.hold_as(&place, entry, &mut |dir, name| {
                trees::copy_file(&followed.original, &stat, dir, name).map(drop)
            })?;
        }
        followed.copied = now;
        Ok(())
    }
}

impl FollowedCopy {
    /// `None` if `original` has no writer, and has not been written since it was copied.
    fn if_needed(original: &Object, copy: Object, path: &RelPath) -> Result<Option<Self>> {
        let followed = Self {
            original: original.open(&original.stat()?)?,
            copied: digest_of(&copy)?,
            path: path.clone(),
            copy,
        };
        let is_needed = has_writers(original) == Ok(true) || digest_of(original)? != followed.copied;
        Ok(is_needed.then_some(followed))
    }
}

impl door::AfterClose for AfterClose {}

impl Drop for AfterClose {
    fn drop(&mut self) {
        let late_writes = &self.late_writes;
        let is_closed_file = |file: &Object| file.stat().is_ok_and(|stat| stat.identity == self.file);
        if !late_writes.followed.lock().is_empty() {
            let is_written = |it: &FollowedCopy| is_closed_file(&it.original) && has_writers(&it.original) == Ok(true);
            await_last_writer(|| late_writes.followed.lock().iter().any(is_written));
            late_writes.catch_up(is_closed_file);
        }
        if late_writes.entries.store.had_entry(&self.path) {
            late_writes.sealer.seal_closed(&self.path, self.file);
        }
    }
}

fn digest_of(file: &Object) -> Result<String> {
    Ok(Content::of(file, &file.stat()?).sha256)
}

fn log_loss(path: &RelPath, errno: Errno) {
    let path = Escaped(path.bytes());
    tracing::error!("cannot bring to {path} what is written through a descriptor from before its rename: {errno}");
}
