use std::time::Duration;

use rustix::fs::{OFlags, RenameFlags};
use rustix::io::Errno;

use super::*;
use crate::contain::door::Remove;
use crate::contain::tree::NodeId;
use crate::fs::EscapingLinks;
use crate::fs::cache::LONG_TTL;
use crate::fs::testing::*;
use crate::sys::backing::{Kind, Owner};
use crate::testing::rel;

#[test]
fn a_created_file_is_written_straight_to_the_root() {
    let fs = TestMirror::of(&[]);
    let (entry, opened) = fs.create(CALLER, top("new"), MODE, OFlags::WRONLY, &|_| None).unwrap();
    let file = FileRef {
        node: entry.attrs.id,
        handle: opened.handle,
    };
    assert_eq!(fs.write(CALLER, file, 0, b"text", PLAIN_WRITE).unwrap(), 4);
    assert_eq!(fs.host.read("new").unwrap(), "text");
    fs.close(file);
    assert_eq!(fs.usage().open_files, 0);
}

#[test]
fn a_create_that_meets_the_hosts_file_makes_the_kernel_look_again() {
    let fs = TestMirror::of(&["a"]);
    let create = |flags| errno(fs.create(CALLER, top("a"), MODE, OFlags::WRONLY | flags, &|_| None));
    assert_eq!(create(OFlags::TRUNC), Some(Errno::STALE));
    assert_eq!(create(OFlags::EXCL), Some(Errno::EXIST));
    assert_eq!(fs.host.read("a").unwrap(), "a");
}

#[test]
fn an_append_lands_after_what_the_host_has_added() {
    let fs = TestMirror::of(&["a"]);
    let file = fs.file("a", OFlags::WRONLY | OFlags::APPEND);
    fs.host.write("a", "a, host");
    let append = WriteMode {
        append: true,
        ..PLAIN_WRITE
    };
    fs.write(CALLER, file, 1, b", caller", append).unwrap();
    assert_eq!(fs.host.read("a").unwrap(), "a, host, caller");
}

#[test]
fn the_rules_are_asked_about_each_change_through_a_descriptor() {
    let fs = TestMirror::of(&["frozen"]);
    let file = fs.file("frozen", OFlags::RDWR);
    let truncation = Changes {
        size: Some(0),
        handle: Some(file.handle),
        ..Changes::default()
    };
    assert_eq!(errno(fs.write(CALLER, file, 0, b"x", PLAIN_WRITE)), Some(Errno::PERM));
    assert_eq!(errno(fs.set_attrs(CALLER, file.node, truncation)), Some(Errno::PERM));
    assert_eq!(errno(fs.copy_range(CALLER, (file, 0), (file, 6), 1)), Some(Errno::PERM));
    assert_eq!(fs.host.read("frozen").unwrap(), "frozen");
}

#[test]
fn a_removed_file_stays_usable_until_the_kernel_forgets_it() {
    let fs = TestMirror::of(&["a"]);
    let node = fs.node("a");
    fs.remove(CALLER, Remove::File(top("a"))).unwrap();
    assert_eq!(fs.host.read("a"), None);
    assert_eq!(fs.get_attrs(CALLER, node).unwrap().stat.nlink, 0);
    fs.forget([(node, 1)].into_iter());
    assert!(fs.files.orphans.get(node).is_none());
}

#[test]
fn the_retry_of_an_open_gets_the_file_that_it_has_looked_up() {
    let fs = TestMirror::of(&["a", "second", "third"]);
    let open = |node| fs.open(CALLER, node, OFlags::RDONLY, &|_| None);
    let first = fs.node("a");
    fs.host_renames("second", "a");
    assert_eq!(errno(open(first)), Some(Errno::STALE));

    let second = fs.entry_of("a");
    assert_eq!(second.ttl, Duration::ZERO);
    fs.host_renames("third", "a");
    let node = second.attrs.id;
    let handle = open(node).unwrap().handle;
    assert_eq!(fs.content(FileRef { node, handle }), b"second");
}

#[test]
fn a_reader_cannot_empty_a_running_program() {
    let fs = TestMirror::of(&["program"]);
    fs.file("program", OFlags::from_bits_retain(0x20));
    assert_eq!(errno(fs.try_open("program", OFlags::TRUNC)), Some(Errno::TXTBSY));
    assert_eq!(fs.host.read("program").unwrap(), "program");
}

#[test]
fn a_small_file_goes_to_the_kernel_with_its_first_open() {
    let fs = TestMirror::of(&["a"]);
    let opened = fs.try_open("a", OFlags::RDONLY).unwrap();
    assert!(matches!(opened.io, Io::Cached { keep: true }));
    assert_eq!(fs.kernel.take(), [Notice::Store(fs.node("a"), 0, b"a".into())]);
}

