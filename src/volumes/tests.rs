use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use super::name::VolumeName;
use super::roots::AllowedRoots;
use super::store::{Volume, VolumeList};
use crate::sys::failure::{Exit, Outcome};
use crate::sys::storage::make_private_dir;
use crate::testing::TempRoot;

const FORMAT_1: &str = include_str!("../../tests/mounts/released/volumes.json");

fn name(text: &str) -> VolumeName {
    text.to_owned().try_into().unwrap()
}

fn list_from(root: &TempRoot, text: &str) -> Outcome<VolumeList> {
    make_private_dir(&root.beside("state")).unwrap();
    fs::write(root.beside("state/volumes.json"), text).unwrap();
    VolumeList::open(&root.beside("state"))
}

fn stored(root: &TempRoot) -> String {
    fs::read_to_string(root.beside("state/volumes.json")).unwrap()
}

/// Why a volume cannot have the root `path`, if the plugin allows `allowed` in `root`.
fn refusal(root: &TempRoot, path: &str) -> Option<String> {
    let roots = AllowedRoots::open(&[root.path().join("allowed")]).unwrap();
    roots.pin(&root.path().join(path)).err().map(|failure| failure.message)
}

#[test]
fn format_1_is_read_and_written_unchanged() {
    let root = TempRoot::new();
    let mut list = list_from(&root, FORMAT_1).unwrap();
    let volume = list.volumes()[&name("every-option")].clone();
    list.set(&name("every-option"), None).unwrap();
    assert!(!stored(&root).contains("every-option"));
    list.set(&name("every-option"), Some(volume)).unwrap();
    assert_eq!(stored(&root), FORMAT_1);
}

#[test]
fn a_list_that_is_newer_or_damaged_is_refused_untouched() {
    let climbing = FORMAT_1.replace("every-option", "../x");
    for (text, cause) in [
        (r#"{"version":2}"#, "it has format 2"),
        ("", "repair it"),
        (&climbing, "the volume name"),
    ] {
        let root = TempRoot::new();
        let message = list_from(&root, text).err().unwrap().message;
        assert!(message.contains(cause), "{message}");
        assert_eq!(stored(&root), text);
    }
}

#[test]
fn a_change_that_cannot_be_written_does_not_count() {
    let root = TempRoot::new();
    let mut list = VolumeList::open(&root.beside("state")).unwrap();
    fs::create_dir(root.beside("state/volumes.json")).unwrap();
    let volume = Volume {
        options: Default::default(),
        users: Default::default(),
    };
    assert!(list.set(&name("new"), Some(volume)).is_err());
    assert!(list.volumes().is_empty());
}

#[test]
fn two_plugins_cannot_share_a_state_directory() {
    let root = TempRoot::new();
    let _first = VolumeList::open(&root.beside("state")).unwrap();
    assert_eq!(VolumeList::open(&root.beside("state")).err().unwrap().exit, Exit::Busy);
}

#[test]
fn a_state_directory_that_others_can_write_to_is_refused() {
    let root = TempRoot::new();
    fs::set_permissions(root.path(), Permissions::from_mode(0o775)).unwrap();
    assert!(
        VolumeList::open(root.path())
            .err()
            .unwrap()
            .message
            .contains("can write to it")
    );
}

#[test]
fn a_name_is_one_plain_component() {
    let is_valid = |text: &str| VolumeName::try_from(text.to_owned()).is_ok();
    assert!(is_valid("a") && is_valid("0_a.b-C") && is_valid(&"a".repeat(255)));
    for text in ["", ".", "..", "-a", "a/b", "a b", "a\n", "é", &"a".repeat(256)] {
        assert!(!is_valid(text), "{text}");
    }
}

#[test]
fn a_root_must_be_at_or_beneath_an_allowed_one() {
    let root = TempRoot::new();
    root.write("allowed/project/file", "");
    root.write("allowed-too/file", "");
    assert_eq!(refusal(&root, "allowed"), None);
    assert_eq!(refusal(&root, "allowed/project"), None);
    for path in ["", "allowed-too", "allowed/../allowed-too"] {
        assert!(refusal(&root, path).unwrap().contains("is not at or beneath"), "{path}");
    }
}

#[test]
fn no_link_leads_to_a_root() {
    let root = TempRoot::new();
    root.write("allowed/project/inner/file", "");
    root.symlink("allowed/link", "project");
    for path in ["allowed/link", "allowed/link/inner"] {
        assert!(refusal(&root, path).unwrap().contains("through a symlink"), "{path}");
    }
}

#[test]
fn an_allowed_root_that_was_replaced_gives_no_volume() {
    let root = TempRoot::new();
    let roots = AllowedRoots::open(&[root.path().into()]).unwrap();
    fs::rename(root.path(), root.beside("moved")).unwrap();
    fs::create_dir(root.path()).unwrap();
    assert!(
        roots
            .pin(root.path())
            .err()
            .unwrap()
            .message
            .contains("moved or replaced")
    );
}
