//! `diff` and `apply` on an upper layer that is made by hand, as overlayfs and a mount would leave it.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use super::*;
use crate::changes::overlay::bases::MountRecorder;
use crate::changes::overlay::manifest::Terms;
use crate::changes::overlay::store::OverlayDir;
use crate::changes::plan::tests::{assert_only, config_for, obstacles};
use crate::changes::trees;
use crate::testing::{TempRoot, rel};

const NOTHING: [&str; 0] = [];
const LINES: &str = "1\n2\n3\n4\n5\n";

struct Work {
    overlay: Overlay,
    choices: ApplyChoices,
    selection: Selection,
    root: TempRoot,
}

impl Work {
    fn on(files: &[(&str, &str)]) -> Self {
        let root = TempRoot::new();
        for (path, text) in files {
            root.write(path, text);
        }
        let store = OverlayDir::for_mount(&root.beside("overlay"), &root.open(), Terms::default()).unwrap();
        Self {
            overlay: Overlay::new(store, root.open()).unwrap(),
            choices: ApplyChoices::default(),
            selection: Selection::default(),
            root,
        }
    }

    /// Records the root's version of `path`, as a mount does before a change. Returns its place in the upper layer.
    fn take(&mut self, path: &str) -> PathBuf {
        let Overlay {
            store, ledger, root, ..
        } = &self.overlay;
        let recorder = MountRecorder::new(store.record(ledger).unwrap(), store.keep_bases(ledger));
        if let Ok((_, stat)) = root.dir().inspect(&rel(path)) {
            recorder.ledger.took(&rel(path), &stat).unwrap();
            recorder.keep_base(root.dir(), &rel(path));
        }
        self.overlay.ledger = store.ledger().unwrap();
        let place = self.overlay.upper.path().join(path);
        fs::create_dir_all(place.parent().unwrap()).unwrap();
        place
    }

    fn write(&mut self, path: &str, text: &str) {
        fs::write(self.take(path), text).unwrap();
    }

    fn delete(&mut self, path: &str) {
        self.take(path);
        let path = rel(path);
        let (dir, name) = self.overlay.upper.dir().descend_to_parent(&path).unwrap();
        trees::make_whiteout(&dir, name).unwrap();
    }

    /// A copy keeps the time of its original, as a rename does.
    fn copy(&mut self, from: &str, to: &str) {
        let original = self.root.path().join(from);
        let copy = self.take(to);
        fs::copy(&original, &copy).unwrap();
        let time = original.metadata().unwrap().modified().unwrap();
        fs::File::open(copy).unwrap().set_modified(time).unwrap();
    }

    fn propose(&self) -> Proposal {
        let config = config_for(&self.root);
        self.overlay.propose(&self.selection, &config, &self.choices).unwrap()
    }

    fn obstacles(&self) -> Vec<String> {
        obstacles(&self.propose().verdict)
    }

    fn apply(&mut self) -> Outcome {
        let proposal = self.propose();
        let config = config_for(&self.root);
        (self.overlay).apply(proposal, &self.selection, &config, &self.choices, &|| ())
    }

    fn listed(&self) -> Vec<String> {
        let scan = self.overlay.scan();
        self.overlay
            .entries(&scan.changes)
            .iter()
            .map(ToString::to_string)
            .collect()
    }

    /// Both sides have edited `f`, and `--merge` is given.
    fn both_edit(ours: &str, theirs: &str) -> Self {
        let mut work = Self::on(&[("f", LINES)]);
        work.write("f", ours);
        work.root.write("f", theirs);
        work.choices.merge = true;
        work
    }
}

#[test]
fn what_has_landed_leaves_the_overlay() {
    let mut work = Work::on(&[("edited", "old"), ("gone", "")]);
    work.write("edited", "new");
    work.write("dir/added", "added");
    work.delete("gone");
    work.apply().unwrap();
    assert_eq!(work.root.read("edited").unwrap(), "new");
    assert_eq!(work.root.read("dir/added").unwrap(), "added");
    assert_eq!(work.root.read("gone"), None);
    assert!(work.overlay.upper.dir().names().unwrap().is_empty());
}

#[test]
fn only_the_selected_paths_land() {
    let mut work = Work::on(&[]);
    work.write("dir/wanted", "");
    work.write("dir/other", "");
    work.selection = Selection::new(vec![rel("dir/wanted")]);
    work.apply().unwrap();
    assert_eq!(work.listed(), ["added file dir/other"]);
}

#[test]
fn each_kind_of_change_by_the_host_is_a_conflict() {
    let mut work = Work::on(&[("changed", ""), ("deleted", "")]);
    for path in ["changed", "deleted", "made"] {
        work.write(path, "ours");
    }
    work.root.write("changed", "theirs");
    work.root.write("made", "theirs");
    fs::remove_file(work.root.path().join("deleted")).unwrap();
    let expected = ["changed", "deleted", "made"].map(|what| format!("conflict: {what}: the host has {what} it"));
    assert_eq!(work.obstacles(), expected);
}

