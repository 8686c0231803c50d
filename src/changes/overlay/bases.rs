//! The text that files had when an overlay took them from the root, which `apply --merge` needs.
//!
//! The file is a sequence of records. Each is a line `INODE SIZE MTIME CTIME`, as in the ledger, and then SIZE bytes.
//! A text that is missing costs nothing but the merge.

use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;
use rustix::io::Result;

use super::ledger::{Ledger, Recorder};
use crate::changes::overlay::layers::VersionLog;
use crate::changes::undo::record::SkipList;
use crate::contain::door::{Dir, Object};
use crate::sys::backing::{Kind, Stat, Version};
use crate::sys::path::RelPath;

pub const MAX_BASES: u64 = 64 << 20;
pub const MAX_BASE: u64 = 1 << 20;
/// As far as git looks to tell text from other data.
const SNIFFED: usize = 8000;

/// From each record's first line to its text.
#[derive(Default)]
pub struct BaseTexts(HashMap<Vec<u8>, Vec<u8>>);

impl BaseTexts {
    /// Stops at a record that a crash cut short.
    pub fn parse(mut content: &[u8]) -> Self {
        let next = || {
            let line = content.split_off(..=memchr::memchr(b'\n', content)?)?;
            let size: usize = str::from_utf8(line).ok()?.split(' ').nth(1)?.parse().ok()?;
            Some((line.into(), content.split_off(..size)?.into()))
        };
        Self(std::iter::from_fn(next).collect())
    }

    pub fn of(&self, version: &Version) -> Option<&[u8]> {
        self.0.get(&first_line(version)).map(Vec::as_slice)
    }

    /// The file, with only the versions that `ledger` still has.
    pub fn into_bytes(mut self, ledger: &Ledger) -> Vec<u8> {
        let wanted = ledger.0.values().filter_map(|base| base.version);
        let records = wanted.filter_map(|version| self.0.remove_entry(&first_line(&version)));
        records.flat_map(|(line, text)| [line, text].concat()).collect()
    }
}

fn first_line(
    Version {
        ino,
        size,
        mtime,
        ctime,
        ..
    }: &Version,
) -> Vec<u8> {
    format!("{ino} {size} {mtime} {ctime}\n").into()
}

/// All that a mount records of what it takes from the root.
pub struct MountRecorder {
    ledger: Recorder,
    /// `None` on a full disk.
    bases: Option<Mutex<BasesFile>>,
    /// What builds make is not merged.
    builds: Option<SkipList>,
}

struct BasesFile {
    file: Object,
    end: u64,
    known: HashSet<Vec<u8>>,
}

impl MountRecorder {
    /// `bases` is open for writing, and has its length with it.
    pub fn new(ledger: Recorder, bases: Option<(Object, u64)>) -> Self {
        let known = HashSet::default();
        Self {
            ledger,
            bases: bases.map(|(file, end)| Mutex::new(BasesFile { file, end, known })),
            builds: SkipList::new(&SkipList::with_defaults(&[])).ok(),
        }
    }
}

impl VersionLog for MountRecorder {
    fn took(&self, path: &RelPath, stat: &Stat) -> Result<()> {
        self.ledger.took(path, stat)
    }

    fn rewrites(&self, root: &Dir, path: &RelPath) {
        let is_gits = path.names().any(|name| name.bytes() == b".git") && !path.bytes().ends_with(b"/config");
        let is_built = self.builds.as_ref().is_some_and(|builds| builds.has(path, Kind::File));
        if let Some(bases) = self.bases.as_ref().filter(|_| !is_gits && !is_built)
            && let Ok((file, stat)) = root.inspect(path)
        {
            bases.lock().keep(&file, &stat);
        }
    }
}

impl BasesFile {
    fn keep(&mut self, file: &Object, stat: &Stat) -> Option<()> {
        let (version, line) = (Version::of(stat), first_line(&Version::of(stat)));
        let end = self.end + line.len() as u64 + stat.size;
        if !stat.is_regular() || end > MAX_BASES || !self.known.insert(line.clone()) {
            return None;
        }
        let text = file.read_all(MAX_BASE).ok()?;
        // The host may have written to it meanwhile.
        if text[..text.len().min(SNIFFED)].contains(&0) || !version.is(&file.stat().ok()?) {
            return None;
        }
        let record = [line, text].concat();
        if rustix::io::pwrite(&self.file, &record, self.end) == Ok(record.len()) {
            self.end = end;
        }
        rustix::fs::ftruncate(&self.file, self.end).ok()
    }
}
