//! The list of what a run has made under skipped names, with how it has left each. `undo` removes nothing else there.

use foldhash::HashMap;
use rustix::fs::OFlags;

use super::log::ObjectKey;
use super::store::History;
use crate::changes::store::name;
use crate::contain::door::{Dir, Object, Writer};
use crate::sys::backing::{Stat, nanoseconds};

/// Each record is an inode number, the digest of a birth time and a [`Stamp`], in little-endian order.
const MADE: &str = "made";
const RECORD_SIZE: usize = 20;

/// Changes with each write to a regular file. It leaves out the ctime, which a rename or a new link changes too.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Stamp(u64);

#[derive(Default)]
pub(super) struct MadeList {
    /// What cannot be written here counts as the host's.
    file: Option<Object>,
    /// Each with the number of its record.
    records: HashMap<ObjectKey, (u64, Stamp)>,
}

impl Stamp {
    pub fn of(stat: &Stat) -> Self {
        // With a coarse clock, only the size tells of an append in the same tick.
        match stat.is_regular() {
            true => Self((nanoseconds(stat.mtime) as u64).wrapping_add(stat.size)),
            false => Self(0),
        }
    }
}

impl MadeList {
    /// `dir` is the run's.
    pub fn create(dir: &Dir) -> Self {
        Self {
            file: Writer::in_dir(dir).create(name(MADE), OFlags::WRONLY, 0o600).ok(),
            records: HashMap::default(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    pub fn contains(&self, key: &ObjectKey) -> bool {
        self.records.contains_key(key)
    }

    pub fn bytes(&self) -> u64 {
        (self.records.len() * RECORD_SIZE) as u64
    }

    /// Whether the run has made this, and nobody else has written to it since.
    pub fn is_as_left(&self, stat: &Stat) -> bool {
        matches!(self.records.get(&ObjectKey::of(stat)), Some((_, left)) if *left == Stamp::of(stat))
    }

    pub fn add(&mut self, stat: &Stat) {
        // This is a further name of a file that is listed, and it must not cover up the host's write to that.
        if stat.nlink == 1 || !self.contains(&ObjectKey::of(stat)) {
            self.update(stat);
        }
    }

    pub fn update(&mut self, stat: &Stat) {
        let key = ObjectKey::of(stat);
        let stamp = Stamp::of(stat);
        let number = self
            .records
            .get(&key)
            .map_or(self.records.len() as u64, |(number, _)| *number);
        if self.records.insert(key, (number, stamp)) != Some((number, stamp))
            && let Some(file) = &self.file
        {
            let record = [&key.0.to_le_bytes()[..], &key.1.to_le_bytes(), &stamp.0.to_le_bytes()].concat();
            let _ = rustix::io::pwrite(file, &record, number * RECORD_SIZE as u64);
        }
    }
}

impl History {
    /// What the run `number` has made under skipped names. `None` if it has kept no such list, as version 0.1.0 did not.
    pub fn made_under_skipped(&self, number: u64) -> Option<HashMap<ObjectKey, Option<Stamp>>> {
        let bytes = self.file(number, MADE).ok()?.read_all(u64::MAX).unwrap_or_default();
        let parse = |record: &[u8]| {
            let (inode, rest) = record.split_first_chunk()?;
            let (birth, stamp) = rest.split_first_chunk()?;
            let key = ObjectKey(u64::from_le_bytes(*inode), u32::from_le_bytes(*birth));
            Some((key, Some(Stamp(u64::from_le_bytes(stamp.try_into().ok()?)))))
        };
        Some(bytes.chunks_exact(RECORD_SIZE).filter_map(parse).collect())
    }
}
