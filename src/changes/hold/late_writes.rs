//! Carries over what is written to a file after a rename has had to copy it.
//!
//! That happens if the store is on another filesystem than the root. A descriptor from before goes on writing to the
//! original, which has no name any more. So the copy is brought up to date when the last such descriptor is closed.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::fs::OFlags;
use rustix::io::{Errno, Result};

use super::record::{Content, HeldEntry};
use super::seals::has_writers;
use super::{Holding, content};
use crate::contain::door::{self, Object};
use crate::sys::backing::{Identity, sparse};
use crate::sys::path::{Escaped, RelPath};

const PATIENCE: Duration = Duration::from_millis(100);

/// A copy whose original was still open for writing.
pub(super) struct FollowedCopy {
    original: Object,
    /// It is open for writing, in the place of the caller's descriptor.
    copy: Object,
    /// The digest of what was copied.
    copied: String,
    path: RelPath,
}

/// Drop this once the daemon has closed the last descriptor that could write to a file.
pub struct AfterClose {
    holding: Arc<Holding>,
    path: RelPath,
    file: Identity,
}

impl Holding {
    /// The last caller who could write to `file`, which is at `path`, has closed it.
    pub(super) fn after_close(self: &Arc<Self>, path: RelPath, file: Identity) -> AfterClose {
        self.land_closed(&path);
        let holding = Arc::clone(self);
        AfterClose { holding, path, file }
    }

    /// The regular file `copy`, which is open for writing, has taken the place of `original` at `path`.
    pub(super) fn follow(&self, original: &Object, copy: Object, path: &RelPath) {
        // Under this lock, a close comes either before the look for writers or after the new entry.
        let mut followed = self.followed.lock();
        let begin = || {
            let followed = FollowedCopy {
                original: original.open(&original.stat()?, OFlags::RDONLY)?,
                copied: digest_of(&copy)?,
                path: path.clone(),
                copy,
            };
            let is_needed = has_writers(original) == Ok(true) || digest_of(original)? != followed.copied;
            Ok(is_needed.then_some(followed))
        };
        followed.extend(begin().unwrap_or_else(|errno| {
            log_loss(path, errno);
            None
        }));
    }

    /// Brings up to date each copy whose original has no writer left. If one is still written, `is_due` decides.
    pub(super) fn catch_up(&self, is_due: impl Fn(&Object) -> bool) {
        let mut finished = Vec::new();
        // A copy may go to the store, whose lock comes first.
        let writing = self.write();
        let mut followed = self.followed.lock();
        // A copy of a copy comes after it, and so finds that closed.
        for mut one in std::mem::take(&mut *followed) {
            let is_written = has_writers(&one.original) == Ok(true);
            if (!is_written || is_due(&one.original))
                && let Err(errno) = self.update_copy(&mut one)
            {
                log_loss(&one.path, errno);
            }
            if is_written {
                followed.push(one);
            } else if let Ok(copy) = one.copy.stat() {
                finished.push((one.path, copy.identity));
            }
        }
        drop((followed, writing));
        for (path, copy) in finished {
            self.land_closed(&path);
            self.seal_closed(&path, copy);
        }
    }

    fn update_copy(&self, followed: &mut FollowedCopy) -> Result<()> {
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
            let place = self.place_for_earlier(&followed.path)?;
            self.hold_as(&place, HeldEntry::EARLIER, &mut |dir, name| {
                content::copy(&followed.original, &stat, dir, name)
            })?;
        }
        followed.copied = now;
        Ok(())
    }
}

impl door::AfterClose for AfterClose {}

impl AfterClose {
    fn is_about(&self, file: &Object) -> bool {
        file.stat().is_ok_and(|stat| stat.identity == self.file)
    }
}

impl Drop for AfterClose {
    fn drop(&mut self) {
        let Holding { followed, store, .. } = &*self.holding;
        if !followed.lock().is_empty() {
            let is_written = |it: &FollowedCopy| self.is_about(&it.original) && has_writers(&it.original) == Ok(true);
            await_last_writer(|| followed.lock().iter().any(is_written));
            self.holding.catch_up(|original| self.is_about(original));
        }
        if store.had_entry(&self.path) {
            self.holding.seal_closed(&self.path, self.file);
        }
    }
}

/// With passthrough, the caller's own descriptor of a file may outlast the kernel's report of its close by a moment.
pub(super) fn await_last_writer(mut is_written: impl FnMut() -> bool) {
    let start = Instant::now();
    while is_written() && start.elapsed() < PATIENCE {
        std::thread::sleep(Duration::from_millis(1));
    }
}

fn digest_of(file: &Object) -> Result<String> {
    Ok(Content::of(file, &file.stat()?).sha256)
}

fn log_loss(path: &RelPath, errno: Errno) {
    let path = Escaped(path.bytes());
    tracing::error!("cannot bring to {path} what is written through a descriptor from before its rename: {errno}");
}
