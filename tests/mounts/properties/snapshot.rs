//! Trees as comparable text.

use std::collections::BTreeSet;
use std::fs::{self, Metadata};
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// Every name that an operation can make.
pub const NAMES: [&str; 4] = ["a", "b", "c", "d"];

#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    /// What two trees with the same history share.
    Content,
    /// Also what only two views of one tree share: inode numbers and times.
    Identity,
}

/// One line for each entry. Every possible name is tried, so that a stale cached name shows, listed or not.
pub fn snapshot(root: &Path, detail: Detail) -> io::Result<BTreeSet<String>> {
    let mut lines = BTreeSet::new();
    let mut pending = vec![PathBuf::from(".")];
    while let Some(relative) = pending.pop() {
        let path = root.join(&relative);
        let metadata = match fs::symlink_metadata(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => continue,
            metadata => metadata?,
        };
        let content = if metadata.is_symlink() {
            fs::read_link(&path)?.display().to_string()
        } else if metadata.is_dir() {
            pending.extend(NAMES.map(|name| relative.join(name)));
            format!("{} note {:?}", listing(&path)?, note_of(&path).ok())
        } else {
            format!("{} note {:?}", digest(&fs::read(&path)?), note_of(&path).ok())
        };
        let mut line = format!("{} {} {content}", relative.display(), summary(&metadata));
        // The root of a FUSE mount has a number of its own, and other nodes keep at least the host's low 32 bits.
        if detail == Detail::Identity && relative != Path::new(".") {
            line += &format!(
                " inode {} mtime {}.{}",
                metadata.ino() as u32,
                metadata.mtime(),
                metadata.mtime_nsec()
            );
        }
        lines.insert(line);
    }
    Ok(lines)
}

pub fn summary(metadata: &Metadata) -> String {
    let size = if metadata.is_dir() { 0 } else { metadata.size() };
    format!("mode {:o} links {} size {size}", metadata.mode(), metadata.nlink())
}

pub fn listing(directory: &Path) -> io::Result<String> {
    let mut names = fs::read_dir(directory)?
        .map(|entry| Ok(entry?.file_name()))
        .collect::<io::Result<Vec<_>>>()?;
    names.sort();
    Ok(format!("{names:?}"))
}

pub fn digest(content: &[u8]) -> String {
    let mut hasher = DefaultHasher::new();
    hasher.write(content);
    format!("{} bytes {:x}", content.len(), hasher.finish())
}

/// The one byte of the xattr `user.note`.
pub fn note_of(path: &Path) -> io::Result<u8> {
    let mut value = [0];
    rustix::fs::getxattr(path, "user.note", &mut value)?;
    Ok(value[0])
}
