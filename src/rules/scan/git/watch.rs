//! Tells which hidden files became committable while a command ran, and which indexes were forged.
//!
//! The start of `run` cannot afford to walk the tree, so only the files near the root are remembered. Of any other
//! file, the change time says whether it is still as it was. If that leaves the earlier state unknown, a committable
//! file is reported: a needless warning is better than a missing one.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::convert::Infallible;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirEntryExt, FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use foldhash::HashMap;
use gix_index::hash;
use rustix::fs::{FileType, FsWord, Timespec};
use rustix::io::Errno;
use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};

use super::files::{self, Disk, DiskEntry, FileSource, problem};
use super::index::MAX_INDEX;
use super::repository::GitDirs;
use super::{Fate, GitDirSearch, by_directory, child, fates, finding, full_path, is_secret, path_in, unknown};
use crate::contain::door::{Root, Visit, walk};
use crate::rules::Rules;
use crate::rules::guard;
use crate::rules::scan::Finding;
use crate::sys::backing::Kind;
use crate::sys::path::RelPath;
use crate::sys::privilege;

/// How many directories are remembered, and how many entries are listed to find them.
const MAX_DIRECTORIES: usize = 64;
const MAX_LISTED: usize = 1000;
/// The largest file that is copied at the start.
const MAX_COPIED: u64 = 256 << 10;
/// How long the user may be kept waiting at the end.
const END_TIME: Duration = Duration::from_secs(10);

/// The repositories in and above a root, as they were at one moment.
pub struct RepositoryWatch {
    root: PathBuf,
    cross_mounts: bool,
    may_use_passthrough: bool,
    started: Timespec,
    copies: HashMap<PathBuf, DiskEntry>,
    large_indexes: HashMap<PathBuf, PinnedIndex>,
    /// The inode numbers of the directories near the root.
    directories: HashMap<PathBuf, u64>,
}

/// What a command has brought about.
#[derive(Serialize, Deserialize)]
pub struct NewFindings {
    pub findings: Vec<Finding>,
    /// The hidden files that these are about.
    pub exposed: Vec<RelPath>,
}

