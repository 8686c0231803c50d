//! What the keeper writes.

use std::io::Write;

use rustix::fs::OFlags;
use rustix::io::Errno;

use super::*;
use crate::sys::backing::Kind;

#[test]
fn content_is_kept_once_between_two_checkpoints() {
    let run = Run::with_files(&[("a", "first")]);
    run.door.write("a", "second").unwrap();
    run.door.write("a", "third").unwrap();
    assert_eq!(run.kept(), ["first"]);
    run.checkpoint(None);
    run.door.write("a", "fourth").unwrap();
    assert_eq!(run.kept(), ["first", "third"]);
}

#[test]
fn what_the_run_has_made_itself_is_never_kept() {
    let run = Run::with_files(&[]);
    run.door.write("a", "first").unwrap();
    run.door.write("a", "second").unwrap();
    run.door.unlink("a").unwrap();
    assert_eq!(run.kept(), NOTHING);
    assert_eq!(run.listed(), NOTHING);
}

#[test]
fn a_new_mode_keeps_no_content_but_a_later_write_does() {
    let run = Run::with_files(&[("a", "first")]);
    run.door.chmod("a", 0o700).unwrap();
    assert_eq!(run.kept(), NOTHING);
    run.door.write("a", "second").unwrap();
    assert_eq!(run.restored("a"), "first");
    assert_ne!(run.rewind().steps[0].change.new.as_ref().unwrap().stat.mode, 0o700);
}

#[test]
fn the_hosts_edit_is_kept_before_the_run_overwrites_it() {
    let run = Run::with_files(&[("a", "first")]);
    run.door.write("a", "second").unwrap();
    run.root.write("a", "edited on the host");
    run.door.write("a", "third").unwrap();
    assert_eq!(run.kept(), ["first", "edited on the host"]);
}

#[test]
fn a_removed_file_is_kept_apart_from_whoever_still_has_it_open() {
    let run = Run::with_files(&[("a", "first")]);
    let mut open = fs::File::options()
        .append(true)
        .open(run.root.path().join("a"))
        .unwrap();
    run.door.unlink("a").unwrap();
    open.write_all(b" and more").unwrap();
    assert_eq!(run.kept(), ["first"]);
}

#[test]
fn a_change_that_fails_leaves_no_step() {
    let run = Run::with_files(&[("dir/a", "")]);
    assert!(run.door.remove_dir("dir").is_err());
    assert!(run.door.make_dir("dir").is_err());
    assert!(run.steps().is_empty());
}

#[test]
fn a_change_that_cannot_be_kept_is_refused() {
    let large = "x".repeat(100_000);
    let run = Run::limited(&[("large", &large)], 50_000);
    assert_eq!(run.door.write("large", "").unwrap_err().errno(), Errno::DQUOT);
    assert_eq!(run.root.read("large").unwrap(), large);
    assert!(run.steps().is_empty());
}

#[test]
fn a_checkpoint_ends_the_stretch_of_a_file_that_stays_open() {
    let run = Run::with_files(&[("a", "000")]);
    let file = run.door.open("a", OFlags::WRONLY).unwrap();
    file.write_at(b"111", 0).unwrap();
    let id = run.checkpoint(None);
    file.write_at(b"222", 0).unwrap();
    drop(file);
    assert_eq!(restored(&run.rewind_to(&id, Selection::default()), &rel("a")), "111");
}

#[test]
fn nothing_is_recorded_in_a_skipped_directory() {
    let run = Run::with_files(&[("target/old", "built")]);
    run.door.write("target/old", "rebuilt").unwrap();
    run.door.rename("target/old", "target/new").unwrap();
    run.door.unlink("target/new").unwrap();
    run.door.remove_dir("target").unwrap();
    run.door.make_dir("node_modules").unwrap();
    assert!(run.steps().is_empty());
}

#[test]
fn what_moves_into_a_skipped_directory_is_kept_and_what_moves_out_goes_back() {
    let run = Run::with_files(&[("src/a", "source"), ("target/b", "built")]);
    run.door.rename("src", "target/src").unwrap();
    run.door.write("target/src/a", "unrecorded").unwrap();
    run.door.rename("target/b", "b").unwrap();
    assert_eq!(run.listed(), ["target/b>b", "-src", "-src/a"]);
    assert_eq!(run.restored("src/a"), "source");
}

#[test]
fn a_write_through_a_skipped_name_is_recorded_for_the_files_other_name() {
    let run = Run::with_files(&[("a", "source"), ("target/other", "")]);
    fs::hard_link(run.root.path().join("a"), run.root.path().join("target/a")).unwrap();
    run.door.write("target/a", "changed").unwrap();
    assert_eq!(run.restored("a"), "source");
}

fn skip_list(chosen: &[&str]) -> SkipList {
    let chosen: Vec<_> = chosen.iter().map(|pattern| pattern.to_string()).collect();
    SkipList::new(&SkipList::with_defaults(&chosen)).unwrap()
}

#[test]
fn the_default_patterns_skip_directories_at_any_depth_and_no_file_of_that_name() {
    let skip = skip_list(&[]);
    assert!(skip.has(&rel("app/target"), Kind::Dir));
    assert!(skip.has(&rel("app/target/debug/a"), Kind::File));
    assert!(!skip.has(&rel("app/target"), Kind::File));
    assert!(!skip.has(&RelPath::default(), Kind::Dir));
}

#[test]
fn no_name_in_a_git_directory_is_skipped_unless_the_whole_repository_is() {
    let skip = skip_list(&["*.log"]);
    assert!(!skip.has(&rel(".git/refs/heads/target/fix"), Kind::File));
    assert!(!skip.has(&rel("app/.git/gc.log"), Kind::File));
    assert!(skip.has(&rel("node_modules/.git/config"), Kind::File));
}

#[test]
fn chosen_patterns_add_to_the_defaults_and_can_lift_one() {
    let skip = skip_list(&["/out", "!target/"]);
    assert!(skip.has(&rel("out/a"), Kind::File));
    assert!(!skip.has(&rel("app/out/a"), Kind::File));
    assert!(!skip.has(&rel("target/a"), Kind::File));
    assert!(skip.has(&rel(".venv/a"), Kind::File));
}