#[test]
fn a_conflict_lands_only_by_force() {
    let mut work = Work::on(&[]);
    work.write("f", "ours");
    work.root.write("f", "theirs");
    assert!(work.apply().is_err());
    assert_eq!(work.root.read("f").unwrap(), "theirs");
    work.choices.force = true;
    work.apply().unwrap();
    assert_eq!(work.root.read("f").unwrap(), "ours");
}

#[test]
fn one_refusal_keeps_everything_from_landing() {
    let mut work = Work::on(&[]);
    work.write(".envrc", "evil");
    work.write("harmless", "");
    work.choices.force = true;
    assert_only(work.obstacles(), "refused: .envrc");
    assert!(work.apply().is_err());
    assert_eq!(work.root.read("harmless"), None);
}

#[test]
fn the_same_change_on_both_sides_is_none() {
    let mut work = Work::on(&[("f", "old")]);
    work.write("f", "the same");
    work.root.write("f", "the same");
    assert_eq!(work.listed(), NOTHING);
}

#[test]
fn a_move_is_one_entry() {
    let mut work = Work::on(&[("old", "text")]);
    work.copy("old", "new");
    work.delete("old");
    assert_eq!(work.listed(), ["renamed file old to new"]);
}

#[test]
fn a_file_that_was_edited_in_a_moved_directory_counts_as_moved() {
    let mut work = Work::on(&[("a/same", "same"), ("a/edited", "old")]);
    work.copy("a/same", "b/same");
    work.write("b/edited", "edited");
    work.take("a/same");
    work.take("a/edited");
    fs::remove_dir(work.overlay.upper.path().join("a")).unwrap();
    work.delete("a");
    let expected = [
        "renamed directory a to b",
        "renamed file a/edited to b/edited",
        "renamed file a/same to b/same",
    ];
    assert_eq!(work.listed(), expected);
}

#[test]
fn edits_to_different_lines_are_merged() {
    let mut work = Work::both_edit("one\n2\n3\n4\n5\n", "1\n2\n3\n4\nfive\n");
    work.apply().unwrap();
    assert_eq!(work.root.read("f").unwrap(), "one\n2\n3\n4\nfive\n");
    assert_eq!(work.listed(), NOTHING);
}

#[test]
fn edits_to_the_same_line_stay_a_conflict() {
    let work = Work::both_edit("ours\n2\n3\n4\n5\n", "theirs\n2\n3\n4\n5\n");
    assert_only(work.obstacles(), "conflict: f: the host has changed it");
}

#[test]
fn a_binary_file_is_not_merged() {
    let work = Work::both_edit("one\0\n2\n3\n4\n5\n", "1\n2\n3\n4\nfive\n");
    assert_only(work.obstacles(), "conflict: f");
}

#[test]
fn a_merge_that_the_host_has_already_writes_nothing() {
    let mut work = Work::both_edit("one\n2\n3\n4\n5\n", "one\n2\n3\n4\nfive\n");
    assert_eq!(work.propose().verdict.changes().len(), 0);
    work.apply().unwrap();
    assert_eq!(work.listed(), NOTHING);
}

#[test]
fn a_merge_has_the_mode_of_the_side_that_changed_it() {
    for side in ["root/f", "overlay/upper/f"] {
        let mut work = Work::both_edit("one\n2\n3\n4\n5\n", "1\n2\n3\n4\nfive\n");
        fs::set_permissions(work.root.beside(side), Permissions::from_mode(0o750)).unwrap();
        work.apply().unwrap();
        let mode = work.root.path().join("f").metadata().unwrap().permissions().mode();
        assert_eq!(mode & 0o777, 0o750, "{side}");
    }
}

#[test]
fn a_directory_is_not_deleted_if_the_deletion_of_its_file_is_left_out() {
    let mut work = Work::on(&[("dir/f", "")]);
    work.delete("dir");
    let mut draft = Draft::new(work.overlay.scan().changes);
    draft.leave_out(&rel("dir/f"));
    assert_eq!(Vec::from_iter(draft.mend_directories()), [rel("dir"), rel("dir/f")]);
    assert!(draft.changes.is_empty());
}

#[test]
fn a_directory_is_added_only_while_something_in_it_is() {
    let mut work = Work::on(&[]);
    work.write("dir/a", "");
    work.write("dir/b", "");
    let mut draft = Draft::new(work.overlay.scan().changes);
    draft.leave_out(&rel("dir/a"));
    assert_eq!(Vec::from_iter(draft.mend_directories()), [rel("dir/a")]);
    draft.leave_out(&rel("dir/b"));
    assert_eq!(Vec::from_iter(draft.mend_directories()), [rel("dir"), rel("dir/b")]);
}