impl RepositoryWatch {
    /// Call it before the command starts. `root` is a real path.
    pub fn start(root: &Path, cross_mounts: bool) -> Self {
        // The kernel stamps files with this clock, which lags behind the precise one.
        let started = clock_gettime(ClockId::RealtimeCoarse);
        let (copier, mut large_indexes) = (Copier::default(), HashMap::default());
        let above = root.ancestors().skip(1).map(PathBuf::from);
        let mut directories = HashMap::default();
        for dir in above.chain(nearest_directories(root, &mut directories)) {
            // What cannot be copied is left to its change time.
            let _ = copier.text(&dir.join(".gitignore"));
            let Ok(Some(dirs)) = GitDirs::find(&copier, &dir) else {
                continue;
            };
            let _ = dirs.are_sound(&copier);
            for path in dirs.config_files().into_iter().chain([dirs.exclude_file()]) {
                let _ = copier.text(&path);
            }
            let index = dirs.own.join("index");
            if copier.text(&index).is_err()
                && let Some(pinned) = PinnedIndex::new(&index)
            {
                large_indexes.insert(index, pinned);
            }
        }
        Self {
            root: root.into(),
            cross_mounts,
            may_use_passthrough: privilege::is_privileged(),
            started,
            copies: copier.0.into_inner(),
            large_indexes,
            directories,
        }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// A finding for each index that was changed and is forged, and for each file that `rules` hide and that became
    /// committable. The process must have one thread.
    pub fn new_findings(&self, rules: &Rules) -> NewFindings {
        let outcome = child::run_bounded(END_TIME, || self.compare(rules));
        let mut new = outcome.unwrap_or_else(|cause| NewFindings {
            findings: vec![unknown(&self.root, &self.root, &cause)],
            exposed: Vec::new(),
        });
        new.findings.sort();
        // Both checks of a repository report an index that cannot be read.
        new.findings.dedup();
        new
    }

    fn compare(&self, rules: &Rules) -> NewFindings {
        let mut exposed = Vec::new();
        let mut git_dirs = GitDirSearch::new(&self.root);
        let (secrets, mut findings) = self.search(rules, &mut git_dirs);
        findings.extend(git_dirs.forged_indexes(|git_dir| self.has_changed_index(git_dir)));
        for (work_tree, files) in by_directory(&self.root, &secrets) {
            let now = match fates(&Disk, &work_tree, &files) {
                Ok(now) => now,
                Err(cause) => {
                    // A repository that this code could never read would otherwise be named after every run.
                    if !self.was_unreadable(&work_tree, &files, &cause) {
                        findings.push(unknown(&self.root, &work_tree, &cause));
                    }
                    continue;
                }
            };
            let (files, now): (Vec<_>, Vec<_>) = std::iter::zip(files, now)
                .filter(|(_, fate)| !matches!(fate, Fate::LeftOut | Fate::Unchanged))
                .unzip();
            if files.is_empty() {
                continue;
            }
            let before = self.earlier_fates(&work_tree, &files);
            for ((file, now), before) in files.iter().zip(now).zip(before) {
                // Git has the content of a file that was `Unchanged`, whatever became of its entry.
                let is_worse = matches!(
                    (before, now),
                    (Fate::LeftOut, _) | (Fate::Added, Fate::Updated | Fate::Collapsed)
                );
                // Its earlier fate is that of its present path. It may have been ignored where it came from.
                if is_worse || self.may_have_moved(file) {
                    findings.extend(finding(&self.root, &work_tree, file, now));
                    exposed.extend(path_in(&self.root, file));
                }
            }
        }
        NewFindings { findings, exposed }
    }

    /// No caller can rename a hidden file. But with `--hold`, it can rename a directory above one.
    fn may_have_moved(&self, file: &Path) -> bool {
        let mut above = file.ancestors().skip(1).take_while(|dir| *dir != self.root);
        above.any(|dir| {
            let is_same = dir
                .symlink_metadata()
                .is_ok_and(|now| self.directories.get(dir) == Some(&now.ino()));
            // A rename gives a new change time to the directory, and to the one that it arrives in.
            !is_same && !self.is_untouched(dir) && !dir.parent().is_some_and(|parent| self.is_untouched(parent))
        })
    }

    /// The shared part of a split index counts too, since a caller can rewrite it and leave `index` alone.
    fn has_changed_index(&self, git_dir: &Path) -> bool {
        let Ok(entries) = std::fs::read_dir(git_dir) else {
            return true;
        };
        entries.flatten().any(|entry| {
            // On some filesystems, git finds the file under a name in another case.
            let name = entry.file_name().to_ascii_lowercase();
            (name == "index" || name.as_bytes().starts_with(b"sharedindex.")) && !self.is_untouched(&entry.path())
        })
    }

    fn was_unreadable(&self, work_tree: &Path, files: &[PathBuf], cause: &str) -> bool {
        fates(self, work_tree, files).is_err_and(|earlier| earlier == cause)
    }

    /// What is unknown counts as having been safe, so that it is reported.
    fn earlier_fates(&self, work_tree: &Path, files: &[PathBuf]) -> Vec<Fate> {
        let Ok(Some(mut repository)) = super::Repository::open(self, work_tree) else {
            return vec![Fate::LeftOut; files.len()];
        };
        let fates = files.iter().map(|file| repository.fate(file).unwrap_or(Fate::LeftOut));
        fates.collect()
    }

    /// Walks the tree, and fills `git_dirs`. Returns the hidden files, and a finding for each place where something may
    /// have been put out of sight.
    fn search(&self, rules: &Rules, git_dirs: &mut GitDirSearch) -> (Vec<RelPath>, Vec<Finding>) {
        let (mut secrets, mut findings) = (Vec::new(), Vec::new());
        let root = match Root::open(&self.root, self.cross_mounts) {
            Ok(root) => root,
            Err(failure) => return (secrets, vec![unknown(&self.root, &self.root, &failure.message)]),
        };
        let Ok(()) = walk(root.dir(), |visit| {
            match visit {
                Visit::Entry {
                    path, name, file_type, ..
                } => {
                    git_dirs.visit(path, name);
                    let path = path.join(name);
                    if file_type == FileType::RegularFile
                        && is_secret(guard::ruling(rules, &root, &path, Kind::File, || false), &path)
                    {
                        secrets.push(path);
                    }
                }
                Visit::Failed { errno: Errno::XDEV, .. } => {}
                // A directory that can be entered but not listed may hold a tracked file, or a whole repository.
                Visit::Failed { path, errno } => {
                    let dir = full_path(&self.root, path);
                    if !self.is_untouched(&dir) {
                        findings.push(unknown(&self.root, &dir, &errno.to_string()));
                    }
                }
            }
            Ok::<_, Infallible>(())
        });
        (secrets, findings)
    }

    /// Whether `path` is as it was at the start. No caller can set a change time back. If nothing is there, the
    /// nearest directory that exists tells whether something was removed.
    fn is_untouched(&self, path: &Path) -> bool {
        let Some((pinned, nearest)) = path.ancestors().find_map(|path| files::pin(path).ok()) else {
            return false;
        };
        // With passthrough, a caller maps the backing file itself, and tmpfs does not stamp every write to a mapping.
        let is_on_tmpfs = || rustix::fs::fstatfs(&pinned).is_ok_and(|fs| fs.f_type == libc::TMPFS_MAGIC as FsWord);
        if self.may_use_passthrough && nearest.is_file() && is_on_tmpfs() {
            return false;
        }
        match nearest.ctime_nsec() {
            // This filesystem may keep only whole seconds.
            0 => nearest.ctime() < self.started.tv_sec,
            nanoseconds => (nearest.ctime(), nanoseconds) < (self.started.tv_sec, self.started.tv_nsec),
        }
    }
}

/// The files as they were at the start.
impl FileSource for RepositoryWatch {
    fn look(&self, path: &Path, limit: u64) -> Result<DiskEntry, String> {
        if let Some(copy) = self.copies.get(path) {
            return Ok(copy.clone());
        }
        if let Some(index) = self.large_indexes.get(path).and_then(PinnedIndex::read) {
            return Ok(index);
        }
        match Disk.look(path, limit) {
            // A directory changes with its entries, and each of those is asked about by itself.
            Ok(DiskEntry::Directory) if !path.ends_with(".gitignore") => Ok(DiskEntry::Directory),
            now if self.is_untouched(path) => now,
            _ => Err(problem(path, "it has changed")),
        }
    }
}

/// Reads small files from the disk, and keeps a copy of each.
#[derive(Default)]
struct Copier(RefCell<HashMap<PathBuf, DiskEntry>>);

impl FileSource for Copier {
    fn look(&self, path: &Path, limit: u64) -> Result<DiskEntry, String> {
        let entry = Disk.look(path, limit.min(MAX_COPIED))?;
        self.0.borrow_mut().insert(path.into(), entry.clone());
        Ok(entry)
    }
}

/// An index that is too large to copy. Git replaces an index by renaming, so the descriptor keeps the old one.
struct PinnedIndex {
    pinned: File,
    modified: i64,
    /// Its last bytes, which end in a checksum of the rest.
    tail: [u8; 32],
}

impl PinnedIndex {
    fn new(path: &Path) -> Option<Self> {
        let (pinned, metadata) = files::pin(path).ok().filter(|(_, metadata)| metadata.is_file())?;
        let mut tail = [0; 32];
        let offset = metadata.len().checked_sub(tail.len() as u64)?;
        files::open_pinned(&pinned)
            .ok()?
            .read_exact_at(&mut tail, offset)
            .ok()?;
        Some(Self {
            pinned,
            modified: metadata.mtime(),
            tail,
        })
    }

