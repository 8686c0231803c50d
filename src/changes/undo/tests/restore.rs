//! Taking a run back, through the plan.

use super::*;
use crate::changes::plan::tests::obstacles;
use crate::changes::undo::record::UndoRequest;

/// Takes back all since the run `since`.
fn undo(run: &Run, since: u64) {
    undo_after(run, since, || ()).unwrap();
}

/// The same, if `meanwhile` comes between the check and the writing.
fn undo_after(run: &Run, since: u64, meanwhile: impl FnOnce()) -> crate::sys::failure::Outcome {
    let mut rewind = run.rewind_to(&since.to_string(), Selection::default());
    let verdict = rewind.check().unwrap();
    meanwhile();
    let request = UndoRequest {
        since: since.to_string(),
        is_alone: false,
        paths: Vec::new(),
        continues: None,
        is_final: false,
    };
    rewind.restore(&verdict.approve(false).unwrap(), None, request, &|| ())
}

/// A run that has edited enough files for several batches, and their paths.
fn many_edits() -> (Run, Vec<String>) {
    let paths = Vec::from_iter((0..100).map(|index| format!("dir{}/{index:02}", index / 40)));
    let run = Run::with_files(&[]);
    for path in &paths {
        run.root.write(path, format!("old\n{path}\nend\n"));
        run.door.write(path, &format!("newer\n{path}\nend\n")).unwrap();
    }
    (run, paths)
}

#[test]
fn files_that_came_back_in_batches_can_be_edited_and_brought_again() {
    let (run, paths) = many_edits();
    undo(&run, run.number);
    for path in &paths {
        assert_eq!(run.root.read(path).unwrap(), format!("old\n{path}\nend\n"));
        run.root.write(path, format!("old\n{path}\nthe host's\n"));
    }
    let undone = run.history.read(run.number + 1).unwrap().unwrap();
    let is_add = |step: &_| matches!(step, Ok((_, UndoStep::Add { .. })));
    assert!(undone.steps().take_while(is_add).count() > 1, "there was no batch");

    undo(&run, run.number + 1);
    for path in &paths {
        assert_eq!(run.root.read(path).unwrap(), format!("newer\n{path}\nthe host's\n"));
    }
}

#[test]
fn a_batch_leaves_alone_what_has_changed_since_the_check() {
    let (run, _) = many_edits();
    let failure = undo_after(&run, run.number, || run.root.write("dir1/50", "the host's")).unwrap_err();
    assert!(
        failure.message.contains("dir1/50: it has just changed"),
        "{}",
        failure.message
    );
    assert_eq!(run.root.read("dir1/50").unwrap(), "the host's");
    assert_eq!(fs::read_dir(run.root.path().join("dir1")).unwrap().count(), 40);
}

#[test]
fn a_file_that_is_opened_after_the_check_cannot_spoil_the_redo() {
    let (run, _) = many_edits();
    let mut opened = None;
    let open = || {
        opened = fs::File::options()
            .write(true)
            .open(run.root.path().join("dir0/07"))
            .ok()
    };
    undo_after(&run, run.number, open).unwrap();
    opened.unwrap().set_len(0).unwrap();
    undo(&run, run.number + 1);
    assert_eq!(run.root.read("dir0/07").unwrap(), "newer\ndir0/07\nend\n");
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
