//! Tells an index that git may have written from one that was put together by hand.
//!
//! Git checks an entry when it adds it, and trusts it from then on. It finds entries by bisecting, so where they are out of
//! order or come twice, it could use another than the one that was judged here.

use gix_hash::Kind as HashKind;
use gix_index::entry::Mode;
use gix_index::validate::path::component;

use super::{Index, NamedEntry};
use crate::git::Files;

impl Index {
    /// As [`Self::from_bytes`], whatever a config says of the hash function: a caller can change that afterwards.
    pub fn from_bytes_of_any_hash(content: &[u8], modified: i64, git_dir: &dyn Files) -> Result<Self, String> {
        let read = |hash| Self::from_bytes(content, modified, hash, git_dir);
        match (read(HashKind::Sha1), read(HashKind::Sha256)) {
            (Ok(_), Ok(_)) => Err("it can be read in two ways".into()),
            (Ok(index), _) | (_, Ok(index)) => Ok(index),
            (Err(cause), _) => Err(cause),
        }
    }

    /// What git never writes, as the end of a sentence. What the index `before` it had already is not looked at again.
    pub fn flaw(&self, before: &Self) -> Option<&'static str> {
        let is_twice = |pair: &[NamedEntry]| {
            let stages = (pair[0].1.stage_raw(), pair[1].1.stage_raw());
            pair[0].0 == pair[1].0 && (stages.0 == 0 || stages.0 == stages.1)
        };
        if self.was_unsorted || self.entries.windows(2).any(is_twice) {
            return Some("its entries are out of order, or one comes twice");
        }
        if !self.resolved_names().all(is_valid_path) {
            return Some(FORBIDDEN_PATH);
        }
        let changed = self.differences(before).into_iter();
        changed
            .flat_map(|path| self.at(path))
            .find_map(|entry| self.flaw_of(entry))
    }

    fn flaw_of(&self, (name, entry): &NamedEntry) -> Option<&'static str> {
        let path = match entry.mode {
            Mode::FILE | Mode::FILE_EXECUTABLE | Mode::SYMLINK | Mode::COMMIT => name,
            // In a sparse index, one entry stands for a directory.
            Mode::DIR if name.ends_with(b"/") && entry.stage_raw() == 0 => &name[..name.len() - 1],
            _ => return Some("an entry has a mode that git does not know"),
        };
        if !is_valid_path(path) {
            return Some(FORBIDDEN_PATH);
        }
        // Only the sides of a conflict may differ on whether a name is a file or a directory.
        let clashes = |other: &NamedEntry| other.0 != *name && other.1.stage_raw() == entry.stage_raw();
        let above = memchr::memchr_iter(b'/', name).flat_map(|slash| [&name[..slash], &name[..=slash]]);
        let mut others = above.flat_map(|dir| self.at(dir));
        let is_both = others.any(clashes) || self.beneath(&[path, b"/"].concat()).iter().any(clashes);
        is_both.then_some("it has a file and a directory of one name")
    }
}

const FORBIDDEN_PATH: &str = "it names a path in .git or outside the work tree";

/// Whether no part of `path` is empty, `.`, `..`, or a spelling that some filesystem takes for `.git`.
pub fn is_valid_path(path: &[u8]) -> bool {
    let options = component::Options {
        protect_windows: false,
        protect_hfs: true,
        protect_ntfs: true,
    };
    let mut parts = path.split(|&byte| byte == b'/');
    parts.all(|part| component(part.into(), None, options).is_ok())
}

/// Whether `content` is what a file `name` has as the shared half of a split index. Git takes the name's word for that.
pub fn is_shared_index(name: &[u8], content: &[u8]) -> bool {
    let Some(Ok(id)) = name.strip_prefix(b"sharedindex.").map(gix_hash::ObjectId::from_hex) else {
        return true;
    };
    let mut hasher = gix_hash::hasher(id.kind());
    hasher.update(content.strip_suffix(id.as_bytes()).unwrap_or_default());
    // Git opens no file whose id is all zeros.
    id.is_null() || (content.ends_with(id.as_bytes()) && hasher.try_finalize().is_ok_and(|hash| hash == id))
}
