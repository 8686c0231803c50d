//! What tells one object on the backing store from another.

use rustix::fs::FileType;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub enum Kind {
    Dir,
    Link,
    /// A regular file, FIFO, socket or device.
    File,
}

/// Tells one object on the backing store from every other, also from an earlier one with its inode number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Identity {
    pub ino: u64,
    pub dev: u32,
    /// A digest of the birth time and the file type.
    pub birth: u32,
    pub kind: Kind,
}

impl Kind {
    pub fn of(file_type: FileType) -> Self {
        match file_type {
            FileType::Directory => Self::Dir,
            FileType::Symlink => Self::Link,
            _ => Self::File,
        }
    }
}
