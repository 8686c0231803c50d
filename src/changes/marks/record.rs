//! Where the index that the host sees differs from the one that callers see, as the repository's record keeps it.
//! The names of the fields are part of that format.

use gix_hash::ObjectId;
use gix_index::Entry;
use gix_index::entry::stat::Time;
use gix_index::entry::{Flags, Stat};
use serde::{Deserialize, Serialize};

use crate::git::FileVersion;
use crate::git::index::new_entry;
use crate::sys::path::RelPath;

/// For one worktree.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct MarkRecord {
    /// Callers have no index at all. The host has one only for the sake of the marks.
    pub is_made_up: bool,
    /// Sorted by path.
    pub marks: Vec<Mark>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    pub path: RelPath,
    /// What the host's index got. Once its git has put something else there, callers see that.
    pub hosts: Vec<KeptEntry>,
    pub callers: Vec<KeptEntry>,
    /// Whether the host had a file there.
    pub had_file: bool,
}

/// An entry of an index.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(into = "Fields", try_from = "Fields")]
pub struct KeptEntry(pub Entry);

#[derive(Serialize, Deserialize)]
struct Fields {
    mode: u32,
    id: String,
    flags: u32,
    /// In the order in which an index has them.
    stat: [u32; 9],
}

impl MarkRecord {
    /// The entries that the host's index got with the bit.
    pub fn with_bit(&self) -> impl Iterator<Item = (&RelPath, FileVersion)> {
        self.marks.iter().filter_map(|mark| {
            let entry = mark
                .hosts
                .iter()
                .find(|kept| kept.0.flags.contains(Flags::SKIP_WORKTREE))?;
            Some((&mark.path, FileVersion::of_entry(&entry.0)))
        })
    }
}

impl From<KeptEntry> for Fields {
    fn from(KeptEntry(entry): KeptEntry) -> Self {
        let Stat {
            ctime,
            mtime,
            dev,
            ino,
            uid,
            gid,
            size,
        } = entry.stat;
        Self {
            mode: entry.mode.bits(),
            id: entry.id.to_string(),
            flags: entry.flags.bits(),
            stat: [
                ctime.secs,
                ctime.nsecs,
                mtime.secs,
                mtime.nsecs,
                dev,
                ino,
                uid,
                gid,
                size,
            ],
        }
    }
}

impl TryFrom<Fields> for KeptEntry {
    type Error = &'static str;

    fn try_from(fields: Fields) -> Result<Self, Self::Error> {
        let id = ObjectId::from_hex(fields.id.as_bytes()).or(Err("not the id of an object"))?;
        let [.., dev, ino, uid, gid, size] = fields.stat;
        let [ctime, mtime] = [0, 2].map(|at| Time {
            secs: fields.stat[at],
            nsecs: fields.stat[at + 1],
        });
        let mut entry = new_entry(fields.mode, id);
        entry.flags = Flags::from_bits_retain(fields.flags);
        entry.stat = Stat {
            ctime,
            mtime,
            dev,
            ino,
            uid,
            gid,
            size,
        };
        Ok(Self(entry))
    }
}
