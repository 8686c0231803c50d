use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::changes::store::{RootIdentity, RootStores, StoreKind};
use crate::contain::door::Root;
use crate::sys::failure::Outcome;
use crate::sys::sha256;
use crate::testing::{TempRoot, rel};

/// The stores of the directory at `path`, with a state directory beside `root`.
fn look_up(root: &TempRoot, path: &Path, must_exist: bool) -> Outcome<Option<RootStores>> {
    RootStores::look_up(root.beside("state"), &Root::open(path, false)?, must_exist)
}

fn record(root: &TempRoot) -> RootStores {
    look_up(root, root.path(), true).unwrap().unwrap()
}

fn record_file(root: &TempRoot) -> PathBuf {
    let mut files = root.beside("state/roots").read_dir().unwrap();
    files.next().unwrap().unwrap().path()
}

/// Makes a store of held changes where version 0.1.0 would have.
fn make_store_by_path(root: &TempRoot) -> PathBuf {
    let digest = sha256(root.path().as_os_str().as_encoded_bytes());
    let place = root.beside(&format!("state/held/root-{}", &digest[..24]));
    fs::create_dir_all(&place).unwrap();
    place
}

/// Birth times come from a clock that ticks.
fn let_time_pass() {
    std::thread::sleep(Duration::from_millis(25));
}

#[test]
fn looking_records_nothing() {
    let root = TempRoot::new();
    assert!(look_up(&root, root.path(), false).unwrap().is_none());
    assert_eq!(root.beside("state/roots").read_dir().unwrap().count(), 0);
}

#[test]
fn a_root_finds_the_same_stores_again() {
    let root = TempRoot::new();
    let first = record(&root);
    let again = look_up(&root, root.path(), false).unwrap().unwrap();
    assert_eq!((first.held(), first.undo()), (again.held(), again.undo()));
    assert!(again.is_in_place());
}

#[test]
fn a_moved_root_finds_its_stores_and_remembers_its_old_path() {
    let root = TempRoot::new();
    let before = record(&root);
    // Without a birth time or a handle, a move is not to be followed.
    let identity = RootIdentity::of(&root.open());
    let can_follow = identity.is_surely(&identity);
    fs::rename(root.path(), root.beside("moved")).unwrap();
    assert!(!before.is_in_place());
    let after = look_up(&root, &root.beside("moved"), true).unwrap().unwrap();
    assert_eq!(after.held() == before.held(), can_follow);
    assert_eq!(after.came_from(root.path()), can_follow);
    assert_eq!(after.root(), root.beside("moved"));
}

#[test]
fn another_directory_at_the_same_path_starts_afresh() {
    let root = TempRoot::new();
    let before = record(&root);
    fs::rename(root.path(), root.beside("moved")).unwrap();
    fs::create_dir(root.path()).unwrap();
    assert!(look_up(&root, root.path(), false).unwrap().is_none());
    assert_ne!(record(&root).held(), before.held());
}

#[test]
fn a_record_of_an_earlier_directory_with_the_same_inode_number_does_not_count() {
    let root = TempRoot::new();
    record(&root);
    let mut json: serde_json::Value = serde_json::from_slice(&fs::read(record_file(&root)).unwrap()).unwrap();
    json["identity"]["birth"] = 1.into();
    json["identity"]["handle"] = "another".into();
    fs::write(record_file(&root), json.to_string()).unwrap();
    let identity = RootIdentity::of(&root.open());
    let found = look_up(&root, root.path(), false).unwrap();
    assert_eq!(found.is_none(), identity.is_surely(&identity));
}

#[test]
fn a_link_to_a_moved_root_does_not_put_it_back_in_place() {
    let root = TempRoot::new();
    root.write("outer/project/file", "");
    let stores = look_up(&root, &root.path().join("outer/project"), true)
        .unwrap()
        .unwrap();
    fs::rename(root.path().join("outer"), root.path().join("moved")).unwrap();
    root.symlink("outer", "moved");
    assert!(!stores.is_in_place());
}

#[test]
fn a_record_that_is_damaged_or_too_new_is_refused_untouched() {
    let root = TempRoot::new();
    record(&root);
    for (text, cause) in [("{", "it is damaged"), (r#"{"version":2}"#, "it has format 2")] {
        fs::write(record_file(&root), text).unwrap();
        let message = look_up(&root, root.path(), true).err().unwrap().message;
        assert!(message.contains(cause), "{message}");
        assert_eq!(fs::read_to_string(record_file(&root)).unwrap(), text);
    }
}

#[test]
fn a_store_that_is_named_by_path_is_adopted() {
    let root = TempRoot::new();
    let old = make_store_by_path(&root);
    fs::write(old.join("log"), "text").unwrap();
    let stores = look_up(&root, root.path(), false).unwrap().unwrap();
    assert_eq!(fs::read(stores.held().join("log")).unwrap(), b"text");
    assert!(!old.exists());
}

#[test]
fn a_store_that_is_older_than_the_root_is_not_adopted() {
    let root = TempRoot::new();
    let old = make_store_by_path(&root);
    let_time_pass();
    fs::remove_dir(root.path()).unwrap();
    fs::create_dir(root.path()).unwrap();
    record(&root);
    assert_eq!(old.exists(), RootIdentity::by_birth(&root.open()).birth.is_some());
}

#[test]
fn a_root_lists_only_its_own_stores() {
    let root = TempRoot::new();
    root.write("inner/file", "");
    let own = record(&root);
    let other = look_up(&root, &root.path().join("inner"), true).unwrap().unwrap();
    for place in [own.undo(), own.scratch(&rel("target")), other.undo()] {
        fs::create_dir_all(place).unwrap();
    }
    let found = Vec::from_iter(own.found().into_iter().map(|found| (found.kind.dir(), found.place)));
    assert_eq!(found, [("undo", own.undo()), ("scratch", own.scratch(&rel("target")))]);
    assert!(!own.has(&other.undo()));
}

#[test]
fn a_store_is_taken_over_only_by_a_root_that_has_none() {
    let root = TempRoot::new();
    root.write("inner/file", "");
    let own = record(&root);
    let other = look_up(&root, &root.path().join("inner"), true).unwrap().unwrap();
    fs::create_dir_all(own.undo()).unwrap();
    fs::create_dir_all(other.undo()).unwrap();
    fs::create_dir_all(other.held()).unwrap();
    for found in other.found() {
        assert_eq!(own.take(&found).unwrap(), found.kind == StoreKind::Held);
    }
    assert!(own.held().exists() && other.undo().exists() && !other.held().exists());
}

#[test]
fn any_name_of_a_root_gives_its_stores_a_plain_one() {
    let root = TempRoot::new();
    root.write("a-1 \n.é/file", "");
    let path = root.path().join("a-1 \n.é");
    let held = look_up(&root, &path, true).unwrap().unwrap().held();
    let inode = RootIdentity::at(&path).unwrap().inode;
    assert!(
        held.file_name()
            .unwrap()
            .to_str()
            .unwrap()
            .starts_with(&format!("a1-{inode}-"))
    );
    assert_eq!(look_up(&root, &path, false).unwrap().unwrap().held(), held);
}
