//! Git's index, and what `git commit -a` does with a file that has an entry in it.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::Metadata;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use gix_index::entry::{Flags, Mode};
use gix_index::extension::Link;
use gix_index::{State, hash};
use gix_object::bstr::ByteSlice;

use super::files::{self, Disk, DiskEntry, FileSource, problem};
use super::{Fate, index_layout};
use crate::git::index::{NamedEntry, join_split, named_entries};
use crate::sys::sha256;

pub const MAX_INDEX: u64 = 256 << 20;
/// A larger file is not hashed. It counts as changed, unless its metadata vouches for it.
const MAX_HASHED: u64 = 256 << 20;

/// What an index holds. The two files of a split index count as one.
#[derive(Default)]
pub struct IndexFile {
    pub entries: Vec<NamedEntry>,
    /// The paths of resolved conflicts, which `git checkout --merge` makes into entries again.
    pub resolved_names: Vec<Vec<u8>>,
    /// When the file was written, in seconds.
    modified: i64,
}

impl IndexFile {
    pub fn read(source: &dyn FileSource, git_dir: &Path, hash: hash::Kind) -> Result<Self, String> {
        let path = git_dir.join("index");
        let (mut index, link) = decode(source, &path, hash)?;
        if let Some(link) = link.filter(|link| !link.shared_index_checksum.is_null()) {
            let shared = git_dir.join(format!("sharedindex.{}", link.shared_index_checksum));
            let (shared, _) = decode(source, &shared, hash)?;
            index.entries = join_split(shared.entries, index.entries, &link)
                .ok_or_else(|| problem(&path, "it does not fit its shared index"))?;
        }
        Ok(index)
    }
}

pub struct GitIndex {
    /// By path in lower case, because on some filesystems an entry `.ENV` has git read `.env`.
    entries: BTreeMap<Vec<u8>, Vec<NamedEntry>>,
    /// When the file was written, in seconds.
    modified: i64,
    work_tree: PathBuf,
}

impl GitIndex {
    pub fn read(source: &dyn FileSource, git_dir: &Path, work_tree: &Path, hash: hash::Kind) -> Result<Self, String> {
        let file = IndexFile::read(source, git_dir, hash)?;
        let mut entries = BTreeMap::<_, Vec<_>>::new();
        for entry in file.entries {
            entries.entry(entry.0.to_ascii_lowercase()).or_default().push(entry);
        }
        Ok(Self {
            entries,
            modified: file.modified,
            work_tree: work_tree.into(),
        })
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
    pub fn fate(&self, path: &[u8], is_sparse: bool, has_filter: bool) -> Option<Fate> {
        let Some(entries) = self.entries.get(&path.to_ascii_lowercase()) else {
            return self.is_collapsed(path).then_some(Fate::Collapsed);
        };
        let full = |path: &[u8]| self.work_tree.join(OsStr::from_bytes(path));
        let (_, file) = files::pin(&full(path)).ok()?;
        let is_same_file = |other: &[u8]| {
            files::pin(&full(other)).is_ok_and(|(_, other)| (other.dev(), other.ino()) == (file.dev(), file.ino()))
        };
        // In a sparse checkout, git drops the skip-worktree bit of a file that is present.
        let skipping = match is_sparse {
            true => Flags::ASSUME_VALID,
            false => Flags::ASSUME_VALID | Flags::SKIP_WORKTREE,
        };

        // A caller can give a placeholder the file's metadata, so that counts only where the content cannot tell.
        let may_vouch = has_filter || file.len() > MAX_HASHED;

        // A conflict gives a path several entries. One that lets the content in is enough.
        let mut fate = None;
        for (_, entry) in entries.iter().filter(|(name, _)| name == path || is_same_file(name)) {
            if (may_vouch && self.vouches_for(entry, &file)) || has_content(&full(path), entry.id) {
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
    fn vouches_for(&self, entry: &gix_index::Entry, file: &Metadata) -> bool {
        let stat = entry.stat;
        let mode = match file.mode() & 0o100 {
            0 => Mode::FILE,
            _ => Mode::FILE_EXECUTABLE,
        };
        // The index keeps the low 32 bits of each number.
        let times = [file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec()].map(|time| time as u32);
        let others = [file.ino() as u32, file.uid(), file.gid(), file.len() as u32];
        // Git distrusts an entry that is as young as the index, since the file may have changed in that second.
        self.modified > file.mtime()
            && times == [stat.mtime.secs, stat.mtime.nsecs, stat.ctime.secs, stat.ctime.nsecs]
            && others == [stat.ino, stat.uid, stat.gid, stat.size]
            && entry.mode == mode
            && entry.stage_raw() == 0
            && !entry.flags.contains(Flags::INTENT_TO_ADD)
    }
}

/// Whether the file holds the blob `id`, as it is, with the line ends that `core.autocrlf` would give it, or as LFS names it.
fn has_content(path: &Path, id: hash::ObjectId) -> bool {
    let Ok(DiskEntry::Regular { content, .. }) = Disk.look(path, MAX_HASHED) else {
        return false;
    };
    let is_blob = |bytes: &[u8]| {
        gix_object::compute_hash(id.kind(), gix_object::Kind::Blob, bytes).is_ok_and(|computed| computed == id)
    };
    let lfs_pointer = || {
        let (digest, size) = (sha256(&content), content.len());
        format!("version https://git-lfs.github.com/spec/v1\noid sha256:{digest}\nsize {size}\n")
    };
    is_blob(&content) || is_blob(&content.replace("\r\n", "\n")) || is_blob(lfs_pointer().as_bytes())
}

/// The index at `path` and its link to a shared one. A repository without one tracks nothing.
fn decode(source: &dyn FileSource, path: &Path, hash: hash::Kind) -> Result<(IndexFile, Option<Link>), String> {
    let (content, modified) = match source.look(path, MAX_INDEX)? {
        DiskEntry::Regular { content, modified } => (content, modified),
        DiskEntry::Missing => return Ok((IndexFile::default(), None)),
        DiskEntry::Directory | DiskEntry::Special => return Err(problem(path, "it is not a regular file")),
    };
    let options = gix_index::decode::Options {
        thread_limit: Some(1),
        ..Default::default()
    };
    let (state, _) =
        State::from_bytes(&content, UNIX_EPOCH.into(), hash, options).map_err(|error| problem(path, error))?;
    let index = IndexFile {
        resolved_names: index_layout::verify(&content, &state).map_err(|cause| problem(path, cause))?,
        entries: named_entries(&state),
        modified,
    };
    Ok((index, state.link().cloned()))
}
