//! The door by itself, on a real directory and without a kernel. `tests/mounts` has the same on real mounts.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use rustix::fs::{FileType, OFlags, RenameFlags, XattrFlags};

use super::*;
use crate::contain::tree::{NodeId, Slot};
use crate::sys::backing::NewMode;
use crate::sys::path::Name;
use crate::testing::{Bystander, TempRoot, TestDoor};

/// A root that holds `d/e/f`, and its door.
fn open_door() -> (TempRoot, TestDoor) {
    let root = TempRoot::new();
    root.write("d/e/f", "text");
    let door = TestDoor::new(root.open(), Arc::new(Bystander));
    (root, door)
}

fn errno<T>(result: Result<T>) -> Option<Errno> {
    result.err().map(|error| error.errno())
}

fn mode_of(root: &TempRoot, path: &str) -> u32 {
    root.path().join(path).metadata().unwrap().mode() & 0o7777
}

fn make_setuid(root: &TempRoot, path: &str) {
    fs::set_permissions(root.path().join(path), fs::Permissions::from_mode(0o4700)).unwrap();
}

#[test]
fn no_target_opens_a_file_that_has_left_the_root() {
    let (root, door) = open_door();
    let id = door.look_up("d/e/f").unwrap();
    let pinned = door.open("d/e/f", OFlags::RDONLY).unwrap().pinned();
    assert!(
        door.open_target(Target::Pinned(id, pinned.clone()), OFlags::WRONLY)
            .is_ok()
    );

    fs::rename(root.path().join("d"), root.beside("d")).unwrap();
    for target in [
        Target::Node(id),
        Target::Pinned(id, pinned.clone()),
        Target::InUse(id, pinned),
    ] {
        assert_eq!(errno(door.open_target(target, OFlags::WRONLY)), Some(Errno::STALE));
    }
}

#[test]
fn a_directory_that_the_host_swaps_for_a_link_is_not_followed() {
    let (root, door) = open_door();
    let dir = door.look_up("d/e").unwrap();
    door.look_up("d/e/f").unwrap();
    fs::rename(root.path().join("d"), root.beside("d")).unwrap();
    root.symlink("d", "../d");

    let slot = Slot::new(dir, Name::new(b"new").unwrap());
    let adding = door
        .access
        .authorize(Caller::DAEMON, slot, Add(New::Dir, NewMode::NONE));
    assert_eq!(errno(adding), Some(Errno::STALE));
}

#[test]
fn a_root_that_has_moved_is_lost_for_good() {
    let (root, door) = open_door();
    fs::rename(root.path(), root.beside("moved")).unwrap();
    assert_eq!(errno(door.look_up("d")), Some(Errno::IO));
    fs::rename(root.beside("moved"), root.path()).unwrap();
    assert_eq!(errno(door.look_up("d")), Some(Errno::IO));
}

#[test]
fn a_read_only_door_authorizes_no_change() {
    let (root, writable) = open_door();
    let limits = Limits {
        read_only: true,
        ..TestDoor::limits(&root.open())
    };
    let door = TestDoor::with(limits, root.open(), Arc::new(Bystander), None);
    let id = door.look_up("d/e/f").unwrap();
    let written = writable.open("d/e/f", OFlags::WRONLY).unwrap();
    let unnamed = AddUnnamed(OFlags::RDWR, NewMode::NONE);
    let refusals = [
        errno(door.make_dir("new")),
        errno(door.unlink("d/e/f")),
        errno(door.rename("d", "new")),
        errno(door.chmod("d", 0o700)),
        errno(door.open("d/e/f", OFlags::TRUNC)),
        errno(door.access.authorize(Caller::DAEMON, NodeId::ROOT, unnamed)),
        errno(
            door.access
                .authorize(Caller::DAEMON, Target::Node(id), Open::AsOwner(OFlags::RDONLY)),
        ),
        errno(door.access.authorize(Caller::DAEMON, id, Close(&written))),
    ];
    assert_eq!(refusals, [Some(Errno::ROFS); 8]);
}

#[test]
fn the_replayer_can_change_nothing() {
    let (_root, door) = open_door();
    let replayer = Caller {
        is_replayer: true,
        ..Caller::DAEMON
    };
    let slot = Slot::new(door.look_up("d/e").unwrap(), Name::new(b"f").unwrap());
    assert_eq!(
        errno(door.access.authorize(replayer, (), Remove::File(slot))),
        Some(Errno::ROFS)
    );
}

#[test]
fn only_a_descriptor_that_could_write_is_closed_through_the_door() {
    let (_root, door) = open_door();
    let id = door.look_up("d/e/f").unwrap();
    let close = |flags| {
        let file = door.open("d/e/f", flags).unwrap();
        errno(door.access.authorize(Caller::DAEMON, id, Close(&file)))
    };
    assert_eq!(close(OFlags::RDONLY), Some(Errno::BADF));
    assert_eq!(close(OFlags::WRONLY), None);
}

#[test]
fn a_link_that_leads_out_is_not_made() {
    let (root, door) = open_door();
    root.symlink("up", "..");
    for text in ["../..", "/etc/passwd", "e/../../..", "../up/x"] {
        assert_eq!(errno(door.symlink("d/l", text)), Some(Errno::PERM), "{text}");
        assert!(root.path().join("d/l").symlink_metadata().is_err());
    }
    door.symlink("d/l", "../d/e").unwrap();
}

#[test]
fn a_link_of_the_hosts_that_leads_out_gives_no_text() {
    let (root, door) = open_door();
    root.symlink("d/out", "../../secret");
    root.symlink("d/in", "../d/e");
    assert!(door.read_link("d/out").is_err());
    assert_eq!(door.read_link("d/in").unwrap(), "../d/e");
}

