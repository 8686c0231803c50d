use std::fs;

use super::*;
use crate::changes::undo::record::room::Room;
use crate::changes::undo::record::{RunNote, RunWriter, UndoStep};
use crate::testing::{TempRoot, rel};

fn open(root: &TempRoot) -> Outcome<History> {
    History::open_or_make_at(&root.beside("undo"))
}

/// A run that has made one name.
fn begin(history: &History, limit: u64) -> RunWriter {
    let mut run = RunWriter::begin(history.clone(), RunHeader::default(), limit).unwrap();
    run.append(&UndoStep::Add { path: rel("new") }).unwrap();
    run
}

/// Leaves a run that has ended, and has kept `bytes`.
fn add_run(history: &History, limit: u64, bytes: u64) {
    let mut run = begin(history, limit);
    run.new_file(bytes, Room::Limited).unwrap();
    run.end(0);
    run.note_end();
}

#[test]
fn a_history_of_another_or_no_format_is_refused_untouched() {
    let root = TempRoot::new();
    add_run(&open(&root).unwrap(), 1 << 20, 0);
    assert_eq!(fs::read(root.beside("undo/version")).unwrap(), b"2\n");
    for (version, cause) in [
        ("3\n", "has format 3"),
        ("x", "names no format"),
        ("", "names no format"),
    ] {
        fs::write(root.beside("undo/version"), version).unwrap();
        assert!(open(&root).err().unwrap().message.contains(cause), "{version}");
        assert_eq!(fs::read_to_string(root.beside("undo/version")).unwrap(), version);
    }
}

#[test]
fn a_history_whose_maker_was_killed_gets_its_version() {
    let root = TempRoot::new();
    open(&root).unwrap();
    fs::write(root.beside("undo/version"), "").unwrap();
    assert_eq!(open(&root).unwrap().0.version().unwrap(), "2");
}

#[test]
fn a_run_has_ended_only_once_its_writer_says_so() {
    let root = TempRoot::new();
    let history = open(&root).unwrap();
    let run = begin(&history, 1 << 20);
    assert!(history.read(1).unwrap().unwrap().ended.is_none());
    run.note_end();
    assert!(history.read(1).unwrap().unwrap().ended.is_some());
}

#[test]
fn a_run_that_changed_nothing_leaves_nothing() {
    let root = TempRoot::new();
    let history = open(&root).unwrap();
    RunWriter::begin(history.clone(), RunHeader::default(), 1 << 20)
        .unwrap()
        .end(0);
    assert_eq!(history.numbers(), Ok(Vec::new()));
    assert!(history.read(1).unwrap().is_none());
}

#[test]
fn a_torn_last_step_is_left_out_and_a_damaged_one_is_named() {
    let root = TempRoot::new();
    let history = open(&root).unwrap();
    add_run(&history, 1 << 20, 0);
    let log = root.beside("undo/1/log");
    let text = fs::read_to_string(&log).unwrap();
    fs::write(&log, format!("{text}[1,\"finished\"]")).unwrap();
    assert_eq!(history.read(1).unwrap().unwrap().steps_backwards().count(), 1);
    fs::write(&log, format!("{text}[1,\n")).unwrap();
    let damage = history
        .read(1)
        .unwrap()
        .unwrap()
        .steps_backwards()
        .find_map(|step| step.err());
    assert!(damage.unwrap().message.contains("line 3 cannot be read"));
}

#[test]
fn going_back_takes_back_steps_and_their_files() {
    let root = TempRoot::new();
    let history = open(&root).unwrap();
    let mut run = begin(&history, 1 << 20);
    let position = run.position();
    let file = root.beside(&format!("undo/1/{}", run.new_file(4, Room::Limited).unwrap()));
    fs::write(&file, "text").unwrap();
    run.append(&UndoStep::Finished).unwrap();
    run.go_back(position);
    assert_eq!(history.read(1).unwrap().unwrap().steps_backwards().count(), 1);
    assert!(!file.exists());
}

#[test]
fn a_long_log_reads_the_same_in_both_directions() {
    let root = TempRoot::new();
    let history = open(&root).unwrap();
    let mut run = begin(&history, 1 << 30);
    let paths = Vec::from_iter((1..600).map(|n| rel(&"x".repeat(if n % 100 == 0 { 200 * n } else { n }))));
    for path in paths.iter().cloned() {
        run.append(&UndoStep::Add { path }).unwrap();
    }
    let run = history.read(1).unwrap().unwrap();
    let path = |step: Outcome<(i64, UndoStep)>| step.unwrap().1.paths().next().unwrap().clone();
    assert!(run.steps().skip(1).map(path).eq(paths.iter().cloned()));
    assert!(run.steps_backwards().take(599).map(path).eq(paths.into_iter().rev()));
}

#[test]
fn the_oldest_runs_make_room_for_a_new_one() {
    let root = TempRoot::new();
    let history = open(&root).unwrap();
    for _ in 0..3 {
        add_run(&history, 100_000, 40_000);
    }
    assert_eq!(history.numbers().unwrap(), [2, 3]);
}

