use std::time::{Duration, UNIX_EPOCH};

use super::*;
use crate::git::index::new_entry;

fn index(root: &TempRoot) -> Index {
    repository(root).index().unwrap()
}

fn set_time(root: &TempRoot, path: &str, seconds: u64) {
    let file = std::fs::File::open(root.path().join(path)).unwrap();
    file.set_modified(UNIX_EPOCH + Duration::from_secs(seconds)).unwrap();
}

/// No entry counts as racy, so every byte has to be git's.
fn assert_written_as_by_git(root: &TempRoot) {
    set_time(root, ".git/index", u32::MAX.into());
    assert!(!index(root).has_false_trees());
    assert_eq!(
        index(root).to_bytes(),
        std::fs::read(root.path().join(".git/index")).unwrap()
    );
}

#[test]
fn every_version_is_written_byte_for_byte_as_git_does() {
    for hash in ["sha1", "sha256"] {
        let root = project(hash);
        assert_written_as_by_git(&root);
        for length in (1..10).chain([200]) {
            root.write(&format!("dir/{}", "n".repeat(length)), "");
        }
        root.git(&["add", "--intent-to-add", "dir"]);
        root.git(&["update-index", "--assume-unchanged", "file"]);
        root.git(&["update-index", "--skip-worktree", "dir/a"]);
        for version in ["3", "4"] {
            root.git(&["update-index", "--index-version", version]);
            assert_written_as_by_git(&root);
        }
    }
}

#[test]
fn conflicts_are_written_and_so_are_resolved_ones() {
    let root = project("sha1");
    let commits = ["ours", "theirs"].map(|content| {
        root.write("file", content);
        root.commit()
    });
    root.git(&["reset", "-q", "--hard", &commits[0]]);
    root.git(&["read-tree", "-m", "HEAD~", "HEAD", &commits[1]]);
    assert_eq!(index(&root).at(b"file").len(), 3);
    assert_written_as_by_git(&root);
    root.git(&["add", "file"]);
    assert_written_as_by_git(&root);
}

#[test]
fn a_split_index_is_written_whole() {
    let root = project("sha1");
    root.git(&["update-index", "--split-index"]);
    root.write("added", "");
    root.git(&["-c", "splitIndex.maxPercentChange=100", "add", "added"]);
    let (listed, shared) = (
        root.git(&["ls-files", "-s"]),
        root.git(&["rev-parse", "--shared-index-path"]),
    );
    root.write(".git/index", index(&root).to_bytes());
    remove(&root, &shared);
    assert_eq!(root.git(&["ls-files", "-s"]), listed);
}

#[test]
fn a_sparse_index_is_written_as_it_is_or_expanded() {
    let root = project("sha1");
    root.git(&["sparse-checkout", "set", "--sparse-index", "dir"]);
    assert_written_as_by_git(&root);
    let listed = root.git(&["ls-files", "-st"]);
    let mut expanded = index(&root);
    expanded.expand_sparse(&mut repository(&root).objects()).unwrap();
    assert_eq!(expanded.at(b"other/deep/c").len(), 1);
    root.write(".git/index", expanded.to_bytes());
    assert_eq!(root.git(&["ls-files", "-st"]), listed);
    assert_eq!(root.git(&["status", "--porcelain"]), "");
}

#[test]
fn git_commits_the_edited_entries_and_not_the_trees_that_it_remembered() {
    let root = project("sha1");
    let before = index(&root);
    let mut edited = before.clone();
    let entry = new_entry(0o100755, id_of(&root, "HEAD:file"));
    for path in ["dir/a", "file/inside", "other"] {
        edited.set(path.as_bytes(), [entry.clone()]);
    }
    edited.set(b"dir/b", []);
    assert!(edited.has_false_trees());
    let differences = Vec::from_iter(before.differences(&edited)).join(&b' ');
    assert_eq!(differences, b"dir/a dir/b file file/inside other other/deep/c");
    root.write(".git/index", edited.to_bytes());
    let tree = root.git(&["write-tree"]);
    let listed = root.git(&["ls-tree", "-r", "--format=%(objectmode) %(path)", &tree]);
    assert_eq!(listed, "100755 dir/a\n100755 file/inside\n100755 other");
}

#[test]
fn a_file_that_changed_in_the_second_of_its_entry_does_not_come_to_look_clean() {
    let root = project("sha1");
    root.git(&["config", "core.trustCtime", "false"]);
    set_time(&root, "file", 1000);
    root.git(&["add", "file"]);
    root.write("file", "FILE");
    set_time(&root, "file", 1000);
    set_time(&root, ".git/index", 1000);
    root.write(".git/index", index(&root).to_bytes());
    assert_eq!(root.git(&["diff", "--name-only"]), "file");
}
