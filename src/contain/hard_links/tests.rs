use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::{FlockOperation, OFlags, flock};

use super::*;
use crate::contain::door::Target;
use crate::testing::{Bystander, TempRoot, TestDoor};

/// A door for which every name `guarded` is guarded.
fn door_of(root: &TempRoot) -> TestDoor {
    let is_guarded = Box::new(|path: &RelPath, _: &Stat| path.bytes().ends_with(b"guarded"));
    let links = MountLinks {
        links: HardLinks::new(root.open(), None, is_guarded).unwrap(),
        move_readers: Box::new(|_, _| true),
        forget_names: Box::new(|_| ()),
    };
    let limits = TestDoor::limits(&root.open());
    TestDoor::with(limits, root.open(), Arc::new(Bystander), Some(Box::new(links)))
}

/// Makes one file with all these `names`.
fn link_all(root: &TempRoot, names: &[&str]) {
    root.write(names[0], "old");
    for name in &names[1..] {
        let path = root.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::hard_link(root.path().join(names[0]), path).unwrap();
    }
}

/// A root whose file `f` has a name outside too, which is returned.
fn linked_outside() -> (TempRoot, PathBuf) {
    let root = TempRoot::new();
    link_all(&root, &["f", "../outside"]);
    let outside = root.beside("outside");
    (root, outside)
}

fn inode(path: &Path) -> u64 {
    path.metadata().unwrap().ino()
}

#[test]
fn a_write_does_not_reach_a_name_outside() {
    let (root, _) = linked_outside();
    door_of(&root).write("f", "new").unwrap();
    assert_eq!(root.read("f").unwrap(), "new");
    assert_eq!(root.read("../outside").unwrap(), "old");
}

#[test]
fn a_new_mode_does_not_reach_a_name_outside() {
    let (root, outside) = linked_outside();
    let before = outside.metadata().unwrap().mode();
    door_of(&root).chmod("f", 0o711).unwrap();
    assert_eq!(outside.metadata().unwrap().mode(), before);
    assert_eq!(root.path().join("f").metadata().unwrap().mode() & 0o777, 0o711);
    assert_eq!(root.read("f").unwrap(), "old");
}

#[test]
fn a_change_that_changes_nothing_makes_no_copy() {
    let (root, outside) = linked_outside();
    door_of(&root)
        .chmod("f", outside.metadata().unwrap().mode() & 0o777)
        .unwrap();
    assert_eq!(inode(&root.path().join("f")), inode(&outside));
}

#[test]
fn names_that_are_all_inside_stay_one_file() {
    let root = TempRoot::new();
    link_all(&root, &["f", "never/looked/up"]);
    let before = inode(&root.path().join("f"));
    door_of(&root).write("f", "new").unwrap();
    assert_eq!(root.read("never/looked/up").unwrap(), "new");
    assert_eq!(inode(&root.path().join("f")), before);
}

#[test]
fn the_copy_takes_every_free_name_and_no_guarded_one() {
    let root = TempRoot::new();
    link_all(&root, &["f", "d/free", "d/guarded"]);
    door_of(&root).write("f", "new").unwrap();
    assert_eq!(root.read("d/free").unwrap(), "new");
    assert_eq!(root.read("d/guarded").unwrap(), "old");
}

#[test]
fn a_name_that_the_host_has_moved_out_counts_as_outside() {
    let root = TempRoot::new();
    link_all(&root, &["f", "d/g"]);
    let door = door_of(&root);
    door.write("f", "first").unwrap();
    fs::rename(root.path().join("d"), root.beside("d")).unwrap();
    door.write("f", "second").unwrap();
    assert_eq!(root.read("../d/g").unwrap(), "first");
}

#[test]
fn a_file_that_the_host_is_writing_is_refused() {
    let (root, outside) = linked_outside();
    let _writer = fs::File::options().append(true).open(&outside).unwrap();
    assert!(matches!(door_of(&root).write("f", "new"), Err(Error::Refused(_))));
    assert_eq!(inode(&root.path().join("f")), inode(&outside));
}

#[test]
fn a_file_that_the_host_has_locked_is_refused() {
    let (root, outside) = linked_outside();
    let reader = fs::File::open(&outside).unwrap();
    flock(&reader, FlockOperation::LockShared).unwrap();
    assert!(matches!(door_of(&root).write("f", "new"), Err(Error::Refused(_))));
    assert_eq!(root.read("f").unwrap(), "old");
}

#[test]
fn removing_the_name_inside_does_not_open_the_way_to_the_one_outside() {
    let (root, outside) = linked_outside();
    let before = outside.metadata().unwrap().mode();
    let door = door_of(&root);
    let id = door.look_up("f").unwrap();
    let reader = door.open("f", OFlags::RDONLY).unwrap();
    door.unlink("f").unwrap();
    assert!(
        door.change_target(Target::InUse(id, reader.pinned()), TestDoor::new_mode(0o777))
            .is_err()
    );
    assert_eq!(outside.metadata().unwrap().mode(), before);
}