#[test]
fn the_first_open_of_a_file_decides_how_the_others_are_served() {
    let fs = TestMirror::of(&["a"]);
    let writer = fs.file("a", OFlags::WRONLY);
    let reader = fs.try_open("a", OFlags::RDONLY).unwrap();
    assert!(matches!(reader.io, Io::Direct));
    fs.close(writer);
    fs.release(CALLER, reader.handle);
    assert!(matches!(
        fs.try_open("a", OFlags::RDONLY).unwrap().io,
        Io::Cached { .. }
    ));
}

#[test]
fn an_open_beyond_the_budget_is_refused_until_another_is_closed() {
    let fs = TestMirror::with(&["a"], |settings| settings.max_open_files = 1);
    let file = fs.file("a", OFlags::RDONLY);
    assert!(fs.try_open("a", OFlags::RDONLY).is_err());
    fs.close(file);
    assert!(fs.try_open("a", OFlags::RDONLY).is_ok());
}

#[test]
fn a_listing_has_each_name_once_whatever_the_size_of_its_replies() {
    let names = Vec::from_iter((0..40).map(|number| format!("file-{number:02}")));
    let fs = TestMirror::of(&Vec::from_iter(names.iter().map(String::as_str)));
    for room in [1, 3, 41, 1000] {
        assert_eq!(fs.list("", room), names, "{room} at a time");
    }
}

#[test]
fn a_listing_that_must_be_fresh_is_dropped_before_its_end_only_in_an_overlay() {
    let fs = TestMirror::of(&["fresh/a"]);
    fs.list("fresh", 100);
    assert_eq!(fs.kernel.take(), []);
    drop(fs);

    let fs = TestMirror::with(&["fresh/a", "plain/a"], |settings| settings.is_overlay = true);
    fs.list("plain", 100);
    assert_eq!(fs.kernel.take(), []);
    fs.list("fresh", 100);
    assert_eq!(fs.kernel.take(), [Notice::DropContent(fs.node("fresh"))]);
}

#[test]
fn the_next_directory_of_a_walk_is_read_ahead_unless_the_host_changes_it() {
    for (is_changed, names, used) in [(false, &["a"][..], 1), (true, &["a", "b"][..], 0)] {
        // What was read ahead expires, so a thread that is held up for long enough has to start again.
        eventually("a listing that was read ahead", || {
            let fs = TestMirror::of(&["one/two/a"]);
            fs.list("", 100);
            fs.list("one", 100);
            fs.readahead.work_until(|| false);
            if is_changed {
                fs.host.write("one/two/b", "");
            }
            assert_eq!(fs.list("one/two", 100), names);
            fs.usage().read_ahead == used
        });
    }
}

#[test]
fn a_hidden_escaping_link_is_neither_found_nor_listed() {
    let fs = TestMirror::with(&["a"], |settings| settings.escaping_links = EscapingLinks::Hide);
    fs.host.symlink("out", "../beside");
    assert_eq!(fs.ttl_of_missing("out"), Duration::ZERO);
    assert_eq!(fs.list("", 100), ["a"]);
}

#[test]
fn a_name_that_may_get_a_stand_in_is_not_remembered_as_missing() {
    let fs = TestMirror::of(&[]);
    assert_eq!(fs.ttl_of_missing("other"), LONG_TTL);
    assert_eq!(fs.ttl_of_missing("held"), Duration::ZERO);
}

#[test]
fn a_mount_point_is_an_empty_directory_that_the_host_lacks() {
    let fs = TestMirror::with(&["a"], |settings| settings.mount_points = vec![rel("scratch")]);
    assert_eq!(fs.list("", 1), ["a", "scratch"]);
    assert_eq!(fs.get_attrs(CALLER, fs.node("scratch")).unwrap().stat.kind(), Kind::Dir);
    assert!(fs.list("scratch", 100).is_empty());
}

#[test]
fn a_directory_above_a_mount_point_is_neither_moved_nor_removed() {
    let fs = TestMirror::with(&["app/a"], |settings| settings.mount_points = vec![rel("app/scratch")]);
    fs.host_removes("app/a");
    fs.node("app");
    assert_eq!(errno(fs.remove(CALLER, Remove::Dir(top("app")))), Some(Errno::NOTEMPTY));
    assert!(
        fs.rename(CALLER, top("app"), top("moved"), RenameFlags::empty())
            .is_err()
    );
    assert!(fs.host.path().join("app").is_dir());
}

#[test]
fn everything_appears_to_belong_to_the_shown_owner() {
    let owner = Owner { uid: 1234, gid: 5678 };
    let fs = TestMirror::with(&["a"], |settings| settings.shown_owner = Some(owner));
    for stat in [
        fs.entry_of("a").attrs.stat,
        fs.get_attrs(CALLER, NodeId::ROOT).unwrap().stat,
    ] {
        assert_eq!((stat.uid, stat.gid), (owner.uid, owner.gid));
    }
}
