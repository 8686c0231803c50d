use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use super::*;
use crate::changes::store::RootIdentity;
use crate::sys::backing::Version;
use crate::testing::{TempRoot, rel};

fn for_mount(root: &TempRoot) -> Outcome<OverlayDir> {
    OverlayDir::for_mount(&root.beside("overlay"), &root.open(), Terms::default())
}

fn read(root: &TempRoot) -> Outcome<OverlayDir> {
    OverlayDir::open(&root.beside("overlay"), Use::Read)
}

fn assert_refused<T>(outcome: Outcome<T>, cause: &str) {
    let message = outcome.err().expect("it must be refused").message;
    assert!(message.contains(cause), "{message}");
}

#[test]
fn a_new_overlay_records_its_root() {
    let root = TempRoot::new();
    let _mounted = for_mount(&root).unwrap();
    let manifest: serde_json::Value =
        serde_json::from_slice(&fs::read(root.beside("overlay/overlay.json")).unwrap()).unwrap();
    assert_eq!(manifest["format"], 1);
    if let Some(born) = root.open().stat().btime {
        let expected =
            serde_json::json!({"number": root.open().stat().identity.ino, "born": [born.tv_sec, born.tv_nsec]});
        assert_eq!(manifest["root_inode"], expected);
    }
    assert_eq!(read(&root).unwrap().root(None).unwrap().path(), root.path());
}

#[test]
fn a_directory_with_other_files_does_not_become_an_overlay() {
    let root = TempRoot::new();
    fs::create_dir_all(root.beside("overlay/upper")).unwrap();
    assert_refused(for_mount(&root), "holds unrelated files, such as upper");
    assert_refused(read(&root), "is not an overlay directory");
}

#[test]
fn an_overlay_inside_its_root_is_refused_before_it_is_made() {
    let root = TempRoot::new();
    let inside = root.path().join("overlay");
    assert_refused(
        OverlayDir::for_mount(&inside, &root.open(), Terms::default()),
        "is inside the root",
    );
    assert!(!inside.exists());
}

#[test]
fn an_overlay_that_others_can_write_to_is_refused() {
    let root = TempRoot::new();
    for_mount(&root).unwrap();
    fs::set_permissions(root.beside("overlay"), Permissions::from_mode(0o770)).unwrap();
    assert_refused(read(&root), "other users can write to the overlay directory");
}

#[test]
fn a_newer_or_damaged_manifest_is_refused() {
    let root = TempRoot::new();
    for_mount(&root).unwrap();
    for (text, cause) in [(r#"{"format":2}"#, "has format 2"), ("{}", "missing field `format`")] {
        fs::write(root.beside("overlay/overlay.json"), text).unwrap();
        assert_refused(read(&root), cause);
        assert_refused(for_mount(&root), cause);
    }
}

#[test]
fn an_overlay_serves_no_other_root() {
    let root = TempRoot::new();
    for_mount(&root).unwrap();
    let other = TempRoot::new();
    let mounted = OverlayDir::for_mount(&root.beside("overlay"), &other.open(), Terms::default());
    assert_refused(mounted, "was made for another root");
    assert_refused(
        read(&root).unwrap().root(Some(other.path())),
        "was made for another root",
    );
}

#[test]
fn an_overlay_tells_its_moved_root_from_the_directory_that_took_its_place() {
    let root = TempRoot::new();
    for_mount(&root).unwrap();
    let has_birth = RootIdentity::by_birth(&root.open()).birth.is_some();
    let has_stable_birth = RootIdentity::of(&root.open()).birth.is_some();
    fs::rename(root.path(), root.beside("moved")).unwrap();
    fs::create_dir(root.path()).unwrap();
    let overlay = read(&root).unwrap();
    assert_eq!(overlay.root(None).is_err(), has_stable_birth);
    assert_eq!(overlay.root(Some(&root.beside("moved"))).is_ok(), has_birth);
}

#[test]
fn a_recorder_keeps_the_overlay_locked_and_its_records_are_read_back() {
    let root = TempRoot::new();
    let stat = *root.open().stat();
    let recorder = for_mount(&root).unwrap().record(&Ledger::default()).unwrap();
    recorder.took(&rel("dir"), &stat).unwrap();
    let overlay = read(&root).unwrap();
    assert_eq!(overlay.top.lock(Wait::Never).err(), Some(Errno::BUSY));
    assert_eq!(
        overlay.ledger().unwrap().base(&rel("dir")).version,
        Some(Version::of(&stat))
    );
}

#[test]
fn base_texts_stay_only_while_the_ledger_has_their_version() {
    let root = TempRoot::new();
    let overlay = for_mount(&root).unwrap();
    fs::write(root.beside("overlay/bases"), "1 3 5 6\nold2 4 5 6\nused3 9 5 6\ntorn").unwrap();
    let ledger = Ledger::parse(b"took 33188 2 1 4 5 6 used\0took 33188 3 1 9 5 6 torn\0");
    overlay.keep_bases(&ledger).unwrap();
    assert_eq!(
        fs::read_to_string(root.beside("overlay/bases")).unwrap(),
        "2 4 5 6\nused"
    );
}

#[test]
fn removing_an_overlay_spares_what_the_user_has_put_there() {
    let root = TempRoot::new();
    let overlay = for_mount(&root).unwrap();
    fs::write(root.beside("overlay/notes"), "mine").unwrap();
    assert!(!overlay.remove().unwrap());
    assert_eq!(root.beside("overlay").read_dir().unwrap().count(), 1);
}
