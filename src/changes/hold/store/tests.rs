use std::fs;
use std::io::Write;

use rustix::fs::OFlags;

use super::*;
use crate::contain::door::Writer;
use crate::testing::{TempRoot, rel};

const REMOVED: HeldEntry = HeldEntry {
    file: None,
    host: HostVersion::Directory,
    secret: false,
};

fn open(root: &TempRoot) -> HeldFiles {
    HeldFiles::open_or_make(&root.beside("held"), root.path()).unwrap()
}

fn put(store: &HeldFiles, path: &str, entry: Option<HeldEntry>) {
    store.write().unwrap().put(&rel(path), entry).unwrap();
}

fn new_file(store: &HeldFiles) -> HeldEntry {
    let id = FileId::random().unwrap();
    let file = Writer::in_dir(&store.files)
        .create(id.name(), OFlags::WRONLY, 0o600)
        .unwrap();
    file.write_all(b"text").unwrap();
    HeldEntry {
        file: Some(id),
        host: HostVersion::Absent,
        secret: false,
    }
}

fn log_text(root: &TempRoot) -> String {
    fs::read_to_string(root.beside("held/log")).unwrap()
}

fn add_to_log(root: &TempRoot, text: &str) {
    let mut log = fs::File::options().append(true).open(root.beside("held/log")).unwrap();
    log.write_all(text.as_bytes()).unwrap();
}

fn refusal(root: &TempRoot) -> String {
    HeldFiles::open_or_make(&root.beside("held"), root.path())
        .err()
        .unwrap()
        .message
}

#[test]
fn the_log_is_written_in_format_2() {
    let root = TempRoot::new();
    let store = HeldFiles::open_or_make(&root.beside("held"), Path::new("/project")).unwrap();
    put(&store, ".idea", Some(REMOVED));
    let expected = r#"{"format":2,"root":"/project"}
[{"set":[".idea",{"file":null,"host":"directory","secret":false}]}]
"#;
    assert_eq!(log_text(&root), expected);
}

#[test]
fn one_mount_sees_what_another_holds_and_drops() {
    let root = TempRoot::new();
    let [one, other] = [open(&root), open(&root)];
    put(&one, "a", Some(REMOVED));
    assert_eq!(other.entry(&rel("a")), Ok(Some(REMOVED)));
    put(&other, "a", None);
    assert_eq!(one.entry(&rel("a")), Ok(None));
}

#[test]
fn a_torn_last_line_does_not_count_and_is_cut_off() {
    let root = TempRoot::new();
    put(&open(&root), "a", Some(REMOVED));
    add_to_log(&root, &format!(r#"[{{"clear":"a"}}]{}"#, " ".repeat(200)));
    put(&open(&root), "b", Some(REMOVED));
    assert_eq!(open(&root).changed_paths().unwrap(), [rel("a"), rel("b")]);
    assert!(log_text(&root).ends_with('\n'));
}

#[test]
fn a_damaged_line_stops_a_mount_and_is_named() {
    let root = TempRoot::new();
    let store = open(&root);
    add_to_log(&root, "[{\"clear\":\"../outside\"}]\n");
    assert_eq!(store.entry(&rel("a")), Err(Errno::IO));
    assert!(refusal(&root).contains("line 2 of its log cannot be read"));
}

#[test]
fn a_newer_log_is_refused_untouched() {
    let root = TempRoot::new();
    open(&root);
    fs::write(root.beside("held/log"), "{\"format\":3}\n").unwrap();
    assert!(refusal(&root).contains("it has format 3"));
    assert_eq!(log_text(&root), "{\"format\":3}\n");
}

#[test]
fn a_log_of_format_1_gets_a_new_header_with_its_first_change() {
    let root = TempRoot::new();
    put(&open(&root), "a", Some(REMOVED));
    fs::write(
        root.beside("held/log"),
        log_text(&root).replace("\"format\":2", "\"format\":1"),
    )
    .unwrap();
    let store = open(&root);
    assert!(log_text(&root).starts_with("{\"format\":1,"));
    put(&store, "b", Some(REMOVED));
    assert!(log_text(&root).starts_with("{\"format\":2,"));
    assert_eq!(store.changed_paths().unwrap(), [rel("a"), rel("b")]);
}

#[test]
fn a_long_log_is_written_anew_and_other_mounts_follow() {
    let root = TempRoot::new();
    let [one, other] = [open(&root), open(&root)];
    for _ in 0..1100 {
        put(&one, "a", Some(REMOVED));
    }
    assert!(log_text(&root).lines().count() < 200);
    put(&other, "b", Some(REMOVED));
    assert_eq!(one.changed_paths().unwrap(), [rel("a"), rel("b")]);
}

#[test]
fn a_store_that_has_lost_its_log_or_a_file_is_not_started_afresh() {
    let root = TempRoot::new();
    let store = open(&root);
    let entry = new_file(&store);
    put(&store, "a", Some(entry.clone()));
    new_file(&store);
    Writer::in_dir(&store.files).unlink(entry.file.unwrap().name()).unwrap();
    assert!(refusal(&root).contains("the file for a is missing"));
    fs::remove_file(root.beside("held/log")).unwrap();
    assert!(refusal(&root).contains("its log is missing"));
}

#[test]
fn a_file_goes_with_its_entry_unless_it_moves_to_another() {
    let root = TempRoot::new();
    let store = open(&root);
    let entry = new_file(&store);
    put(&store, "a", Some(entry.clone()));
    let rename = vec![LogStep::put(&rel("a"), None), LogStep::put(&rel("b"), Some(entry))];
    store.write().unwrap().commit(rename).unwrap();
    assert_eq!(store.files.names().unwrap().len(), 1);
    put(&store, "b", None);
    assert!(store.files.names().unwrap().is_empty());
}

#[test]
fn sweeping_removes_only_the_files_without_an_entry() {
    let root = TempRoot::new();
    let store = open(&root);
    let entry = new_file(&store);
    put(&store, "a", Some(entry.clone()));
    new_file(&store);
    store.write().unwrap().sweep().unwrap();
    assert_eq!(store.files.names().unwrap().len(), 1);
    assert!(store.content_of(&entry).is_ok());
}

#[test]
fn a_thread_that_asks_for_the_lock_again_keeps_it_to_the_end() {
    let root = TempRoot::new();
    let store = open(&root);
    let outer = store.write().unwrap();
    assert!(outer.is_outermost() && !store.write().unwrap().is_outermost());
    assert_eq!(store.top.lock(Wait::Never).err(), Some(Errno::BUSY));
}

#[test]
fn a_store_that_a_mount_uses_is_not_taken_for_unused() {
    let root = TempRoot::new();
    let _in_use = open(&root).mark_in_use().unwrap();
    assert!(open(&root).lock_if_unused().unwrap().is_none());
}

#[test]
fn a_file_that_differs_from_its_seal_is_damaged_until_it_is_unsealed() {
    let root = TempRoot::new();
    let store = open(&root);
    let id = FileId::random().unwrap();
    let path = root.beside(&format!("held/files/{id}"));
    std::os::unix::fs::symlink("one", &path).unwrap();
    let entry = HeldEntry {
        file: Some(id.clone()),
        ..REMOVED
    };
    put(&store, "a", Some(entry.clone()));
    assert_eq!(store.seal(&id), Ok(true));
    fs::remove_file(&path).unwrap();
    std::os::unix::fs::symlink("two", &path).unwrap();
    assert_eq!(store.content_of(&entry), Err(Errno::IO));
    store.unseal(&id).unwrap();
    assert!(store.content_of(&entry).is_ok());
}
