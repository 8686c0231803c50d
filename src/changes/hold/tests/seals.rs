//! Held files that are damaged, or still being written.

use std::io::Write;

use rustix::fs::OFlags;

use super::*;
use crate::changes::trees;
use crate::sys::backing::write_at;

#[test]
fn a_held_file_that_changes_behind_the_daemons_back_is_damaged_and_not_shown() {
    let root = root_with(&[(SETTINGS, "host")]);
    let mount = Mount::of(&root);
    mount.door.write(SETTINGS, "held").unwrap();
    fs::write(mount.stand_in(SETTINGS), "junk").unwrap();
    assert_eq!(mount.read(SETTINGS).unwrap(), "host");
    assert!(mount.change_at(SETTINGS).is_damaged);
}

#[test]
fn a_write_whose_close_was_never_reported_is_no_damage() {
    let root = TempRoot::new();
    let mount = Mount::of(&root);
    mount.door.write(".mcp.json", "first").unwrap();
    write_at(mount.door.open(".mcp.json", OFlags::WRONLY).unwrap(), b"second", 0).unwrap();
    assert_eq!(mount.read(".mcp.json").unwrap(), "second");
    assert!(!mount.change_at(".mcp.json").is_damaged);
}

#[test]
fn the_last_mount_seals_what_has_no_seal() {
    let root = root_with(&[(SETTINGS, "host")]);
    let mount = Mount::of(&root);
    write_at(mount.door.open(SETTINGS, OFlags::WRONLY).unwrap(), b"held", 0).unwrap();
    mount.holding.leave().unwrap();
    fs::write(mount.stand_in(SETTINGS), "junk").unwrap();
    assert!(mount.change_at(SETTINGS).is_damaged);
}

/// Copies `original` to `copy` as a rename across filesystems does, and returns a descriptor that still writes to it.
fn rename_by_copying(root: &TempRoot, mount: &Mount) -> fs::File {
    let writer = fs::File::options().append(true).open(root.path().join("original"));
    let top = root.open().dir().clone();
    let (original, stat) = top.inspect(&rel("original")).unwrap();
    let path = rel("copy");
    let copy = trees::copy_file(&original, &stat, &top, path.names().next().unwrap()).unwrap();
    mount.holding.router.follow(&original, copy, &path);
    writer.unwrap()
}

#[test]
fn a_write_to_the_original_after_a_copying_rename_reaches_the_copy() {
    let root = root_with(&[("original", "early")]);
    let mount = Mount::of(&root);
    rename_by_copying(&root, &mount).write_all(b" late").unwrap();
    mount.holding.leave().unwrap();
    assert_eq!(root.read("copy").unwrap(), "early late");
}

#[test]
fn if_both_the_original_and_the_copy_are_written_neither_version_is_lost() {
    let root = root_with(&[("original", "early")]);
    let mount = Mount::of(&root);
    rename_by_copying(&root, &mount).write_all(b" late").unwrap();
    root.write("copy", "under the new name");
    mount.holding.leave().unwrap();
    assert_eq!(root.read("copy").unwrap(), "under the new name");
    assert_eq!(
        fs::read_to_string(mount.stand_in("copy.earlier-1")).unwrap(),
        "early late"
    );
}
