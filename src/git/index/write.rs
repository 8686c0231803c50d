//! Writes an index as one file. See gitformat-index(5).
//!
//! The library would lose version 4 and the resolved conflicts. Left out here are only caches, which git makes again:
//! those of untracked files and of a filesystem monitor, and the tables for reading with several threads.

use gix_index::Entry;
use gix_index::entry::Flags;

use super::Index;

/// The flags that take two more bytes, which version 2 has no room for.
const EXTENDED_FLAGS: Flags = Flags::INTENT_TO_ADD.union(Flags::SKIP_WORKTREE);

impl Index {
    /// The content of a file that may have any time.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.write(|entry| self.for_a_later_index(entry))
    }

    /// The content of a file that gets the time of the one that was read. Git then trusts each entry as far as before.
    pub fn to_bytes_of_same_time(&self) -> Vec<u8> {
        self.write(Entry::clone)
    }

    fn write(&self, as_written: impl Fn(&Entry) -> Entry) -> Vec<u8> {
        let is_extended = self
            .entries
            .iter()
            .any(|(_, entry)| entry.flags.intersects(EXTENDED_FLAGS));
        let version = if self.is_compressed {
            4
        } else {
            2 + u32::from(is_extended)
        };
        let mut file = [
            *b"DIRC",
            version.to_be_bytes(),
            (self.entries.len() as u32).to_be_bytes(),
        ]
        .concat();
        let mut previous = &[][..];
        for (path, entry) in &self.entries {
            let start = file.len();
            write_fields(&mut file, &as_written(entry), path.len());
            if self.is_compressed {
                let shared = previous.iter().zip(path).take_while(|(a, b)| a == b).count();
                file.extend(big_number(previous.len() - shared));
                file.extend(path[shared..].iter().chain(b"\0"));
            } else {
                file.extend(path);
                file.resize(start + (file.len() - start + 1).next_multiple_of(8), 0);
            }
            previous = path;
        }
        for (signature, data) in [(b"TREE", self.cached_trees_data()), (b"REUC", self.resolved_data())] {
            if !data.is_empty() {
                file.extend([signature, &(data.len() as u32).to_be_bytes(), &data[..]].concat());
            }
        }
        if self.is_sparse() {
            file.extend(b"sdir\0\0\0\0");
        }
        // Git accepts zeros here, as `index.skipHash` writes them, but before 2.40 `git fsck` does not.
        let mut hasher = gix_hash::hasher(self.hash);
        hasher.update(&file);
        file.extend(hasher.try_finalize().unwrap_or(self.hash.null()).as_bytes());
        file
    }

    /// A file can change again within the second that its entry records. Git knows to read such a file only because the
    /// index is no younger than the entry. In a later index, a size of zero has to say so.
    pub fn for_a_later_index(&self, entry: &Entry) -> Entry {
        let mut entry = entry.clone();
        if entry.stat.mtime.secs >= self.modified as u32 {
            entry.stat.size = 0;
        }
        entry
    }

    fn resolved_data(&self) -> Vec<u8> {
        let mut data = Vec::new();
        for resolved in &self.resolved {
            data.extend(resolved.path.iter().chain(b"\0"));
            for stage in resolved.stages {
                data.extend(format!("{:o}\0", stage.map_or(0, |(mode, _)| mode)).bytes());
            }
            data.extend(resolved.stages.iter().flatten().flat_map(|(_, id)| id.as_bytes()));
        }
        data
    }
}

/// All of an entry that comes before its name.
fn write_fields(file: &mut Vec<u8>, entry: &Entry, name_length: usize) {
    let stat = entry.stat;
    let times = [stat.ctime.secs, stat.ctime.nsecs, stat.mtime.secs, stat.mtime.nsecs];
    let others = [stat.dev, stat.ino, entry.mode.bits(), stat.uid, stat.gid, stat.size];
    file.extend(times.into_iter().chain(others).flat_map(u32::to_be_bytes));
    file.extend(entry.id.as_bytes());
    let extended = entry.flags & EXTENDED_FLAGS;
    let mut flags = entry.flags & (Flags::STAGE_MASK | Flags::ASSUME_VALID);
    flags.set(Flags::EXTENDED, !extended.is_empty());
    let length = name_length.min(Flags::PATH_LEN.bits() as usize);
    file.extend((flags.bits() as u16 | length as u16).to_be_bytes());
    if !extended.is_empty() {
        file.extend(((extended.bits() >> 16) as u16).to_be_bytes());
    }
}

/// Seven bits to a byte, the highest first. Each byte but the last has its top bit set, and counts one more than it says.
fn big_number(mut number: usize) -> Vec<u8> {
    let mut bytes = vec![number as u8 & 0x7f];
    while number > 0x7f {
        number = (number >> 7) - 1;
        bytes.insert(0, number as u8 | 0x80);
    }
    bytes
}
