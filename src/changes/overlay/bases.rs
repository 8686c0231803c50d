//! The text that files had when an overlay took them from the root, which `apply --merge` needs.
//!
//! The file is a sequence of records. Each is a line `INODE SIZE MTIME CTIME`, as in the ledger, and then SIZE bytes.
//! A text that is missing costs nothing but the merge.

use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;
use rustix::io::Result;

use super::ledger::{Ledger, Recorder};
use crate::changes::store::Log;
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

fn first_line(version: &Version) -> Vec<u8> {
    format!("{} {} {} {}\n", version.ino, version.size, version.mtime, version.ctime).into()
}

/// All that a mount records of what it takes from the root.
pub struct MountRecorder {
    pub ledger: Recorder,
    /// `None` on a full disk.
    bases: Option<Mutex<BasesFile>>,
    /// What builds make is not merged.
    builds: Option<SkipList>,
}

struct BasesFile {
    log: Log,
    /// The first lines of the records that this mount has added or tried to.
    known: HashSet<Vec<u8>>,
}

impl MountRecorder {
    pub fn new(ledger: Recorder, bases: Option<Log>) -> Self {
        let known = HashSet::default();
        Self {
            ledger,
            bases: bases.map(|log| Mutex::new(BasesFile { log, known })),
            builds: SkipList::new(&SkipList::with_defaults(&[])).ok(),
        }
    }

    /// The overlay is about to get its own version of `path`. If the real `root` has one too, its text is kept.
    pub fn keep_base(&self, root: &Dir, path: &RelPath) {
        let is_gits = path.names().any(|name| name.bytes() == b".git") && !path.bytes().ends_with(b"/config");
        let is_built = self.builds.as_ref().is_some_and(|builds| builds.has(path, Kind::File));
        if is_gits || is_built {
            return;
        }
        if let Some(bases) = &self.bases
            && let Ok((file, stat)) = root.inspect(path)
        {
            // A text that is missing costs only the merge.
            let _ = bases.lock().keep(&file, &stat);
        }
    }
}

impl BasesFile {
    /// Adds the content of `file`, if that is text and there is room for it.
    fn keep(&mut self, file: &Object, stat: &Stat) -> Result<()> {
        let version = Version::of(stat);
        let line = first_line(&version);
        let has_room = self.log.end() + line.len() as u64 + stat.size <= MAX_BASES;
        if !stat.is_regular() || !has_room || !self.known.insert(line.clone()) {
            return Ok(());
        }
        let text = file.read_all(MAX_BASE)?;
        let is_binary = text[..text.len().min(SNIFFED)].contains(&0);
        // The host may have written to it meanwhile.
        if is_binary || !version.is(&file.stat()?) {
            return Ok(());
        }
        self.log.append(&[line, text].concat())
    }
}
