//! The digest by which the content of a held file, link, FIFO or socket is known.

use rustix::fs::FileType;
use rustix::io::{Errno, Result};

use super::record::Content;
use crate::contain::door::Object;
use crate::sys::backing::Stat;
use crate::sys::{sha256, sha256_of_file};

/// A larger file gets no digest, so it counts as changed whenever its metadata has, and cannot be accepted.
pub const MAX_FILE: u64 = 1 << 30;

impl Content {
    pub fn of(object: &Object, stat: &Stat) -> Self {
        Self {
            mode: stat.file_type.as_raw_mode() | stat.mode,
            sha256: digest(object, stat).unwrap_or_default(),
        }
    }

    pub fn of_text(file_type: FileType, mode: u32, text: &[u8]) -> Self {
        Self {
            mode: file_type.as_raw_mode() | mode,
            sha256: sha256(text),
        }
    }

    pub fn is_known(&self) -> bool {
        !self.sha256.is_empty()
    }

    pub fn is_same(&self, other: &Self) -> bool {
        self.is_known() && self == other
    }

    /// Git keeps only the owner's execute bit of a mode.
    pub fn is_same_for_git(&self, other: &Self) -> bool {
        self.is_known() && self.sha256 == other.sha256 && (self.mode ^ other.mode) & !0o677 == 0
    }
}

fn digest(object: &Object, stat: &Stat) -> Result<String> {
    match stat.file_type {
        FileType::Symlink => Ok(sha256(&object.read_link()?)),
        FileType::RegularFile if stat.size > MAX_FILE => Err(Errno::FBIG),
        FileType::RegularFile => sha256_of_file(object.open(stat)?, stat.size),
        _ => Ok(sha256(b"")),
    }
}
