//! What git's indexes say of the files that they track. Git asks about each hidden file in turn, so each version of an
//! index is read once.

use std::num::NonZeroUsize;
use std::time::UNIX_EPOCH;

use gix_index::{State, decode, hash};
use lru::LruCache;
use parking_lot::Mutex;

use super::index_layout::{MAX_INDEX, without_risks};
use crate::access::Dir;
use crate::backing::{Object, Stat};
use crate::path::Name;
use crate::tree::Identity;

const MAX_KEPT: NonZeroUsize = NonZeroUsize::new(8).unwrap();

/// The times of change and of modification, each in seconds and nanoseconds, and the size. Git keeps 32 bits of each.
type Metadata = [u32; 5];

/// The sorted metadata in the indexes that were used last, by their identity and stamp.
pub struct Indexes(Mutex<LruCache<(Identity, u64), Vec<Metadata>>>);

impl Default for Indexes {
    fn default() -> Self {
        Self(Mutex::new(LruCache::new(MAX_KEPT)))
    }
}

impl Indexes {
    /// Whether the index has an entry with this very metadata, and is young enough for git to trust it.
    pub fn vouch_for(&self, git_dir: &Dir, file: &Stat) -> rustix::io::Result<bool> {
        let index = git_dir.pin(Name::new(b"index")?)?;
        let written = index.stat()?;
        if written.mtime.tv_sec <= file.mtime.tv_sec {
            return Ok(false);
        }
        let (changed, modified) = (file.ctime, file.mtime);
        let wanted = [
            changed.tv_sec,
            changed.tv_nsec,
            modified.tv_sec,
            modified.tv_nsec,
            file.size as i64,
        ];
        // Git asks from many threads at once. They wait here while the first one reads.
        let mut kept = self.0.lock();
        let entries = kept.try_get_or_insert((written.identity, written.stamp()), || read(git_dir, &index))?;
        Ok(entries.binary_search(&wanted.map(|number| number as u32)).is_ok())
    }
}

/// A damaged index has no entries.
fn read(git_dir: &Dir, index: &Object) -> rustix::io::Result<Vec<Metadata>> {
    let Some(state) = parse(index.read_all(MAX_INDEX)?) else {
        return Ok(Vec::new());
    };
    let mut entries = Vec::from_iter(metadata_in(&state));
    // A split index holds only what differs from a shared one.
    if let Some(link) = state.link().filter(|link| !link.shared_index_checksum.is_null()) {
        let name = format!("sharedindex.{}", link.shared_index_checksum);
        let shared = git_dir.pin(Name::new(name.as_bytes())?);
        // This index is kept all the same, or a large one with a missing part would be read for every file.
        let shared = shared
            .and_then(|shared| shared.read_all(MAX_INDEX))
            .ok()
            .and_then(parse);
        let mut inherited = Vec::from_iter(shared.iter().flat_map(metadata_in).map(Some));
        for outdated in link
            .bitmaps
            .iter()
            .flat_map(|bitmaps| [&bitmaps.delete, &bitmaps.replace])
        {
            outdated.for_each_set_bit(|position| inherited.get_mut(position).map(|entry| *entry = None));
        }
        entries.extend(inherited.into_iter().flatten());
    }
    entries.sort_unstable();
    Ok(entries)
}

/// The file does not name its hash function, but its parts add up with only one of them.
fn parse(content: Vec<u8>) -> Option<State> {
    let options = decode::Options {
        thread_limit: Some(1),
        ..Default::default()
    };
    [hash::Kind::Sha1, hash::Kind::Sha256].into_iter().find_map(|hash| {
        let safe = without_risks(&content, hash.len_in_bytes())?;
        Some(State::from_bytes(&safe, UNIX_EPOCH.into(), hash, options).ok()?.0)
    })
}

fn metadata_in(state: &State) -> impl Iterator<Item = Metadata> {
    let stats = state.entries().iter().map(|entry| entry.stat);
    stats.map(|it| [it.ctime.secs, it.ctime.nsecs, it.mtime.secs, it.mtime.nsecs, it.size])
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An index of version 4 and SHA-1. Each name is the one before it and a suffix.
    fn index(suffixes: &[&[u8]], extension: &[u8; 4], data: &[u8]) -> Vec<u8> {
        let mut content = [&b"DIRC\0\0\0\x04"[..], &(suffixes.len() as u32).to_be_bytes()].concat();
        for suffix in suffixes {
            content.extend([&[1; 60][..], &[0, 0, 0], suffix, &[0]].concat());
        }
        [
            &content[..],
            extension,
            &(data.len() as u32).to_be_bytes(),
            data,
            &[0; 20],
        ]
        .concat()
    }

    #[test]
    fn nested_trees_do_not_overflow_the_stack() {
        let state = parse(index(&[b"a", b"b"], b"TREE", &b"d\0-1 1\n".repeat(500_000))).unwrap();
        assert_eq!(state.entries()[1].path(&state), "ab");
    }

    #[test]
    fn names_do_not_expand_beyond_the_limit() {
        let mut suffixes = vec![&b""[..]; 70_000];
        suffixes[0] = &[b'a'; 4000];
        assert!(parse(index(&suffixes, b"TREE", b"")).is_none());
        assert!(parse(index(&suffixes[..70], b"TREE", b"")).is_some());
    }

    #[test]
    fn no_damage_causes_a_panic() {
        let empty_bitmap = [&[0; 7][..], &[1], &[0; 12]].concat();
        let whole = index(
            &[b"a", b"/b"],
            b"link",
            &[&[7; 20][..], &empty_bitmap, &empty_bitmap].concat(),
        );
        assert!(parse(whole.clone()).unwrap().link().is_some());
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let mut damaged = whole.clone();
            for _ in 0..random.usize(1..4) {
                damaged[random.usize(..whole.len())] = random.choice([0, 1, 2, 3, 0x40, 0x80, 0xff]).unwrap();
            }
            for bitmaps in parse(damaged).iter().filter_map(|state| state.link()?.bitmaps.as_ref()) {
                bitmaps.delete.for_each_set_bit(|position| (position < 9).then_some(()));
            }
        }
    }
}
