//! What is kept before and after a stretch of writes to a small file.

use std::io::Write;
use std::os::unix::fs::FileExt;

use rustix::fs::OFlags;

use super::*;
use crate::contain::door::{Edit, OpenFile};

pub fn append(file: &OpenFile, data: &[u8]) {
    let write = || rustix::io::pwrite(file, data, file.stat()?.size);
    file.editing(Edit::Append(data), write).unwrap();
}

impl Run {
    pub(super) fn open_on_host(&self, path: &str) -> fs::File {
        fs::File::options()
            .write(true)
            .open(self.root.path().join(path))
            .unwrap()
    }

    pub(super) fn append_on_host(&self, path: &str, data: &[u8]) {
        let file = fs::File::options().append(true).open(self.root.path().join(path));
        file.unwrap().write_all(data).unwrap();
    }

    /// The bytes in all the files of the run.
    pub(super) fn stored_bytes(&self) -> u64 {
        let files = fs::read_dir(self.history.path().join(self.number.to_string())).unwrap();
        files.map(|file| file.unwrap().metadata().unwrap().len()).sum()
    }

    /// The contents that the run's writes have left, as far as they can be read.
    fn written(&self) -> Vec<String> {
        let read = |step| match step {
            UndoStep::Left { written, .. } => written?.kept(self.number)?.read(&self.history).ok(),
            _ => None,
        };
        self.steps().into_iter().filter_map(read).map(|it| text(&it)).collect()
    }

    /// Changes bytes as the host, and leaves no trace in the metadata, as within one tick of a coarse clock. The ctime does
    /// not count for a file with two names.
    pub(super) fn edit_unnoticed(&self, path: &str, data: &[u8], offset: u64) {
        let file = self.open_on_host(path);
        let before = file.metadata().unwrap();
        assert!(std::os::unix::fs::MetadataExt::nlink(&before) > 1);
        file.write_all_at(data, offset).unwrap();
        file.set_modified(before.modified().unwrap()).unwrap();
    }

    pub(super) fn link_on_host(&self, path: &str, other: &str) {
        fs::hard_link(self.root.path().join(path), self.root.path().join(other)).unwrap();
    }
}

#[test]
fn opening_keeps_nothing() {
    let run = Run::with_files(&[("f", "old\n")]);
    let file = run.door.open("f", OFlags::RDWR).unwrap();
    run.append_on_host("f", b"host\n");
    drop(file);
    assert!(run.steps().is_empty());
}

#[test]
fn the_hosts_edit_ends_a_stretch_while_the_file_stays_open_and_is_never_part_of_what_was_written() {
    let run = Run::with_files(&[("f", "old\n")]);
    let file = run.door.open("f", OFlags::WRONLY).unwrap();
    append(&file, b"one\n");
    run.append_on_host("f", b"host\n");
    append(&file, b"two\n");
    run.open_on_host("f").write_all_at(b"new", 0).unwrap();
    drop(file);
    assert_eq!(run.kept(), ["old\n", "old\none\nhost\n"]);
    assert_eq!(run.written(), ["old\none\n", "old\none\nhost\ntwo\n"]);
}

#[test]
fn an_append_of_the_hosts_in_the_middle_of_the_runs_is_noticed() {
    let run = Run::with_files(&[("f", "old\n")]);
    let file = run.door.open("f", OFlags::WRONLY).unwrap();
    let both = || {
        run.append_on_host("f", b"host\n");
        rustix::io::pwrite(&file, b"run\n", 9)
    };
    file.editing(Edit::Append(b"run\n"), both).unwrap();
    append(&file, b"more\n");
    drop(file);
    assert_eq!(run.written()[0], "old\nrun\n");
    assert_eq!(run.kept(), ["old\n", "old\nhost\nrun\n"]);
}

#[test]
fn what_the_run_makes_and_renames_is_kept_as_written_unless_no_merge_could_use_it() {
    let run = Run::with_files(&[(".git/objects/ab/other", "")]);
    run.door.write("binary", "a\0b").unwrap();
    run.door.write(".git/objects/ab/cd", "looks like text").unwrap();
    run.door.write("temporary", "text").unwrap();
    run.door.rename("temporary", "f").unwrap();
    assert_eq!(run.written(), ["text"]);
}

#[test]
fn an_edit_that_the_times_do_not_show_is_kept_before_it_is_overwritten_or_deleted() {
    for way in ["open", "again", "deleted"] {
        let run = Run::with_files(&[("f", "old")]);
        run.link_on_host("f", "other");
        let file = run.door.open("f", OFlags::WRONLY).unwrap();
        file.write_at(b"run", 0).unwrap();
        let file = (way == "open").then_some(file);
        run.edit_unnoticed("f", b"you", 0);
        match way {
            "open" => file.unwrap().write_at(b"end", 0).unwrap(),
            "again" => run.door.write("f", "end").unwrap(),
            _ => run.door.unlink("f").unwrap(),
        }
        assert_eq!(run.kept(), ["old", "you"], "{way}");
    }
}

#[test]
fn opening_a_log_for_each_line_adds_no_step_and_no_copy() {
    let run = Run::with_files(&[("log", "")]);
    for _ in 0..500 {
        append(&run.door.open("log", OFlags::WRONLY).unwrap(), b"one more line\n");
    }
    assert_eq!(run.steps().len(), 2);
    assert_eq!(run.written(), ["one more line\n".repeat(500)]);
    assert!(run.stored_bytes() < 5 * 7000, "{}", run.stored_bytes());
}

#[test]
fn a_small_log_that_is_written_in_turns_is_not_copied_at_each() {
    let run = Run::with_files(&[("log", &"line\n".repeat(1000))]);
    let file = run.door.open("log", OFlags::WRONLY).unwrap();
    for _ in 0..100 {
        append(&file, b"run\n");
        run.append_on_host("log", b"host\n");
    }
    assert_eq!(run.kept().len(), 16);
    assert_eq!(run.conflict_at("log"), None);
    assert_eq!(run.restored("log"), "line\n".repeat(1000) + &"host\n".repeat(100));
}

#[test]
fn at_the_limit_a_write_keeps_less_and_succeeds() {
    let run = Run::limited(&[("old", &"x".repeat(100_000))], 50_000);
    run.door.write("new", &"y".repeat(100_000)).unwrap();
    append(&run.door.open("old", OFlags::WRONLY).unwrap(), b"more");
    assert_eq!(run.written(), NOTHING);
    assert_eq!(run.restored("old"), "x".repeat(100_000));
}

#[test]
fn a_write_that_is_under_way_holds_up_no_other() {
    let run = Run::with_files(&[("slow", "old"), ("other", "old")]);
    let [slow, other] = ["slow", "other"].map(|path| run.door.open(path, OFlags::WRONLY).unwrap());
    let (done, wait) = std::sync::mpsc::channel();
    let write_other = || {
        let (other, done) = (other.clone(), done.clone());
        std::thread::spawn(move || done.send(other.write_at(b"new", 0)));
        let written = wait.recv_timeout(std::time::Duration::from_secs(20));
        written.expect("the other writer waits").map(|()| 0)
    };
    slow.editing(Edit::Grow(0), write_other).unwrap();
    assert_eq!(run.kept(), ["old", "old"]);
}
