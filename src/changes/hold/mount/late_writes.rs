//! Finishes what could not be done while a file was open for writing.
//!
//! It seals a held file, and carries over what was written to a file after a rename has had to copy it.
//! The latter happens if the store is on another filesystem than the root. A descriptor from before goes on writing to
//! the original, which has no name any more. So the copy is brought up to date when the last such descriptor is closed.

use std::sync::Arc;
use std::time::Duration;

use rustix::io::{Errno, Result};

use super::Router;
use crate::changes::has_writers;
use crate::changes::hold::record::{Content, HeldEntry, HostVersion};
use crate::changes::trees;
use crate::contain::door::{AfterClose, Object};
use crate::sys::backing::{Identity, sparse};
use crate::sys::path::RelPath;
use crate::sys::wait;

/// How long sealing waits for the requests that are under way. After that it is left to the end of the last mount.
const WAIT_FOR_REQUESTS: Duration = Duration::from_millis(200);
const WAIT_FOR_CLOSE: Duration = Duration::from_millis(100);

/// A copy whose original was still open for writing.
pub(super) struct FollowedCopy {
    original: Object,
    /// It is open for writing, so that it gets no seal while the caller can still write to the original.
    copy: Object,
    /// The digest of what was copied.
    copied: String,
    path: RelPath,
}

/// Drop this once the daemon has closed the last descriptor that could write to a file.
pub(super) struct ClosedFile {
    pub router: Arc<Router>,
    pub path: RelPath,
    pub file: Identity,
}

impl Router {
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
            self.seal_closed(&path, copy);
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

    /// Seals what is held at `path`, if that is `file`. If this fails, the file goes without until the last mount ends.
    fn seal_closed(&self, path: &RelPath, file: Identity) {
        let Ok(Some(HeldEntry { file: Some(id), .. })) = self.store.entry(path) else {
            return;
        };
        if !self.store.file(&id).is_ok_and(|(_, stat)| stat.identity == file) {
            return;
        }
        // The kernel sends RELEASE some time after `close`. By then the next OPEN may have found the file without a seal,
        // and be about to open it. A seal made now would then make that caller's writes look like damage.
        await_last_writer(|| {
            let Some(_alone) = self.changing.try_write_for(WAIT_FOR_REQUESTS) else {
                return false;
            };
            self.store.seal(&id) == Ok(false)
        });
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

impl AfterClose for ClosedFile {}

impl Drop for ClosedFile {
    fn drop(&mut self) {
        let router = &self.router;
        let is_closed_file = |file: &Object| file.stat().is_ok_and(|stat| stat.identity == self.file);
        if !router.followed.lock().is_empty() {
            let is_written = |it: &FollowedCopy| is_closed_file(&it.original) && has_writers(&it.original) == Ok(true);
            await_last_writer(|| router.followed.lock().iter().any(is_written));
            router.catch_up(is_closed_file);
        }
        if router.store.had_entry(&self.path) {
            router.seal_closed(&self.path, self.file);
        }
    }
}

/// With passthrough, the kernel may drop its own reference to a file a moment after it has sent RELEASE.
fn await_last_writer(mut is_written: impl FnMut() -> bool) {
    wait::until(WAIT_FOR_CLOSE, Duration::from_millis(1), || !is_written());
}

fn digest_of(file: &Object) -> Result<String> {
    Ok(Content::of(file, &file.stat()?).sha256)
}

fn log_loss(path: &RelPath, errno: Errno) {
    tracing::error!("cannot bring to {path} what is written through a descriptor from before its rename: {errno}");
}
