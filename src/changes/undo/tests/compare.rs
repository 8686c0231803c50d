//! What a run alone has changed.

use rustix::fs::{OFlags, RenameFlags};

use super::*;

#[test]
fn new_changed_and_deleted_files_are_listed_with_their_old_content() {
    let run = Run::with_files(&[("changed", "1"), ("deleted", "2"), ("untouched", "3")]);
    run.door.write("changed", "other").unwrap();
    run.door.unlink("deleted").unwrap();
    run.door.write("new", "").unwrap();
    assert_eq!(run.listed(), ["~changed", "-deleted", "+new"]);
    assert_eq!([run.restored("changed"), run.restored("deleted")], ["1", "2"]);
}

#[test]
fn a_file_that_was_only_opened_or_rewritten_as_it_was_is_not_listed() {
    let run = Run::with_files(&[("opened", "1"), ("rewritten", "2"), ("replaced", "3")]);
    run.door.open("opened", OFlags::WRONLY).unwrap();
    run.door.write("rewritten", "2").unwrap();
    run.door.chmod("replaced", 0o644).unwrap();
    let id = run.checkpoint(None);
    run.door.unlink("replaced").unwrap();
    run.door.write("replaced", "3").unwrap();
    assert!(run.rewind_to(&id, Selection::default()).steps.is_empty());
    assert!(run.listed().iter().all(|line| line == "~replaced"));
}

#[test]
fn a_chain_of_renames_is_one_move_and_keeps_nothing() {
    let run = Run::with_files(&[("a", "1")]);
    run.door.rename("a", "b").unwrap();
    run.door.rename("b", "c").unwrap();
    assert_eq!(run.listed(), ["a>c"]);
    assert_eq!(run.kept(), NOTHING);
    run.door.rename("c", "a").unwrap();
    assert!(run.rewind().steps.is_empty());
}

#[test]
fn a_renamed_directory_moves_all_that_it_holds() {
    let run = Run::with_files(&[("old/edited", "1"), ("old/untouched", "2")]);
    run.door.rename("old", "new").unwrap();
    run.door.write("new/edited", "other").unwrap();
    let moves = ["old>new", "old/edited>new/edited", "old/untouched>new/untouched"];
    assert_eq!(run.listed(), moves);
    assert_eq!(run.restored("old/edited"), "1");
}

#[test]
fn what_a_rename_replaces_comes_back() {
    let run = Run::with_files(&[("a", "1"), ("b", "2")]);
    run.door.rename("a", "b").unwrap();
    assert_eq!([run.restored("a"), run.restored("b")], ["1", "2"]);
}

#[test]
fn an_exchange_is_taken_back() {
    let run = Run::with_files(&[("a", "1"), ("b", "2")]);
    run.door.rename_with("a", "b", RenameFlags::EXCHANGE).unwrap();
    assert_eq!([run.restored("a"), run.restored("b")], ["1", "2"]);
}

#[test]
fn a_write_shows_under_the_name_that_was_not_used_and_both_stay_one_file() {
    let run = Run::with_files(&[("a", "1"), ("far/other", "")]);
    fs::hard_link(run.root.path().join("a"), run.root.path().join("far/b")).unwrap();
    run.door.write("a", "other").unwrap();
    assert_eq!(run.listed(), ["~a", "~far/b"]);
    let changes = Vec::from_iter(run.rewind().changes().cloned());
    let identity = |index: usize| changes[index].new.as_ref().unwrap().stat.identity;
    assert_eq!(identity(0), identity(1));
}

#[test]
fn a_skipped_directory_that_a_rename_has_carried_is_one_change() {
    let run = Run::with_files(&[("old/target/built", "")]);
    run.door.rename("old", "new").unwrap();
    let changes = Vec::from_iter(run.rewind().changes().cloned());
    let paths: Vec<_> = changes.iter().map(|change| text(change.path.bytes())).collect();
    assert_eq!(paths, ["new", "new/target", "old", "old/target"]);
}

#[test]
fn a_selection_leaves_the_other_paths_out() {
    let run = Run::with_files(&[("one/a", "1"), ("two/a", "2")]);
    run.door.unlink("one/a").unwrap();
    run.door.unlink("two/a").unwrap();
    assert_eq!(
        listed(&run.rewind_to("1", Selection::new(vec![rel("two")]))),
        ["-two/a"]
    );
}
