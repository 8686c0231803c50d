use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use rustix::io::Errno;

use crate::changes::store::{RootFile, Store};
use crate::sys::failure::{Exit, Failure};
use crate::sys::storage::Wait;
use crate::testing::TempRoot;

fn new_store(root: &TempRoot) -> Store {
    Store::open_or_make(&root.beside("store"), "cannot make it").unwrap()
}

fn root_file(root: &TempRoot) -> RootFile {
    RootFile {
        store: root.beside("hosts"),
        name: "project.toml".into(),
    }
}

#[test]
fn a_store_that_others_can_write_to_is_refused() {
    let root = TempRoot::new();
    let path = new_store(&root).path().to_owned();
    for (mode, is_usable) in [(0o720, false), (0o702, false), (0o755, true)] {
        fs::set_permissions(&path, Permissions::from_mode(mode)).unwrap();
        assert_eq!(Store::open(&path).is_ok(), is_usable, "{mode:o}");
        assert_eq!(Store::open_or_make(&path, "").is_ok(), is_usable, "{mode:o}");
    }
}

#[test]
fn only_root_can_use_the_store_of_another_user() {
    let is_root = rustix::process::geteuid().is_root();
    let root = TempRoot::new();
    let foreign = if is_root { root.path() } else { Path::new("/") };
    if is_root {
        std::os::unix::fs::chown(foreign, Some(12345), None).unwrap();
    }
    assert_eq!(Store::open(foreign).is_ok(), is_root);
    let refusal = Store::pin(foreign, "overlay directory")
        .unwrap()
        .require_own()
        .unwrap_err();
    assert!(refusal.message.contains("belongs to user"), "{}", refusal.message);
}

#[test]
fn a_link_in_the_place_of_a_store_is_refused() {
    let root = TempRoot::new();
    symlink(new_store(&root).path(), root.beside("link")).unwrap();
    let refusal = Store::open_or_make(&root.beside("link"), "").err().unwrap();
    assert_eq!(refusal.exit, Exit::BadInput);
    assert!(refusal.message.contains("is a symlink"), "{}", refusal.message);
}

#[test]
fn a_store_that_cannot_be_made_says_what_it_was_for() {
    let root = TempRoot::new();
    root.write("file", "");
    let failure = Store::open_or_make(&root.path().join("file/store"), "cannot make it")
        .err()
        .unwrap();
    assert_eq!(failure.exit, Exit::Failed);
    assert!(failure.message.starts_with("cannot make it: "));
}

#[test]
fn a_store_that_is_open_follows_its_directory() {
    let root = TempRoot::new();
    let store = new_store(&root);
    fs::rename(store.path(), root.beside("moved")).unwrap();
    store.replace("part", b"text").unwrap();
    assert_eq!(fs::read(root.beside("moved/part")).unwrap(), b"text");
}

#[test]
fn reading_tells_a_missing_part_from_an_empty_or_a_large_one() {
    let root = TempRoot::new();
    let store = new_store(&root);
    assert_eq!(store.read("part", 4), Ok(None));
    store.replace("part", b"").unwrap();
    assert_eq!(store.read("part", 4), Ok(Some(Vec::new())));
    store.replace("part", b"12345").unwrap();
    assert_eq!(store.read("part", 4), Err(Errno::FBIG));
}

#[test]
fn reading_follows_no_link_and_leaves_no_store() {
    let root = TempRoot::new();
    root.write("secret", "text");
    let store = new_store(&root);
    symlink("../root/secret", store.path().join("part")).unwrap();
    assert_eq!(store.read("part", 100), Err(Errno::NXIO));
    assert_eq!(store.read("../root/secret", 100), Err(Errno::INVAL));
    assert_eq!(store.replace("../root/secret", b""), Err(Errno::INVAL));
}

#[test]
fn the_lock_also_holds_between_clones_of_a_store() {
    let root = TempRoot::new();
    let store = new_store(&root);
    let _lock = store.lock(Wait::Never).unwrap();
    assert_eq!(store.clone().lock(Wait::Never).err(), Some(Errno::BUSY));
}

#[test]
fn a_version_is_a_line_and_an_empty_one_is_none() {
    let root = TempRoot::new();
    let store = new_store(&root);
    assert_eq!(store.version(), None);
    store.replace("version", b"").unwrap();
    assert_eq!(store.version(), None);
    store.write_version("1").unwrap();
    assert_eq!(fs::read(store.path().join("version")).unwrap(), b"1\n");
    assert_eq!(store.version().unwrap(), "1");
}

#[test]
fn a_version_that_cannot_be_read_does_not_pass_for_none() {
    let root = TempRoot::new();
    let store = new_store(&root);
    symlink("elsewhere", store.path().join("version")).unwrap();
    assert!(store.version().is_some());
}

#[test]
fn removing_a_store_spares_what_its_links_lead_to() {
    let root = TempRoot::new();
    root.write("precious", "text");
    let store = new_store(&root);
    store.write_version("1").unwrap();
    fs::create_dir(store.path().join("files")).unwrap();
    symlink(root.path(), store.path().join("files/link")).unwrap();
    store.remove().unwrap();
    assert!(!root.beside("store").exists());
    assert_eq!(root.read("precious").unwrap(), "text");
}

#[test]
fn the_file_of_a_root_comes_and_goes_and_reading_makes_nothing() {
    let root = TempRoot::new();
    let file = root_file(&root);
    assert_eq!(file.read().unwrap(), None);
    assert!(!root.beside("hosts").exists());
    file.replace("it", || Ok(Some(b"text".into()))).unwrap();
    assert_eq!(file.read().unwrap().unwrap(), b"text");
    assert!(file.replace("it", || Err(Failure::failed("no"))).is_err());
    assert_eq!(file.read().unwrap().unwrap(), b"text");
    file.replace("it", || Ok(None)).unwrap();
    assert_eq!(file.read().unwrap(), None);
}

#[test]
fn runs_that_change_the_file_of_a_root_at_once_lose_nothing() {
    let root = TempRoot::new();
    let file = root_file(&root);
    let add_a_byte = || {
        let before = file.read()?.unwrap_or_default();
        std::thread::sleep(std::time::Duration::from_millis(2));
        Ok(Some([before, vec![b'x']].concat()))
    };
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| file.replace("it", add_a_byte).unwrap());
        }
    });
    assert_eq!(file.read().unwrap().unwrap(), b"xxxx");
}
