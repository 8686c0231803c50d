//! Taking a run back, through the plan.

use super::*;
use crate::changes::plan::tests::obstacles;
use crate::changes::undo::record::UndoRequest;

/// Takes back all since the run `since`.
fn undo(run: &Run, since: u64) {
    let mut rewind = run.rewind_to(&since.to_string(), Selection::default());
    let verdict = rewind.check().unwrap();
    let request = UndoRequest {
        since: since.to_string(),
        is_alone: false,
        paths: Vec::new(),
        continues: None,
        is_final: false,
    };
    rewind
        .restore(&verdict.approve(false).unwrap(), None, request, &|| ())
        .unwrap();
}

#[test]
fn an_undo_takes_a_run_back_and_a_second_one_brings_it_again() {
    let run = Run::with_files(&[("edited", "old"), ("gone", "kept"), ("dir/f", "moved")]);
    run.door.write("edited", "new").unwrap();
    run.door.unlink("gone").unwrap();
    run.door.rename("dir", "renamed").unwrap();
    let state = || ["edited", "gone", "dir/f", "renamed/f"].map(|path| run.root.read(path).unwrap_or_default());

    undo(&run, run.number);
    assert_eq!(state(), ["old", "kept", "moved", ""]);
    assert_eq!(run.listed(), NOTHING);
    undo(&run, run.number + 1);
    assert_eq!(state(), ["new", "", "", "moved"]);
}

#[test]
fn an_edit_by_the_host_stands_in_the_way() {
    let run = Run::with_files(&[("f", "old")]);
    run.door.write("f", "new").unwrap();
    run.root.write("f", "the host's");
    let verdict = run.rewind().check().unwrap();
    assert_eq!(obstacles(&verdict), ["conflict: f: the host has changed it"]);
}

#[test]
fn a_kept_file_that_was_cut_short_fails_the_check() {
    let run = Run::with_files(&[("f", "old")]);
    run.door.write("f", "new").unwrap();
    fs::write(run.history.path().join(format!("{}/1", run.number)), "").unwrap();
    let message = run.rewind().check().err().unwrap().message;
    assert!(message.contains("it should hold what f was"), "{message}");
}
