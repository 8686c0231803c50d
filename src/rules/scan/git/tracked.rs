//! What `git commit -a` does with a file that has an entry in the index.

use std::collections::BTreeMap;

use gix_hash::ObjectId;
use gix_index::entry::{Flags, Mode};

use super::Fate;
use crate::contain::door::{Dir, Object};
use crate::git::config::Effective;
use crate::git::index::NamedEntry;
use crate::git::{Index, follow, index_time, is_blob, is_checkout_of};
use crate::sys::backing::Stat;
use crate::sys::path::RelPath;
use crate::sys::sha256;

/// A larger file is not hashed. It counts as changed, unless its metadata vouches for it.
const MAX_HASHED: u64 = 256 << 20;

pub struct TrackedFiles<'a> {
    host: &'a Dir,
    work_tree: RelPath,
    /// By path in lower case, because on some filesystems an entry `.ENV` has git read `.env`.
    entries: BTreeMap<Vec<u8>, Vec<NamedEntry>>,
    /// When the index was written, in seconds.
    modified: i64,
    is_sparse: bool,
    has_filter: bool,
}

impl<'a> TrackedFiles<'a> {
    pub fn new(host: &'a Dir, work_tree: &RelPath, index: Index, config: &Effective<'_>) -> Self {
        let mut entries = BTreeMap::<_, Vec<_>>::new();
        for entry in index.entries {
            entries.entry(entry.0.to_ascii_lowercase()).or_default().push(entry);
        }
        Self {
            host,
            work_tree: work_tree.clone(),
            entries,
            modified: index.modified,
            is_sparse: config.is_true("core.sparseCheckout"),
            has_filter: config.has_unknown_filter(),
        }
    }

    /// Whether something beneath `dir` is tracked.
    pub fn tracks_beneath(&self, dir: &[u8]) -> bool {
        let prefix = [&dir.to_ascii_lowercase(), &b"/"[..]].concat();
        let next = self.entries.range(prefix.clone()..).next();
        next.is_some_and(|(path, _)| path.starts_with(&prefix))
    }

    pub fn is_submodule(&self, dir: &[u8]) -> bool {
        let mut entries = self.entries.get(&dir.to_ascii_lowercase()).into_iter().flatten();
        entries.any(|(path, entry)| path == dir && entry.mode == Mode::COMMIT)
    }

    pub fn has_skip_worktree(&self, file: &[u8]) -> bool {
        let mut entries = self.entries.get(&file.to_ascii_lowercase()).into_iter().flatten();
        entries.any(|(_, entry)| entry.flags.contains(Flags::SKIP_WORKTREE))
    }

    /// Whether a sparse index has a single entry for a directory above `path`.
    fn is_collapsed(&self, path: &[u8]) -> bool {
        let path = path.to_ascii_lowercase();
        memchr::memchr_iter(b'/', &path).any(|slash| self.entries.contains_key(&path[..=slash]))
    }

    /// The fate of the file at `path` in the work tree, or `None` if it is not tracked.
    pub fn fate(&self, path: &RelPath) -> Option<Fate> {
        let Some(entries) = self.entries.get(&path.bytes().to_ascii_lowercase()) else {
            return self.is_collapsed(path.bytes()).then_some(Fate::Collapsed);
        };
        let inspect = |name: &[u8]| self.host.inspect(&follow(&self.work_tree, name)?).ok();
        let (file, stat) = inspect(path.bytes())?;
        let is_this_file = |name: &[u8]| {
            name == path.bytes() || inspect(name).is_some_and(|(_, other)| other.identity == stat.identity)
        };
        // In a sparse checkout, git drops the skip-worktree bit of a file that is present.
        let skipping = match self.is_sparse {
            true => Flags::ASSUME_VALID,
            false => Flags::ASSUME_VALID | Flags::SKIP_WORKTREE,
        };

        // A caller can give a placeholder the file's metadata, so that counts only where the content cannot tell.
        let may_vouch = self.has_filter || stat.size > MAX_HASHED;

        // A conflict gives a path several entries. One that lets the content in is enough.
        let mut fate = None;
        for (_, entry) in entries.iter().filter(|(name, _)| is_this_file(name)) {
            if (may_vouch && self.vouches_for(entry, &stat)) || has_content(&file, entry.id) {
                fate = Some(Fate::Unchanged);
            } else if entry.flags.intersects(skipping) && entry.stage_raw() == 0 {
                fate = Some(Fate::LeftOut);
            } else {
                return Some(Fate::Updated);
            }
        }
        fate
    }

    /// Whether git takes the file for unchanged without reading it. This is how a file that is stored through a
    /// filter, such as an encrypting one, is recognised without running the filter.
    fn vouches_for(&self, entry: &gix_index::Entry, file: &Stat) -> bool {
        let stat = entry.stat;
        let mode = match file.mode & 0o100 {
            0 => Mode::FILE,
            _ => Mode::FILE_EXECUTABLE,
        };
        // The index keeps the low 32 bits of each number.
        let others = [file.identity.ino as u32, file.uid, file.gid, file.size as u32];
        // Git distrusts an entry that is as young as the index, since the file may have changed in that second.
        self.modified > file.mtime.tv_sec
            && [file.mtime, file.ctime].map(index_time) == [stat.mtime, stat.ctime]
            && others == [stat.ino, stat.uid, stat.gid, stat.size]
            && entry.mode == mode
            && entry.stage_raw() == 0
            && !entry.flags.contains(Flags::INTENT_TO_ADD)
    }
}

/// Whether `file` is a checkout of the blob `id`, or what that blob names in LFS.
fn has_content(file: &Object, id: ObjectId) -> bool {
    let Ok(content) = file.read_all(MAX_HASHED) else {
        return false;
    };
    let lfs_pointer = || {
        let digest = sha256(&content);
        format!(
            "version https://git-lfs.github.com/spec/v1\noid sha256:{digest}\nsize {}\n",
            content.len()
        )
    };
    is_checkout_of(id, &content) || is_blob(id, lfs_pointer().as_bytes())
}
