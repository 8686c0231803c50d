use std::os::unix::fs::FileExt;
use std::time::Duration;

use rustix::fs::{FileType, OFlags, RenameFlags};
use rustix::io::Errno;

use super::answers::Shown;
use super::*;
use crate::contain::door::Remove;
use crate::contain::tree::NodeId;
use crate::fs::cache::Lookup;
use crate::fs::ops::Changes;
use crate::fs::testing::*;
use crate::sys::backing::Kind;

fn announcing(files: &[&str]) -> TestMirror {
    TestMirror::running(files, |settings| settings.raises_events = true)
}

/// The calls for all edits so far. Edits are announced in order, so a further one shows when they are through.
fn announced(fs: &TestMirror) -> Vec<String> {
    fs.host.symlink("end", "nowhere");
    fs.replayer.wait_for("mknod end");
    let mut calls = fs.replayer.calls();
    calls.pop();
    calls
}

/// A mirror whose replayer is in the middle of a call that is to remove `a`.
fn removing_a(files: &[&str]) -> TestMirror {
    let fs = TestMirror::with(files, |settings| settings.raises_events = true);
    let old_name = (top("a").to_place(), Shown::MadeUp(Kind::File));
    *fs.events.answers.lock() = Some(Answers::new(Some(old_name), None));
    fs
}

#[test]
fn each_kind_of_edit_gets_its_system_call() {
    let fs = announcing(&["written", "removed", "old"]);
    fs.host_opens("written").write_all_at(b"x", 0).unwrap();
    fs.host_removes("removed");
    fs.host_renames("old", "new");
    fs.host.symlink("made", "nowhere");
    assert_eq!(
        announced(&fs),
        ["touch written", "remove removed", "rename old new", "mknod made"]
    );
    assert_eq!(fs.list("", 100), ["end", "made", "new", "written"]);
}

#[test]
fn a_directory_that_moves_is_removed_and_made() {
    let fs = announcing(&["old/a"]);
    fs.host_renames("old", "new");
    assert_eq!(announced(&fs), ["remove old", "mkdir new"]);
}

#[test]
fn a_file_that_is_being_read_is_announced_without_setting_its_time() {
    let fs = announcing(&["a"]);
    fs.file("a", OFlags::RDONLY);
    fs.host_opens("a").write_all_at(b"more", 1).unwrap();
    assert_eq!(announced(&fs), ["allocate a"]);
}

#[test]
fn a_watcher_of_the_file_itself_hears_that_it_is_gone() {
    let fs = announcing(&["a"]);
    fs.node("a");
    fs.host_removes("a");
    assert_eq!(announced(&fs), ["remove private/old", "remove a"]);
}

#[test]
fn a_hidden_name_raises_no_event() {
    let fs = announcing(&["a"]);
    fs.host_renames("a", "secret");
    fs.host.write("secret", "changed");
    assert_eq!(announced(&fs), ["remove a"]);
}

#[test]
fn what_a_caller_has_done_is_not_announced_again() {
    let fs = announcing(&["removed"]);
    fs.make(CALLER, top("dir"), FileType::Directory, MODE).unwrap();
    fs.node("removed");
    fs.remove(CALLER, Remove::File(top("removed"))).unwrap();
    assert_eq!(announced(&fs), [""; 0]);
}

#[test]
fn the_hosts_write_just_after_a_callers_is_no_echo() {
    let fs = TestMirror::with(&["a"], |settings| settings.raises_events = true);
    let is_echo = || fs.events.own.explains_file(&fs.entry_of("a").attrs.stat);
    let file = fs.file("a", OFlags::WRONLY);
    fs.write(CALLER, file, 0, b"caller", PLAIN_WRITE).unwrap();
    fs.close(file);
    assert!(is_echo());
    fs.host.write("a", "host");
    assert!(!is_echo());
}

#[test]
fn only_the_replayer_finds_what_is_made_up() {
    let fs = removing_a(&[]);
    let private_dir = String::from_utf8_lossy(fs.events.private_dir.as_name().bytes()).into_owned();
    for name in ["a", &private_dir] {
        let found = fs.lookup(REPLAYER, top(name));
        assert!(matches!(found, Ok(Lookup::Found(entry)) if entry.ttl == Duration::ZERO));
        assert!(matches!(fs.lookup(CALLER, top(name)), Ok(Lookup::Missing(_))));
    }
}

#[test]
fn the_replayer_removes_only_a_file_that_was_made_up_for_it() {
    let fs = removing_a(&["a", "b"]);
    assert_eq!(errno(fs.remove(REPLAYER, Remove::File(top("a")))), Some(Errno::EXIST));
    fs.lookup(REPLAYER, top("a")).unwrap();
    assert_eq!(errno(fs.remove(REPLAYER, Remove::File(top("b")))), Some(Errno::EXIST));
    assert_eq!(errno(fs.remove(REPLAYER, Remove::File(top("a")))), None);

    // Now the kernel has a caller's entry for the name.
    fs.node("a");
    assert_eq!(errno(fs.remove(REPLAYER, Remove::File(top("a")))), Some(Errno::EXIST));
    assert_eq!(fs.list("", 100), ["a", "b"]);
}

#[test]
fn outside_a_call_the_replayer_changes_nothing() {
    let fs = TestMirror::with(&["a"], |settings| settings.raises_events = true);
    let truncation = Changes {
        size: Some(0),
        ..Changes::default()
    };
    assert!(fs.make(REPLAYER, top("dir"), FileType::Directory, MODE).is_err());
    assert!(fs.make_symlink(REPLAYER, top("link"), b"a").is_err());
    assert!(fs.rename(REPLAYER, top("a"), top("b"), RenameFlags::empty()).is_err());
    fs.set_attrs(REPLAYER, fs.node("a"), truncation).unwrap();
    assert_eq!(fs.list("", 100), ["a"]);
    assert_eq!(fs.host.read("a").unwrap(), "a");
}

#[test]
fn a_pid_that_has_failed_the_proof_is_an_ordinary_callers() {
    let fs = TestMirror::with(&[], |settings| settings.raises_events = true);
    assert!(fs.events.is_replayer(REPLAYER.pid) && !fs.events.is_replayer(CALLER.pid));
    fs.events.is_recognized.set(false).unwrap();
    assert!(!fs.events.is_replayer(REPLAYER.pid) && !fs.features().events);
}

#[test]
fn a_deleted_directory_still_has_attributes_and_a_moved_one_does_not() {
    let fs = TestMirror::with(&["deleted/a", "moved/a"], |settings| settings.raises_events = true);
    let [deleted, moved]: [NodeId; 2] = ["deleted", "moved"].map(|name| fs.node(name));
    fs.host_removes("deleted");
    fs.host_renames("moved", "elsewhere");
    assert_eq!(fs.get_attrs(CALLER, deleted).unwrap().stat.nlink, 0);
    assert_eq!(errno(fs.get_attrs(CALLER, moved)), Some(Errno::STALE));
}
