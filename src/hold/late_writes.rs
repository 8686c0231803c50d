//! Carries over what is written to a file after a rename has had to copy it.
//!
//! That happens if the store is on another filesystem than the root. A descriptor from before goes on writing to the
//! original, which has no name any more. So the copy is brought up to date when the last such descriptor is closed.

use std::sync::Arc;

use rustix::fs::OFlags;
use rustix::io::{Errno, Result};

use super::record::{Content, HeldEntry};
use super::seals::has_writers;
use super::{Holding, content};
use crate::backing::{Object, sparse};
use crate::path::{Escaped, RelPath};
use crate::tree::Identity;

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
    pub fn after_close(self: &Arc<Self>, path: RelPath, file: Identity) -> AfterClose {
        self.closed(&path);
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

    /// Brings up to date each copy whose original `is_due`. A copy of a copy comes after it.
    pub(super) fn catch_up(&self, is_due: impl Fn(&Object) -> bool) {
        loop {
            let mut followed = self.followed.lock();
            let Some(index) = followed.iter().position(|it| is_due(&it.original)) else {
                return;
            };
            let due = followed.remove(index);
            drop(followed);
            if let Err(errno) = self.update_copy(&due) {
                log_loss(&due.path, errno);
            }
            let copy = due.copy.stat();
            drop(due.copy);
            self.closed(&due.path);
            if let Ok(copy) = copy {
                self.seal_closed(&due.path, copy.identity);
            }
        }
    }

    fn update_copy(&self, followed: &FollowedCopy) -> Result<()> {
        let FollowedCopy {
            original,
            copy,
            copied,
            path,
        } = followed;
        if digest_of(original)? == *copied {
            return Ok(());
        }
        let stat = original.stat()?;
        if digest_of(copy)? == *copied {
            rustix::fs::ftruncate(copy, 0)?;
            return sparse::copy(original, copy, stat.size);
        }
        // It has been written under its new name too, and neither version may replace the other.
        let _writing = self.write()?;
        let place = self.place_for_earlier(path)?;
        self.hold_as(&place, HeldEntry::EARLIER, &mut |dir, name| {
            content::copy(original, &stat, dir, name)
        })?;
        Ok(())
    }
}

impl Drop for AfterClose {
    fn drop(&mut self) {
        self.holding.catch_up(|original| has_writers(original) != Ok(true));
        if self.holding.store.had_entry(&self.path) {
            self.holding.seal_closed(&self.path, self.file);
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
