//! Digests that are stored, and so must never change.

use rustix::fs::{AtFlags, CWD, StatxFlags, statx};

use crate::sys::backing::Stat;
use crate::sys::{sha256, sha256_of_file};
use crate::testing::TempRoot;

/// The history has the digest of each birth time, and the log of held changes has stamps. Both come from foldhash, whose
/// output may differ in another version, and on another kind of machine. `Cargo.toml` therefore names the exact version.
#[test]
#[cfg(all(target_pointer_width = "64", target_endian = "little"))]
fn the_digests_of_metadata_are_those_of_the_first_release() {
    let mut raw = statx(CWD, "/", AtFlags::empty(), Stat::FIELDS).unwrap();
    raw.stx_mask |= StatxFlags::BTIME.bits();
    raw.stx_mode = 0o100644;
    raw.stx_size = 5;
    raw.stx_nlink = 1;
    raw.stx_uid = 1000;
    raw.stx_gid = 100;
    for (time, seconds) in [&mut raw.stx_btime, &mut raw.stx_mtime, &mut raw.stx_ctime]
        .into_iter()
        .zip(1_700_000_000..)
    {
        time.tv_sec = seconds;
        time.tv_nsec = 123;
    }
    let stat = Stat::new(&raw, true);
    let without_birth = Stat::new(&raw, false).identity.birth;
    assert_eq!(
        (stat.identity.birth, without_birth, stat.stamp()),
        (2872927229, 2273923550, 14727423033904061994)
    );
}

#[test]
fn sha256_gives_the_standard_digest() {
    assert_eq!(
        sha256(b"abc"),
        "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
    );
}

#[test]
fn a_file_has_the_digest_of_its_content_at_any_size() {
    let root = TempRoot::new();
    for size in [0, 1, 65535, 65536, 65537, 131073] {
        let content = Vec::from_iter((0..size).map(|index| (index % 251) as u8));
        root.write("file", &content);
        let file = std::fs::File::open(root.path().join("file")).unwrap();
        assert_eq!(sha256_of_file(file, size).unwrap(), sha256(&content));
    }
}
