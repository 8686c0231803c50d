use std::fs::File;
use std::os::unix::fs::{MetadataExt, symlink};

use super::*;
use crate::testing::TempRoot;

/// A child that another test is just starting shares this process's locks until its `exec`.
const SOON: Wait = Wait::UpTo(Duration::from_secs(10));

fn opened(root: &TempRoot) -> OwnedFd {
    File::open(root.path()).unwrap().into()
}

fn replace_file(root: &TempRoot, content: &str) -> Result<OwnedFd> {
    let [stage, name] = [STAGE, "file"].map(|name| Name::new(name.as_bytes()).unwrap());
    replace(opened(root), stage, name, content.as_bytes())
}

#[derive(Debug, Deserialize)]
struct Document {
    version: u32,
    text: String,
}

#[test]
fn an_exclusive_lock_keeps_all_others_out_until_it_is_dropped() {
    let root = TempRoot::new();
    let lock = FileLock::exclusive(opened(&root), Wait::Never).unwrap();
    assert_eq!(FileLock::exclusive(opened(&root), Wait::Never).err(), Some(Errno::BUSY));
    assert_eq!(FileLock::shared(opened(&root), Wait::Never).err(), Some(Errno::BUSY));
    drop(lock);
    assert!(FileLock::exclusive(opened(&root), SOON).is_ok());
}

#[test]
fn shared_locks_keep_out_only_an_exclusive_one() {
    let root = TempRoot::new();
    let _first = FileLock::shared(opened(&root), Wait::Never).unwrap();
    assert!(FileLock::shared(opened(&root), Wait::Never).is_ok());
    assert_eq!(FileLock::exclusive(opened(&root), Wait::Never).err(), Some(Errno::BUSY));
}

#[test]
fn a_bounded_wait_lasts_its_time_and_then_gives_up() {
    let root = TempRoot::new();
    let _lock = FileLock::exclusive(opened(&root), Wait::Never).unwrap();
    let patience = Duration::from_millis(30);
    let start = Instant::now();
    assert_eq!(
        FileLock::exclusive(opened(&root), Wait::UpTo(patience)).err(),
        Some(Errno::BUSY)
    );
    assert!(start.elapsed() >= patience);
}

#[test]
fn a_waiter_gets_the_lock_once_its_holder_lets_go() {
    let root = TempRoot::new();
    for wait in [Wait::Forever, SOON] {
        let lock = FileLock::exclusive(opened(&root), Wait::Forever).unwrap();
        std::thread::scope(|scope| {
            let waiter = scope.spawn(|| FileLock::exclusive(opened(&root), wait).is_ok());
            std::thread::sleep(Duration::from_millis(10));
            assert!(!waiter.is_finished());
            drop(lock);
            assert!(waiter.join().unwrap());
        });
    }
}

#[test]
fn a_clone_keeps_the_lock_until_that_is_released() {
    let root = TempRoot::new();
    let clone = FileLock::exclusive(opened(&root), Wait::Never)
        .unwrap()
        .try_clone()
        .unwrap();
    assert!(FileLock::exclusive(opened(&root), Wait::Never).is_err());
    clone.release();
    assert!(FileLock::exclusive(opened(&root), Wait::Never).is_ok());
}

#[test]
fn a_private_directory_and_its_new_parents_admit_nobody_else() {
    let root = TempRoot::new();
    make_private_dir(&root.path().join("a/b")).unwrap();
    for dir in ["a", "a/b"] {
        assert_eq!(root.path().join(dir).metadata().unwrap().mode() & 0o777, 0o700);
    }
}

#[test]
fn a_reader_of_a_replaced_file_keeps_the_old_content() {
    let root = TempRoot::new();
    root.write("file", "old");
    let reader = File::open(root.path().join("file")).unwrap();
    replace_file(&root, "new").unwrap();
    assert_eq!(io::read_to_string(reader).unwrap(), "old");
    assert_eq!(root.read("file").unwrap(), "new");
    assert_eq!(root.path().join("file").metadata().unwrap().mode() & 0o777, 0o600);
    assert_eq!(root.path().read_dir().unwrap().count(), 1);
}

#[test]
fn replacing_writes_through_no_link() {
    let root = TempRoot::new();
    root.write("victim", "precious");
    symlink("victim", root.path().join("file")).unwrap();
    std::fs::hard_link(root.path().join("victim"), root.path().join(STAGE)).unwrap();
    replace_file(&root, "new").unwrap();
    assert_eq!(root.read("victim").unwrap(), "precious");
    assert_eq!(root.read("file").unwrap(), "new");
}

#[test]
fn a_replacement_that_fails_leaves_nothing_behind() {
    let root = TempRoot::new();
    root.write("file/inner", "");
    assert_eq!(replace_file(&root, "new").err(), Some(Errno::ISDIR));
    assert_eq!(root.path().read_dir().unwrap().count(), 1);
}

#[test]
fn every_format_up_to_the_newest_is_read() {
    for version in [1, 2] {
        let text = format!(r#"{{"version":{version},"text":"x"}}"#);
        let document: Document = parse_versioned(text.as_bytes(), 2).unwrap();
        assert_eq!((document.version, &*document.text), (version, "x"));
    }
}

#[test]
fn an_unknown_format_is_not_taken_for_damage() {
    for (text, number) in [
        (r#"{"version":3}"#, 3),
        (r#"{"format":9,"version":1}"#, 9),
        (r#"{"version":0}"#, 0),
    ] {
        let parsed = parse_versioned::<Document>(text.as_bytes(), 2);
        assert!(
            matches!(parsed, Err(FormatError::Unknown(found)) if found == number),
            "{text}"
        );
    }
}

#[test]
fn a_document_without_a_format_or_an_end_is_damaged() {
    for text in [
        "",
        r#"{"text":"x"}"#,
        r#"{"version":"1","text":"x"}"#,
        r#"{"version":1,"te"#,
    ] {
        let parsed = parse_versioned::<Document>(text.as_bytes(), 2);
        assert!(matches!(parsed, Err(FormatError::Damaged(_))), "{text}");
    }
}
