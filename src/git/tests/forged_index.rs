//! Indexes that git would never write. All have ids of SHA-1.

use super::*;

/// Gives any path this content.
struct Given(Vec<u8>);

impl Files for Given {
    fn look(&self, _: &RelPath, _: u64) -> Result<Entry, String> {
        let content = self.0.clone();
        Ok(Entry::Regular { content, modified: 0 })
    }
}

fn read(content: Vec<u8>) -> Result<Index, String> {
    Index::read(&Given(content), &rel(".git"), gix_hash::Kind::Sha1)
}

fn assert_refused(content: Vec<u8>, word: &str) {
    let error = read(content).err().expect("it was read");
    assert!(error.contains(word), "{error}");
}

fn numbers(values: &[usize]) -> Vec<u8> {
    values.iter().flat_map(|&value| (value as u32).to_be_bytes()).collect()
}

/// An index of version 4. Each name is the one before it and a suffix.
fn index(suffixes: &[&[u8]], extensions: &[(&[u8; 4], &[u8])]) -> Vec<u8> {
    let mut content = [&b"DIRC"[..], &numbers(&[4, suffixes.len()])].concat();
    let mut length = 0;
    for suffix in suffixes {
        length += suffix.len() as u16;
        content.extend([&[1; 60][..], &length.to_be_bytes(), &[0], suffix, &[0]].concat());
    }
    for (signature, data) in extensions {
        content.extend([&signature[..], &numbers(&[data.len()]), data].concat());
    }
    content.extend([0; 20]);
    content
}

/// Where the first entry starts, where its flags end, and how long it is with a name of one byte.
const FIRST: usize = 12;
const NAME_LENGTH: usize = FIRST + 61;
const ENTRY: usize = 65;

#[test]
fn nested_trees_do_not_overflow_the_stack() {
    let read = read(index(&[b"a", b"b"], &[(b"TREE", &b"d\0-1 1\n".repeat(500_000))]));
    assert_eq!(read.unwrap().entries[1].0, b"ab");
}

#[test]
fn names_do_not_expand_beyond_the_limit() {
    let mut suffixes = vec![&b""[..]; 70_000];
    suffixes[0] = &[b'a'; 4000];
    assert_refused(index(&suffixes, &[]), "too large");
    assert!(read(index(&suffixes[..70], &[])).is_ok());
}

#[test]
fn a_name_must_have_its_stated_length() {
    let mut content = index(&[b"dir/.gitx"], &[]);
    content[NAME_LENGTH] -= 1;
    assert_refused(content, "NUL");
}

#[test]
fn the_daemon_refuses_what_git_would_read_differently() {
    let root = TempRoot::repository();
    let of_file = |content: &[u8]| {
        root.write(".git/index", content);
        let repository = repository(&root);
        Index::of_file(repository.git_dir(), &repository.index_file().unwrap())
    };
    let mut content = index(&[b".envx"], &[]);
    assert!(of_file(&content).is_some());
    content[NAME_LENGTH] -= 1;
    assert!(of_file(&content).is_none());
}

#[test]
fn an_extension_may_not_come_twice() {
    assert!(read(index(&[b"a"], &[(b"link", &[0; 20])])).is_ok());
    assert_refused(index(&[b"a"], &[(b"link", &[0; 20]), (b"link", &[0; 20])]), "twice");
}

#[test]
fn only_an_optional_extension_may_be_unknown() {
    assert!(read(index(&[b"a"], &[(b"JUNK", b"")])).is_ok());
    assert_refused(index(&[b"a"], &[(b"junk", b"")]), "not known");
}

#[test]
fn the_number_of_extensions_is_bounded() {
    let signatures = Vec::from_iter((0..100).map(|number| [b'X', 0, 0, number]));
    let extensions = Vec::from_iter(signatures.iter().map(|signature| (signature, &b""[..])));
    assert_refused(index(&[b"a"], &extensions), "too large");
}

#[test]
fn the_end_marker_must_point_at_the_end_of_the_entries() {
    let with_marker = |offset| index(&[b"a"], &[(b"EOIE", &[numbers(&[offset]), vec![0; 20]].concat())]);
    assert!(read(with_marker(FIRST + ENTRY)).is_ok());
    assert_refused(with_marker(FIRST), "EOIE");
}

#[test]
fn a_block_may_not_start_at_a_name_that_borrows_from_the_one_before() {
    let with_table = |table: &[usize]| index(&[b"a", b"b"], &[(b"IEOT", &numbers(table))]);
    assert!(read(with_table(&[1, FIRST, 2])).is_ok());
    assert_refused(with_table(&[1, FIRST, 1, FIRST + ENTRY, 1]), "IEOT");
    assert_refused(with_table(&[1, FIRST + 8, 2]), "IEOT");
}

#[test]
fn no_damage_causes_a_panic() {
    let empty_bitmap = [&[0; 7][..], &[1], &[0; 12]].concat();
    let link = [&[7; 20][..], &empty_bitmap, &empty_bitmap].concat();
    let whole = index(&[b"a", b"/b"], &[(b"link", &link)]);
    // The file stands for its own shared part too.
    assert_eq!(read(whole.clone()).unwrap().entries.len(), 4);
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..10_000 {
        let mut damaged = whole.clone();
        for _ in 0..random.usize(1..4) {
            damaged[random.usize(..whole.len())] = random.choice([0, 1, 2, 3, 0x40, 0x80, 0xff]).unwrap();
        }
        assert!(read(damaged).map_or(0, |index| index.entries.len()) <= 4);
    }
}
