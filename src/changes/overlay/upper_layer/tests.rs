//! Discarding, tidying and merging in an upper layer that is made by hand, as overlayfs would leave it.

use std::fs;

use super::*;
use crate::changes::overlay::manifest::Terms;
use crate::changes::overlay::store::OverlayDir;
use crate::changes::store::name;
use crate::rules::RootKind;
use crate::rules::guard::RootSurvey;
use crate::testing::{TempRoot, rel};

/// The root has `dir/a` and `dir/b`.
fn overlay() -> (TempRoot, Overlay) {
    let root = TempRoot::new();
    root.write("dir/a", "1");
    root.write("dir/b", "2");
    let store = OverlayDir::for_mount(&root.beside("overlay"), &root.open(), Terms::default()).unwrap();
    let overlay = Overlay::new(store, root.open()).unwrap();
    (root, overlay)
}

fn write_upper(overlay: &Overlay, path: &str, content: &str) {
    let path = overlay.upper.path().join(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

/// As after `rm -r dir; mkdir dir; touch dir/new`.
fn remake_dir(overlay: &Overlay) {
    write_upper(overlay, "dir/new", "");
    let dir = overlay.upper.dir().pin_dir(name("dir")).unwrap();
    overlay.xattrs().set(dir.object(), "opaque", b"y").unwrap();
}

fn changed(overlay: &Overlay) -> Vec<String> {
    let changes = overlay.scan().changes;
    changes.iter().map(|it| it.path.to_string()).collect()
}

fn discard(overlay: &mut Overlay, path: &str) -> Outcome<usize> {
    let config = RootConfig {
        scope: Default::default(),
        allowed: Default::default(),
        kind: RootKind::of(&overlay.root)?,
        survey: RootSurvey::with_user_configs(&overlay.root, None, Vec::new())?,
        rule_set: Default::default(),
        own_files: Vec::new(),
    };
    overlay.discard(&Selection::new(vec![rel(path)]), &config)
}

#[test]
fn discarding_one_path_keeps_the_other_changes() {
    let (_root, mut overlay) = overlay();
    write_upper(&overlay, "dir/a", "changed");
    write_upper(&overlay, "dir/b", "changed");
    assert_eq!(discard(&mut overlay, "dir/a").unwrap(), 1);
    assert_eq!(changed(&overlay), ["dir/b"]);
}

#[test]
fn one_file_comes_back_into_a_deleted_directory_and_the_others_stay_deleted() {
    let (_root, mut overlay) = overlay();
    trees::make_whiteout(overlay.upper.dir(), name("dir")).unwrap();
    assert_eq!(changed(&overlay), ["dir", "dir/a", "dir/b"]);
    discard(&mut overlay, "dir/a").unwrap();
    assert_eq!(changed(&overlay), ["dir/b"]);
}

#[test]
fn one_file_comes_back_into_an_opaque_directory_and_the_others_stay_deleted() {
    let (_root, mut overlay) = overlay();
    remake_dir(&overlay);
    discard(&mut overlay, "dir/a").unwrap();
    assert_eq!(changed(&overlay), ["dir/b", "dir/new"]);
}

#[test]
fn nothing_comes_back_beneath_what_has_become_a_file() {
    let (_root, mut overlay) = overlay();
    write_upper(&overlay, "dir", "a file now");
    let failure = discard(&mut overlay, "dir/a").unwrap_err();
    assert!(failure.message.contains("no directory any more"), "{}", failure.message);
}

#[test]
fn tidying_lets_the_hosts_later_edits_show() {
    let (root, mut overlay) = overlay();
    write_upper(&overlay, "dir/a", "1");
    overlay.tidy().unwrap();
    assert!(overlay.upper.dir().names().unwrap().is_empty());
    root.write("dir/a", "edited on the host");
    assert!(changed(&overlay).is_empty());
}

#[test]
fn a_directory_that_the_host_made_later_is_merged_with_the_overlays() {
    let (root, overlay) = overlay();
    fs::remove_dir_all(root.path().join("dir")).unwrap();
    remake_dir(&overlay);
    root.write("dir/later", "");
    assert_eq!(changed(&overlay), ["dir/later", "dir/new"]);
    overlay.merge_late_dirs();
    assert_eq!(changed(&overlay), ["dir/new"]);
}

#[test]
fn a_directory_that_the_overlay_has_replaced_is_not_merged() {
    let (root, mut overlay) = overlay();
    let version = Some(Version::of(&root.open().dir().stat(name("dir")).unwrap()));
    overlay.ledger.0.insert(rel("dir"), Base { version, busy: false });
    remake_dir(&overlay);
    overlay.merge_late_dirs();
    assert_eq!(changed(&overlay), ["dir/a", "dir/b", "dir/new"]);
}