    /// `None` unless the checksum proves the content. A caller could otherwise write into the old index, and make its
    /// own entry look as if it had always been there.
    fn read(&self) -> Option<DiskEntry> {
        let content = files::read_pinned(&self.pinned, MAX_INDEX).ok()?;
        let has_checksum = |kind: hash::Kind| {
            let (body, checksum) = content.split_at(content.len() - kind.len_in_bytes());
            let mut hasher = hash::hasher(kind);
            hasher.update(body);
            hasher.try_finalize().is_ok_and(|sum| sum.as_bytes() == checksum)
        };
        if !content.ends_with(&self.tail) || !(has_checksum(hash::Kind::Sha1) || has_checksum(hash::Kind::Sha256)) {
            return None;
        }
        Some(DiskEntry::Regular {
            content,
            modified: self.modified,
        })
    }
}

/// The root and the first few directories beneath it, the shallow ones first. All that it comes across go into `inodes`.
fn nearest_directories(root: &Path, inodes: &mut HashMap<PathBuf, u64>) -> Vec<PathBuf> {
    let (mut found, mut pending, mut listed) = (Vec::new(), VecDeque::from([root.to_owned()]), 0);
    while found.len() < MAX_DIRECTORIES
        && let Some(dir) = pending.pop_front()
    {
        let entries = std::fs::read_dir(&dir).into_iter().flatten().flatten();
        for entry in entries.take(MAX_LISTED - listed) {
            listed += 1;
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) && entry.file_name() != ".git" {
                inodes.insert(entry.path(), entry.ino());
                pending.push_back(entry.path());
            }
        }
        found.push(dir);
    }
    found
}
