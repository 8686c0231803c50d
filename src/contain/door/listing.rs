//! Reading a directory.

use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::sync::Arc;

use rustix::fs::{self, FileType, RawDir, SeekFrom};
use rustix::io::{Errno, Result};

use super::Object;
use crate::sys::path::{Name, NameBuf};

/// An open directory stream. Offsets are the backing store's own, so they survive changes to the directory.
pub struct Listing {
    fd: OwnedFd,
    /// Where the descriptor stands, or `u64::MAX` if that is unknown.
    offset: u64,
    /// What to list instead, if the directory turns out to be deleted.
    stand_in: Option<Arc<Object>>,
}

pub struct ListEntry<'a> {
    /// May be `.` or `..`.
    pub name: &'a [u8],
    pub ino: u64,
    pub file_type: FileType,
    /// The offset of the entry after this one.
    pub next: u64,
}

impl Listing {
    pub fn open(dir: &Object) -> Result<Self> {
        Ok(Self {
            fd: dir.open_dir()?,
            offset: 0,
            stand_in: None,
        })
    }

    /// overlayfs cannot list a directory once the host has deleted its lower half, as `git gc` does. The `upper` half is
    /// then all that there is.
    pub fn or(self, upper: Option<Arc<Object>>) -> Self {
        Self {
            stand_in: upper,
            ..self
        }
    }

    /// Every name, with its type if the filesystem tells it.
    pub fn names(mut self) -> Result<Vec<(NameBuf, FileType)>> {
        let mut names = Vec::new();
        self.read(0, 32 * 1024, |entry| {
            names.extend(Name::new(entry.name).ok().map(|name| (name.to_buf(), entry.file_type)));
            Ok::<_, Errno>(true)
        })?;
        Ok(names)
    }

    pub fn sync(&self) -> Result<()> {
        fs::fsync(&self.fd)
    }

    /// Passes entries from `offset` on to `accept` until it returns false, fetching about `batch` bytes at a
    /// time. Returns whether the end was reached.
    pub fn read<E: From<Errno>>(
        &mut self,
        offset: u64,
        batch: usize,
        mut accept: impl FnMut(ListEntry<'_>) -> std::result::Result<bool, E>,
    ) -> std::result::Result<bool, E> {
        if std::mem::replace(&mut self.offset, u64::MAX) != offset {
            fs::seek(&self.fd, SeekFrom::Start(offset))?;
        }
        let mut buffer = [MaybeUninit::uninit(); 32 * 1024];
        let batch = batch.clamp(2048, buffer.len());
        let mut entries = RawDir::new(&self.fd, &mut buffer[..batch]);
        while let Some(entry) = entries.next() {
            if matches!(entry, Err(Errno::NOENT))
                && let Some(stand_in) = self.stand_in.take()
            {
                *self = Self::open(&stand_in)?;
                return self.read(offset, batch, accept);
            }
            let entry = entry?;
            if !accept(ListEntry {
                name: entry.file_name().to_bytes(),
                ino: entry.ino(),
                file_type: entry.file_type(),
                next: entry.next_entry_cookie(),
            })? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
