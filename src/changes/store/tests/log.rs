use rustix::fs::OFlags;
use rustix::io::Errno;

use crate::changes::store::{Log, json_line, whole_records};
use crate::contain::door::Writer;
use crate::testing::{TempRoot, rel};

fn open(root: &TempRoot, flags: OFlags) -> Log {
    let (file, stat) = root.open().dir().inspect(&rel("log")).unwrap();
    Log::new(Writer::on(&file).open(&stat, flags).unwrap(), 0)
}

fn new_lines(log: &mut Log) -> Vec<String> {
    let mut lines = Vec::new();
    let read = log.read_new_lines(|line| {
        lines.push(String::from_utf8(line.into()).unwrap());
        Ok::<_, Errno>(())
    });
    read.unwrap();
    lines
}

#[test]
fn a_reader_gets_each_line_once() {
    let root = TempRoot::new();
    root.write("log", "");
    let mut writer = open(&root, OFlags::WRONLY);
    let mut reader = open(&root, OFlags::RDONLY);
    writer.append(b"one\n").unwrap();
    assert_eq!(new_lines(&mut reader), ["one"]);
    writer.append(b"two\n").unwrap();
    assert_eq!(new_lines(&mut reader), ["two"]);
    assert!(new_lines(&mut reader).is_empty());
}

#[test]
fn a_log_that_is_cut_at_any_byte_keeps_its_whole_lines_and_takes_more() {
    let root = TempRoot::new();
    let text = "first\n\na long third line\n";
    for length in 0..=text.len() {
        root.write("log", &text[..length]);
        let mut expected = Vec::from_iter(text.lines().take(text[..length].matches('\n').count()));
        let mut log = open(&root, OFlags::RDWR);
        assert_eq!(new_lines(&mut log), expected);
        log.append(b"new\n").unwrap();
        expected.push("new");
        assert_eq!(new_lines(&mut open(&root, OFlags::RDONLY)), expected);
    }
}

#[test]
fn a_line_that_is_refused_stays_unread() {
    let root = TempRoot::new();
    root.write("log", "good\nbad\nlater\n");
    let mut log = open(&root, OFlags::RDONLY);
    let read = log.read_new_lines(|line| if line == b"bad" { Err(Errno::INVAL) } else { Ok(()) });
    assert_eq!(read, Err(Errno::INVAL));
    assert_eq!(new_lines(&mut log), ["bad", "later"]);
}

#[test]
fn a_write_that_fails_does_not_move_the_end() {
    let root = TempRoot::new();
    root.write("log", "");
    let mut log = open(&root, OFlags::RDONLY);
    assert_eq!(log.append(b"line\n"), Err(Errno::BADF));
    assert_eq!(log.end(), 0);
}

#[test]
fn cutting_back_takes_records_back() {
    let root = TempRoot::new();
    root.write("log", "");
    let mut log = open(&root, OFlags::WRONLY);
    log.append(b"kept\n").unwrap();
    let end = log.end();
    log.append(b"taken\nback\n").unwrap();
    log.cut_back(end).unwrap();
    log.append(b"x\n").unwrap();
    assert_eq!(root.read("log").unwrap(), "kept\nx\n");
}

#[test]
fn a_newline_in_a_value_does_not_end_its_record() {
    let line = json_line(&["a\nb"]).unwrap();
    assert_eq!(Vec::from_iter(whole_records(&line, b'\n')), [br#"["a\nb"]"#]);
}
