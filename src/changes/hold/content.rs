//! Digests and copies of single files, links, FIFOs and sockets.

use gix_hash::{Kind as HashKind, hasher};
use rustix::fs::{FileType, OFlags};
use rustix::io::{Errno, Result};

use super::record::Content;
use crate::contain::door::{Dir, Object, Unguarded};
use crate::sys::backing::{Stat, read_at, sparse};
use crate::sys::path::Name;

/// A larger file gets no digest, so it counts as changed whenever its metadata has, and cannot be accepted.
pub const MAX_FILE: u64 = 1 << 30;

pub fn sha256(bytes: &[u8]) -> String {
    let mut digest = hasher(HashKind::Sha256);
    digest.update(bytes);
    digest.try_finalize().map(|id| id.to_string()).unwrap_or_default()
}

impl Content {
    pub fn of(object: &Object, stat: &Stat) -> Self {
        Self {
            mode: stat.file_type.as_raw_mode() | stat.mode,
            sha256: digest(object, stat).unwrap_or_default(),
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
        FileType::Symlink => return Ok(sha256(&object.read_link()?)),
        FileType::RegularFile if stat.size > MAX_FILE => return Err(Errno::FBIG),
        FileType::RegularFile => {}
        _ => return Ok(sha256(b"")),
    }
    let (file, mut digest) = (object.open(stat, OFlags::RDONLY)?, hasher(HashKind::Sha256));
    let mut buffer = vec![0; stat.size.min(1 << 16) as usize];
    for offset in (0..stat.size).step_by(1 << 16) {
        let count = read_at(&file, &mut buffer, offset)?;
        digest.update(&buffer[..count]);
    }
    Ok(digest.try_finalize().map_err(|_| Errno::IO)?.to_string())
}

/// Makes `name` a copy of `source`, with its attributes. A copy is never setuid or setgid, and never a device.
pub fn copy(source: &Object, stat: &Stat, dir: &Dir, name: Name<'_>) -> Result<()> {
    copy_and_keep_open(source, stat, dir, name).map(drop)
}

/// The same, and returns the copy. A regular file is open for writing.
pub fn copy_and_keep_open(source: &Object, stat: &Stat, dir: &Dir, name: Name<'_>) -> Result<Object> {
    let copy = copy_content(source, stat, dir, name)?;
    if stat.is_regular() {
        // The other filesystem may take none.
        let _ = source.xattrs().and_then(|xattrs| copy.set_xattrs(&xattrs));
    }
    take_owner_and_mode(&copy, stat)?;
    copy.copy_times(stat)?;
    Ok(copy)
}

/// Makes `name` with the type and content of `source`. Only its owner can use it as yet.
pub fn copy_content(source: &Object, stat: &Stat, dir: &Dir, name: Name<'_>) -> Result<Object> {
    match stat.file_type {
        FileType::RegularFile => {
            let (from, to) = (
                source.open(stat, OFlags::RDONLY)?,
                dir.create(name, OFlags::WRONLY, 0o600)?,
            );
            sparse::copy(&from, &to, stat.size)?;
            return Ok(to);
        }
        FileType::Symlink => dir.make_symlink(name, &source.read_link()?)?,
        other => dir.make_node(name, other, 0o600)?,
    }
    dir.pin(name)
}

/// Makes the regular file `name` with `text`, and with the owner and mode of `like`.
pub fn write(text: &[u8], like: &Stat, dir: &Dir, name: Name<'_>) -> Result<()> {
    let file = dir.create(name, OFlags::WRONLY, 0o600)?;
    file.write_all(text)?;
    take_owner_and_mode(&file, like)
}

pub fn take_owner_and_mode(new: &Object, like: &Stat) -> Result<()> {
    // Without privilege it stays the daemon's, as any new file does.
    let _ = new.chown(Some(like.uid), Some(like.gid));
    match like.file_type {
        FileType::Symlink => Ok(()),
        FileType::Directory => new.chmod(like.mode),
        _ => new.chmod(like.mode & 0o1777),
    }
}
