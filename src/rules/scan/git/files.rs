//! Reads files that a hostile caller may have replaced: it follows no link, and opens nothing but a regular file.

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::{CWD, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;

use crate::sys::path::Escaped;

/// The limit for a config file, an ignore file, or one that holds a path.
pub const MAX_TEXT: u64 = 4 << 20;

/// What is found at a path.
#[derive(Clone)]
pub enum DiskEntry {
    /// Nothing that this user, and so this user's git, can read.
    Missing,
    Directory,
    /// `modified` is in seconds.
    Regular {
        content: Vec<u8>,
        modified: i64,
    },
    /// A link, something behind a link, a FIFO or the like.
    Special,
}

/// Where the files of a repository come from. An error is a sentence for the user, escaped already.
pub trait FileSource {
    /// What is at the absolute `path`. A file of more than `limit` bytes is an error.
    fn look(&self, path: &Path, limit: u64) -> Result<DiskEntry, String>;

    /// The content of a small regular file. Anything else counts as empty.
    fn text(&self, path: &Path) -> Result<Vec<u8>, String> {
        match self.look(path, MAX_TEXT)? {
            DiskEntry::Regular { content, .. } => Ok(content),
            _ => Ok(Vec::new()),
        }
    }
}

/// The files as they are now.
pub struct Disk;

impl FileSource for Disk {
    fn look(&self, path: &Path, limit: u64) -> Result<DiskEntry, String> {
        let error = match read(path, limit) {
            Ok(entry) => return Ok(entry),
            Err(error) => error,
        };
        match Errno::from_io_error(&error) {
            Some(Errno::NOENT | Errno::NOTDIR | Errno::ACCESS) => Ok(DiskEntry::Missing),
            Some(Errno::LOOP) => Ok(DiskEntry::Special),
            _ => Err(problem(path, error)),
        }
    }
}

fn read(path: &Path, limit: u64) -> io::Result<DiskEntry> {
    let (pinned, metadata) = pin(path)?;
    if metadata.is_dir() {
        return Ok(DiskEntry::Directory);
    }
    if !metadata.is_file() {
        return Ok(DiskEntry::Special);
    }
    Ok(DiskEntry::Regular {
        content: read_pinned(&pinned, limit)?,
        modified: metadata.mtime(),
    })
}

/// Takes hold of what is at `path` without opening it, so that a FIFO cannot block.
pub fn pin(path: &Path) -> io::Result<(File, Metadata)> {
    let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let pinned = rustix::fs::openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)?;
    let pinned = File::from(pinned);
    let metadata = pinned.metadata()?;
    Ok((pinned, metadata))
}

/// Opens the very file that was pinned, whatever its name leads to by now. It must be a regular file.
pub fn open_pinned(pinned: &File) -> io::Result<File> {
    File::open(format!("/proc/self/fd/{}", pinned.as_raw_fd()))
}

/// The content of a pinned regular file of at most `limit` bytes.
pub fn read_pinned(pinned: &File, limit: u64) -> io::Result<Vec<u8>> {
    let size = pinned.metadata()?.len();
    if size > limit {
        return Err(Errno::FBIG.into());
    }
    let mut content = Vec::with_capacity(size as usize);
    open_pinned(pinned)?.take(size).read_to_end(&mut content)?;
    Ok(content)
}

/// Says what is wrong with `path`. A library's message may quote the file, so it is escaped too.
pub fn problem(path: &Path, cause: impl ToString) -> String {
    format!("{}: {}", Escaped::path(path), Escaped(cause.to_string().as_bytes()))
}
