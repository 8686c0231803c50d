//! Real changes between two directories, as a reader gets them.

mod folding;
mod patch;

use super::*;
use crate::changes::plan::Source;
use crate::changes::plan::tests::Bench;
use crate::changes::{Change, SourceLayer};
use crate::sys::path::Selection;
use crate::testing::{TempRoot, rel};

impl Contents for Bench {
    fn texts(&self, old: Option<&Item>, new: Option<&Item>) -> Result<Texts, String> {
        Texts::read(old, new, |item, limit| {
            let top = match item.layer {
                SourceLayer::Root => self.root.open(),
                SourceLayer::Upper => self.side(),
            };
            Source::read(Some(&Source::of(top.dir(), item)), item, limit)
        })
    }

    fn has_owners(&self) -> bool {
        false
    }
}

fn entries(changes: &[Change]) -> Vec<DiffEntry<'_>> {
    changes.iter().map(DiffEntry::of).collect()
}

#[test]
fn a_tally_counts_each_kind_of_change() {
    let bench = Bench::new();
    bench.root.write("gone", "");
    let changes = [bench.deletion("gone"), bench.file("a", ""), bench.file("b", "")];
    assert_eq!(tally(&entries(&changes)), "3 changes (2 added, 1 deleted)");
    assert_eq!(tally(&entries(&changes[..1])), "1 change (1 deleted)");
    assert_eq!(tally(&[]), "no changes");
}

#[test]
fn an_entry_names_unusual_modes_types_and_conflicts() {
    let bench = Bench::new();
    bench.root.write("f", "");
    let mut changes = [bench.file_with_mode("key", "", 0o600), bench.link("f", "key")];
    changes[1].conflict = Some(Conflict::Changed);
    let expected = [
        "added file key, mode 600",
        "replaced file f by a symlink (conflict: the host has changed it)",
    ];
    assert_eq!(
        Vec::from_iter(entries(&changes).iter().map(ToString::to_string)),
        expected
    );
}

#[test]
fn added_and_removed_lines_are_counted() {
    let bench = Bench::new();
    bench.root.write("f", "a\nb\nc\n");
    let Change { old, new, .. } = bench.file("f", "a\nB\nc\nd\n");
    assert_eq!(bench.texts(old.as_ref(), new.as_ref()).unwrap().counts(), [2, 1]);
}

#[test]
fn a_selection_brings_the_new_directories_that_it_needs_and_no_sibling() {
    let bench = Bench::new();
    let all = vec![bench.dir("d", 0o755), bench.file("d/f", ""), bench.file("d/g", "")];
    let selected = Selection::new(vec![rel("d/f")]).changes(all);
    assert_eq!(
        Vec::from_iter(selected.into_iter().map(|change| change.path)),
        [rel("d"), rel("d/f")]
    );
}
