//! Which runs and steps a checkpoint stands for.

use super::*;
use crate::changes::undo::listing::list_checkpoints;

#[test]
fn a_checkpoint_is_found_by_its_id_or_by_the_latest_use_of_its_name() {
    let run = Run::with_files(&[]);
    for path in ["a", "b"] {
        run.door.write(path, "").unwrap();
        run.checkpoint(Some("saved"));
    }
    run.door.write("c", "").unwrap();
    let since = |checkpoint| listed(&run.rewind_to(checkpoint, Selection::default()));
    assert_eq!(since("1"), ["+a", "+b", "+c"]);
    assert_eq!(since("1.1"), ["+b", "+c"]);
    assert_eq!(since("saved"), ["+c"]);
    assert!(run.span(Some("1.3")).is_err());
}

#[test]
fn the_default_is_the_latest_run_that_has_changed_something() {
    let first = Run::with_files(&[]);
    assert!(first.span(None).is_err());
    first.door.write("a", "").unwrap();
    let second = first.next();
    second.checkpoint(None);
    assert_eq!(first.span(None).unwrap().id, "1");
    second.door.write("b", "").unwrap();
    assert_eq!(first.span(None).unwrap().id, "2");
}

#[test]
fn a_span_has_the_later_runs_and_takes_an_earlier_one_for_the_host() {
    let first = Run::with_files(&[("a", "original")]);
    let second = first.next();
    second.door.write("a", "the second's").unwrap();
    first.door.write("a", "by the first, afterwards").unwrap();
    assert_eq!(first.listed(), ["~a"]);
    assert_eq!(first.restored("a"), "original");
    assert_eq!(second.listed(), ["~a!"]);
}

#[test]
fn the_history_counts_the_selected_paths_after_each_checkpoint() {
    let run = Run::with_files(&[]);
    run.door.write("a", "").unwrap();
    run.door.rename("a", "b").unwrap();
    run.checkpoint(Some("new\nline"));
    run.door.write("c", "").unwrap();
    let list = |selection| {
        let entries = list_checkpoints(&run.history, None, &selection).unwrap().entries;
        Vec::from_iter(entries.into_iter().map(|entry| {
            assert!(entry.live && entry.name.is_none_or(|name| !name.contains('\n')));
            format!("{}: {}", entry.id, entry.paths)
        }))
    };
    assert_eq!(list(Selection::default()), ["1: 2", "1.1: 1"]);
    assert_eq!(list(Selection::new(vec![rel("c")])), ["1.1: 1"]);
}