#[test]
fn an_absolute_link_into_the_root_is_served_as_a_relative_one() {
    let (root, door) = open_door();
    root.symlink("d/e/l", root.path().join("d/x").to_str().unwrap());
    assert_eq!(door.read_link("d/e/l").unwrap(), "../x");
}

#[test]
fn a_link_gets_no_second_name_from_which_it_would_lead_out() {
    let (root, door) = open_door();
    root.symlink("d/e/l", "../../x");
    assert_eq!(errno(door.link("d/e/l", "l")), Some(Errno::PERM));
    door.link("d/e/l", "d/e/same").unwrap();
}

#[test]
fn a_lift_is_refused_for_a_link_on_disk_and_for_one_that_was_served() {
    let (root, door) = open_door();
    root.symlink("d/e/l", "../../x");
    assert_eq!(errno(door.rename("d/e", "e")), Some(Errno::PERM));

    door.look_up("d/e/l").unwrap();
    fs::remove_file(root.path().join("d/e/l")).unwrap();
    assert_eq!(errno(door.rename("d/e", "e")), Some(Errno::XDEV));

    let (_root, without_links) = open_door();
    without_links.rename("d/e", "e").unwrap();
}

#[test]
fn an_exchange_checks_what_it_lifts_too() {
    let (root, door) = open_door();
    root.symlink("d/e/l", "../../x");
    root.write("top", "");
    assert_eq!(
        errno(door.rename_with("top", "d/e/l", RenameFlags::EXCHANGE)),
        Some(Errno::PERM)
    );
    assert_eq!(root.read("top").unwrap(), "");
}

#[test]
fn no_device_whiteout_or_setuid_file_is_made() {
    let (root, door) = open_door();
    assert!(door.add("new", New::Node(FileType::CharacterDevice), 0o600).is_err());
    assert!(door.add("new", New::File(OFlags::WRONLY), 0o4755).is_err());
    assert!(door.add("new", New::Node(FileType::RegularFile), 0o2755).is_err());
    assert!(door.rename_with("d/e/f", "new", RenameFlags::WHITEOUT).is_err());
    assert!(!root.path().join("new").exists());

    assert!(door.chmod("d/e/f", 0o4755).is_err());
    assert_eq!(mode_of(&root, "d/e/f") & 0o7000, 0);
}

#[test]
fn a_setuid_file_of_the_hosts_gets_no_further_name_and_no_wider_mode() {
    let (root, door) = open_door();
    make_setuid(&root, "d/e/f");
    assert!(door.link("d/e/f", "new").is_err());
    assert!(door.chmod("d/e/f", 0o4755).is_err());
    assert_eq!(mode_of(&root, "d/e/f"), 0o4700);
}

#[test]
fn a_file_loses_its_setuid_bit_when_it_is_opened_for_writing() {
    let (root, door) = open_door();
    make_setuid(&root, "d/e/f");
    door.open("d/e/f", OFlags::RDONLY).unwrap();
    assert_eq!(mode_of(&root, "d/e/f"), 0o4700);
    door.open("d/e/f", OFlags::RDWR).unwrap();
    assert_eq!(mode_of(&root, "d/e/f"), 0o700);
}

#[test]
fn attributes_that_give_rights_or_steer_overlayfs_are_refused() {
    let (_root, door) = open_door();
    for name in ["security.capability", "trusted.x", "user.overlay.opaque"] {
        let set = door.change("d/e/f", Change::SetXattr(name.as_ref(), b"y", XattrFlags::empty()));
        assert!(matches!(set, Err(Error::Refused(_))), "{name}");
    }
}

#[test]
fn a_fifo_is_never_opened() {
    let (_root, door) = open_door();
    door.add("fifo", New::Node(FileType::Fifo), 0o600).unwrap();
    assert_eq!(errno(door.open("fifo", OFlags::RDONLY)), Some(Errno::NXIO));
}

/// Each path beneath `dir`, with the content of each file.
fn contents(top: &Path, dir: &Path) -> Vec<(String, Option<String>)> {
    let mut found = Vec::new();
    for entry in dir.read_dir().unwrap() {
        let path = entry.unwrap().path();
        found.push((
            path.strip_prefix(top).unwrap().display().to_string(),
            fs::read_to_string(&path).ok(),
        ));
        if path.is_dir() {
            found.extend(contents(top, &path));
        }
    }
    found.sort();
    found
}

#[test]
fn random_requests_do_what_the_system_calls_do_to_a_plain_directory() {
    let (root, door) = open_door();
    let (plain, _) = open_door();
    let mut random = fastrand::Rng::with_seed(1);
    let mut successes = 0;
    for step in 0..1500 {
        let [path, other] = [(); 2].map(|()| {
            let names = (0..random.usize(1..4)).map(|_| ["d", "e", "f"][random.usize(..3)]);
            Vec::from_iter(names).join("/")
        });
        let there = plain.path().join(&path);
        let text = step.to_string();
        let (got, expected) = match random.u8(..6) {
            0 => (door.make_dir(&path), fs::create_dir(there)),
            1 => (door.write(&path, &text), fs::write(there, &text)),
            2 => (door.unlink(&path), fs::remove_file(there)),
            3 => (door.remove_dir(&path), fs::remove_dir(there)),
            4 => (
                door.link(&path, &other),
                fs::hard_link(there, plain.path().join(&other)),
            ),
            _ => (door.rename(&path, &other), fs::rename(there, plain.path().join(&other))),
        };
        assert_eq!(
            got.is_ok(),
            expected.is_ok(),
            "step {step}, {path} {other}: {got:?} {expected:?}"
        );
        assert_eq!(contents(root.path(), root.path()), contents(plain.path(), plain.path()));
        successes += usize::from(got.is_ok());
    }
    assert!(successes > 200);
}