#[test]
fn a_run_that_is_being_read_is_not_dropped() {
    let root = TempRoot::new();
    let history = open(&root).unwrap();
    add_run(&history, 100_000, 40_000);
    add_run(&history, 100_000, 40_000);
    let _reading = history.read(1).unwrap();
    add_run(&history, 100_000, 40_000);
    assert_eq!(history.numbers().unwrap(), [1, 3]);
}

#[test]
fn no_run_is_dropped_for_a_file_that_cannot_fit_anyway() {
    let root = TempRoot::new();
    let history = open(&root).unwrap();
    add_run(&history, 100_000, 10_000);
    let refused = begin(&history, 100_000).new_file(160_000, Room::Limited);
    assert_eq!(refused, Err(Errno::DQUOT));
    assert_eq!(history.numbers().unwrap(), [1, 2]);
}

#[test]
fn a_live_run_that_fills_the_limit_neither_stops_another_nor_costs_an_old_one() {
    let root = TempRoot::new();
    let history = open(&root).unwrap();
    add_run(&history, 100_000, 10_000);
    let mut live = begin(&history, 100_000);
    live.new_file(500_000, Room::Linked).unwrap();
    begin(&history, 100_000).new_file(60_000, Room::Limited).unwrap();
    assert_eq!(history.numbers().unwrap(), [1, 2, 3]);
}

#[test]
fn links_steps_and_gits_files_are_never_refused_and_leave_the_whole_limit_for_copies() {
    let root = TempRoot::new();
    let history = open(&root).unwrap();
    add_run(&history, 100_000, 10_000);
    let mut run = begin(&history, 100_000);
    for _ in 0..100 {
        run.new_file(50_000, Room::Linked).unwrap();
    }
    run.new_file(50_000, Room::Limited).unwrap();
    assert_eq!(history.numbers().unwrap(), [1, 2]);
    run.new_file(200_000, Room::for_copy_at(&rel("a/.git/index"))).unwrap();
    run.append(&UndoStep::Add { path: rel("more") }).unwrap();
    run.new_file(50_000, Room::Limited).unwrap();
    assert_eq!(run.new_file(1, Room::Limited), Err(Errno::DQUOT));
}

#[test]
fn runs_that_destroyed_nothing_go_first_and_are_named() {
    let root = TempRoot::new();
    let history = open(&root).unwrap();
    add_run(&history, 100_000, 40_000);
    let mut harmless = begin(&history, 100_000);
    harmless.new_file(40_000, Room::Optional).unwrap();
    harmless.end(0);
    harmless.note_end();
    add_run(&history, 100_000, 40_000);
    assert_eq!(history.numbers().unwrap(), [1, 3]);
    assert_eq!(history.notes(3), [RunNote::Dropped("run 2 ()".into())]);
}

#[test]
fn optional_bytes_cost_no_run_that_destroyed_something() {
    let root = TempRoot::new();
    let history = open(&root).unwrap();
    add_run(&history, 100_000, 80_000);
    let mut run = begin(&history, 100_000);
    assert_eq!(run.new_file(40_000, Room::Optional), Err(Errno::DQUOT));
    run.new_file(10_000, Room::Optional).unwrap();
    assert_eq!(history.numbers().unwrap(), [1, 2]);
}

#[test]
fn a_small_old_run_stays_if_a_large_one_has_to_go_anyway() {
    let root = TempRoot::new();
    let history = open(&root).unwrap();
    for bytes in [1000, 80_000, 40_000] {
        add_run(&history, 100_000, bytes);
    }
    assert_eq!(history.numbers().unwrap(), [1, 3]);
}

#[test]
fn no_run_goes_for_their_number_and_the_list_of_sizes_counts_as_they_do() {
    let root = TempRoot::new();
    let history = open(&root).unwrap();
    add_run(&history, 1 << 20, 400_000);
    for _ in 0..250 {
        add_run(&history, 1 << 20, 1);
    }
    assert_eq!(history.numbers().unwrap().len(), 251);
    assert!(root.beside("undo/sizes").exists());
    add_run(&history, 1 << 20, 700_000);
    assert_eq!(history.numbers().unwrap(), Vec::from_iter(2..=252));
}

#[test]
fn a_killed_run_gets_its_own_copy_of_a_file_that_is_still_in_the_root() {
    let root = TempRoot::new();
    root.write("file", "then");
    let history = open(&root).unwrap();
    let killed = begin(&history, 1 << 20);
    fs::hard_link(root.path().join("file"), root.beside("undo/1/1")).unwrap();
    killed.note_end();
    begin(&history, 1 << 20);
    root.write("file", "now");
    assert_eq!(fs::read(root.beside("undo/1/1")).unwrap(), b"then");
}

#[test]
fn only_one_undo_works_at_a_time() {
    let root = TempRoot::new();
    let _first = open(&root).unwrap().lock_for_undo().unwrap();
    assert_eq!(open(&root).unwrap().lock_for_undo().err().unwrap().exit, Exit::Busy);
}
