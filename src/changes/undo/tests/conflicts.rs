//! The host works in the root beside a run.

use super::*;

#[test]
fn what_only_the_host_has_changed_is_left_alone() {
    let run = Run::with_files(&[("dir/runs", "1"), ("dir/hosts", "2")]);
    run.door.write("dir/runs", "other").unwrap();
    run.root.write("dir/hosts", "edited on the host");
    run.root.write("dir/new", "");
    assert_eq!(run.listed(), ["~dir/runs"]);
}

#[test]
fn the_hosts_edit_of_a_file_that_the_run_has_changed_or_made_is_a_conflict() {
    let run = Run::with_files(&[("changed", "1")]);
    for path in ["changed", "made"] {
        run.door.write(path, "the run's").unwrap();
        run.root.write(path, "edited on the host");
        assert!(run.conflict_at(path) == Some(Conflict::Changed), "{path}");
    }
}

#[test]
fn a_version_of_the_hosts_that_the_run_has_destroyed_comes_back() {
    let run = Run::with_files(&[("a", "1")]);
    run.door.write("a", "second").unwrap();
    run.root.write("a", "edited on the host");
    run.door.write("a", "1").unwrap();
    assert_eq!(run.listed(), ["~a"]);
    assert_eq!(run.restored("a"), "edited on the host");
}

#[test]
fn the_hosts_deletion_is_a_conflict_only_if_the_file_would_come_back() {
    let run = Run::with_files(&[("changed", "1")]);
    for path in ["changed", "made"] {
        run.door.write(path, "the run's").unwrap();
        run.remove_on_host(path);
    }
    assert_eq!(run.listed(), ["~changed!"]);
    assert!(run.conflict_at("changed") == Some(Conflict::Deleted));
}

#[test]
fn what_the_host_has_put_in_place_of_a_deleted_file_is_a_conflict() {
    let run = Run::with_files(&[("a", "1")]);
    run.door.unlink("a").unwrap();
    run.root.write("a", "the host's");
    assert!(run.conflict_at("a") == Some(Conflict::Made));
}

#[test]
fn a_directory_of_the_runs_stays_for_the_hosts_file_in_it() {
    let run = Run::with_files(&[]);
    run.door.make_dir("dir").unwrap();
    run.root.write("dir/hosts", "");
    run.door.write("dir/runs", "").unwrap();
    assert_eq!(run.listed(), ["+dir/runs"]);
    assert_eq!(run.rewind().steps.len(), 1);
}

#[test]
fn the_hosts_edit_of_a_file_that_was_only_moved_goes_back_with_it() {
    let run = Run::with_files(&[("a", "1")]);
    run.door.rename("a", "b").unwrap();
    run.root.write("b", "edited on the host");
    assert_eq!(run.listed(), ["a>b"]);
    assert_eq!(run.restored("a"), "edited on the host");
}

#[test]
fn a_rename_that_the_host_has_taken_back_is_no_change() {
    let run = Run::with_files(&[("a", "1")]);
    run.door.rename("a", "b").unwrap();
    fs::rename(run.root.path().join("b"), run.root.path().join("a")).unwrap();
    assert!(run.rewind().steps.is_empty());
}

#[test]
fn a_directory_that_the_host_has_deleted_is_made_up_for_what_comes_back() {
    let run = Run::with_files(&[("dir/a", "1")]);
    run.door.unlink("dir/a").unwrap();
    fs::remove_dir(run.root.path().join("dir")).unwrap();
    assert_eq!(run.listed(), ["-dir/a"]);
    assert!(run.conflict_at("dir") == Some(Conflict::Deleted));
}
