//! The entries of an index.

use std::time::UNIX_EPOCH;

use gix_index::entry::Flags;
use gix_index::extension::Link;
use gix_index::{State, decode, hash};

pub use super::index_layout::MAX_INDEX;
use super::index_layout::without_risks;
use crate::contain::door::{Dir, Object};
use crate::sys::path::Name;

/// An entry, with its path from the top of the work tree.
pub type NamedEntry = (Vec<u8>, gix_index::Entry);

/// The entries of `index`, which is in `git_dir`. `None` if it is damaged or too large.
pub fn read(git_dir: &Dir, index: &Object) -> Option<Vec<NamedEntry>> {
    let state = parse(index.read_all(MAX_INDEX).ok()?)?;
    // A split index holds only what differs from a shared one.
    let Some(link) = state.link().filter(|link| !link.shared_index_checksum.is_null()) else {
        return Some(named_entries(&state));
    };
    let name = format!("sharedindex.{}", link.shared_index_checksum);
    let shared = git_dir.pin(Name::new(name.as_bytes()).ok()?).ok()?;
    let shared = parse(shared.read_all(MAX_INDEX).ok()?)?;
    join_split(named_entries(&shared), named_entries(&state), link)
}

/// The mode and the flags of `entry`, less what git changes when it only refreshes an index.
pub fn meaning_of(entry: &gix_index::Entry) -> (u32, u32) {
    let meaningful = Flags::STAGE_MASK | Flags::ASSUME_VALID | Flags::INTENT_TO_ADD | Flags::SKIP_WORKTREE;
    (entry.mode.bits(), (entry.flags & meaningful).bits())
}

pub fn named_entries(state: &State) -> Vec<NamedEntry> {
    let entries = state.entries().iter();
    entries
        .map(|entry| (entry.path(state).to_vec(), entry.clone()))
        .collect()
}

/// Puts a split index together. The library does that only for files that it opens itself, through any link.
///
/// The first entries of `split` are nameless, and replace the marked ones of `shared` in order. The rest are additions.
pub fn join_split(mut shared: Vec<NamedEntry>, split: Vec<NamedEntry>, link: &Link) -> Option<Vec<NamedEntry>> {
    let mut split = split.into_iter();
    if let Some(bitmaps) = &link.bitmaps {
        bitmaps.replace.for_each_set_bit(|position| {
            shared.get_mut(position)?.1 = split.next()?.1;
            Some(())
        })?;
        bitmaps.delete.for_each_set_bit(|position| {
            shared.get_mut(position)?.1.flags.insert(Flags::REMOVE);
            Some(())
        })?;
    }
    shared.retain(|(_, entry)| !entry.flags.contains(Flags::REMOVE));
    shared.extend(split);
    Some(shared)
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
