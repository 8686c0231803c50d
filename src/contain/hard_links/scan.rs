//! Tells where in the root an inode number was last seen. Its answers are only hints, and `names` confirms each.
//!
//! A listing has the inode numbers, so a scan reads the directories and looks at no file.

use std::time::{Duration, Instant};

use rustix::fs::{FileType, Timespec};
use rustix::io::Errno;
use rustix::time::{ClockId, clock_gettime};

use crate::contain::door::{Listing, Root};
use crate::sys::backing::Stat;
use crate::sys::path::{Name, RelPath};

/// A scan ends early after this long, or once it takes this much memory, which is at about two million files.
const MAX_TIME: Duration = Duration::from_secs(3);
const MAX_BYTES: usize = 64 << 20;
/// Beyond [`MAX_TIME`] at once, scans get one part in this many of the time. A caller that keeps making the latest scan
/// outdated then cannot keep the daemon scanning.
const SHARE_OF_TIME: u32 = 10;

#[derive(Default)]
pub(super) struct Scans {
    latest: Option<InodeScan>,
    /// When the scans so far will have had no more than their share of the time.
    paid_off: Option<Instant>,
}

struct InodeScan {
    /// By the clock that files get their times from.
    began: Timespec,
    /// Sorted by inode number.
    files: Vec<ScannedFile>,
    dirs: Vec<RelPath>,
    /// The names of all files, one after another.
    names: Vec<u8>,
}

struct ScannedFile {
    ino: u64,
    /// Indexes into `dirs` and `names`.
    dir: u32,
    name: u32,
}

impl Scans {
    /// The paths at which `file` may be. The caller has reason to expect it at `known`.
    pub fn paths_of(&mut self, root: &Root, file: &Stat, known: &[RelPath]) -> Vec<RelPath> {
        let is_current = self.latest.as_ref().is_some_and(|it| it.is_current(root, file, known));
        let start = Instant::now();
        let paid_off = self.paid_off.unwrap_or(start).max(start);
        if !is_current && paid_off < start + MAX_TIME * SHARE_OF_TIME {
            // The old one is freed first, so that the bound on memory holds.
            self.latest = None;
            self.latest = Some(InodeScan::of(root));
            self.paid_off = Some(paid_off + start.elapsed() * SHARE_OF_TIME);
        }
        Vec::from_iter(self.latest.iter().flat_map(|scan| scan.paths_of(file)))
    }
}

impl InodeScan {
    fn of(root: &Root) -> Self {
        let deadline = Instant::now() + MAX_TIME;
        let mut scan = Self {
            began: clock_gettime(ClockId::RealtimeCoarse),
            files: Vec::new(),
            dirs: vec![RelPath::default()],
            names: Vec::new(),
        };
        let mut bytes = 0;
        let mut next = 0;
        while next < scan.dirs.len() && bytes < MAX_BYTES && Instant::now() < deadline {
            // The names in a directory that cannot be read are taken to be outside.
            let _ = scan.read(root, next, &mut bytes);
            next += 1;
        }
        scan.files.sort_unstable_by_key(|file| file.ino);
        scan
    }

    /// Adds what the directory with `index` holds, and counts the `bytes` that this takes.
    fn read(&mut self, root: &Root, index: usize, bytes: &mut usize) -> Result<bool, Errno> {
        let path = self.dirs[index].clone();
        let dir = root.dir().descend(&path)?;
        Listing::open(dir.object())?.read(0, usize::MAX, |entry| {
            let Ok(name) = Name::new(entry.name) else {
                return Ok(true);
            };
            // Some filesystems do not tell the type, and it may then be either.
            if matches!(entry.file_type, FileType::Directory | FileType::Unknown) {
                self.dirs.push(path.join(name));
                *bytes += size_of::<RelPath>() + path.bytes().len() + entry.name.len();
            }
            if entry.file_type != FileType::Directory {
                self.files.push(ScannedFile {
                    ino: entry.ino,
                    dir: index as u32,
                    name: self.names.len() as u32,
                });
                self.names.extend(entry.name);
                self.names.push(0);
                *bytes += size_of::<ScannedFile>() + entry.name.len() + 1;
            }
            Ok(*bytes < MAX_BYTES)
        })
    }

    fn paths_of(&self, file: &Stat) -> impl Iterator<Item = RelPath> {
        let ino = file.identity.ino;
        let first = self.files.partition_point(|it| it.ino < ino);
        let with_number = self.files[first..].iter().take_while(move |it| it.ino == ino);
        with_number.filter_map(|it| {
            let name = self.names[it.name as usize..].split(|&byte| byte == 0).next()?;
            Some(self.dirs[it.dir as usize].join(Name::new(name).ok()?))
        })
    }

    /// False if there is a sign that the file's names have changed since. A link, a removal and a rename each give it a
    /// new time of change. Moving a directory does not, but then a path has come or gone.
    fn is_current(&self, root: &Root, file: &Stat, known: &[RelPath]) -> bool {
        let has_file = |path: &RelPath| {
            let found = root
                .dir()
                .descend_to_parent(path)
                .and_then(|(dir, name)| dir.stat(name));
            found.is_ok_and(|found| found.identity == file.identity)
        };
        let paths = foldhash::HashSet::from_iter(self.paths_of(file));
        file.ctime < self.began
            && paths.iter().all(has_file)
            && known.iter().all(|path| paths.contains(path) || !has_file(path))
    }
}
