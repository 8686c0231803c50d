//! Enough of an object's metadata to tell that it has been changed or replaced.

use rustix::fs::{FileType, Timespec};
use serde::{Deserialize, Serialize};

use super::Stat;

/// Times are in nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Version {
    /// With the bits of its type.
    pub mode: u32,
    pub ino: u64,
    pub nlink: u32,
    pub size: u64,
    pub mtime: i128,
    pub ctime: i128,
}

pub fn nanoseconds(time: Timespec) -> i128 {
    i128::from(time.tv_sec) * 1_000_000_000 + i128::from(time.tv_nsec)
}

impl Version {
    pub fn of(stat: &Stat) -> Self {
        Self {
            mode: stat.file_type.as_raw_mode() | stat.mode,
            ino: stat.identity.ino,
            nlink: stat.nlink,
            size: stat.size,
            mtime: nanoseconds(stat.mtime),
            ctime: nanoseconds(stat.ctime),
        }
    }

    pub fn file_type(&self) -> FileType {
        FileType::from_raw_mode(self.mode)
    }

    /// Whether `stat` is still this version.
    pub fn is(&self, stat: &Stat) -> bool {
        self.is_still(&Self::of(stat))
    }

    /// What a directory holds has versions of its own.
    pub fn is_still(&self, now: &Self) -> bool {
        match now.file_type() {
            FileType::Directory => now.mode == self.mode,
            // Another name of the file coming or going changes nothing about this one.
            _ if now.nlink > 1 || self.nlink > 1 => {
                Self {
                    nlink: self.nlink,
                    ctime: self.ctime,
                    ..*now
                } == *self
            }
            _ => now == self,
        }
    }
}
