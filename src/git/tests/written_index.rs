use std::time::{Duration, UNIX_EPOCH};

use super::*;
use crate::git::index::{is_shared_index, new_entry};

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
fn what_git_never_writes_is_a_flaw() {
    let root = project("sha1");
    let before = index(&root);
    let flaw_with = |path: &str, mode, at_start: bool| {
        let mut forged = before.clone();
        let entry = (path.into(), new_entry(mode, id_of(&root, "HEAD:file")));
        let place = forged.entries.partition_point(|other| !at_start && other.0 < entry.0);
        forged.entries.insert(place, entry);
        let read = Index::from_bytes_of_any_hash(&forged.to_bytes(), 0, root.open().dir());
        read.unwrap().flaw(&before)
    };
    assert_eq!(flaw_with("new", 0o100644, false), None);
    assert_eq!(flaw_with("new/", 0o40000, false), None);
    assert!(flaw_with("new", 0o100644, true).is_some());
    for path in [
        "file",
        "file/x",
        "dir",
        "../x",
        "/x",
        ".git/hooks/x",
        "a/.GIT/x",
        "a//b",
        "a/./b",
        "new/",
    ] {
        assert!(flaw_with(path, 0o100644, false).is_some(), "{path}");
    }
    for (path, mode) in [
        ("new", 0o100600),
        ("new", 0o40000),
        ("dir/", 0o40000),
        ("file/", 0o40000),
    ] {
        assert!(flaw_with(path, mode, false).is_some(), "{path} {mode:o}");
    }
}

#[test]
fn a_shared_index_has_the_content_that_its_name_says() {
    let root = project("sha1");
    root.git(&["update-index", "--split-index"]);
    let path = root.git(&["rev-parse", "--shared-index-path"]);
    let mut content = std::fs::read(root.path().join(&path)).unwrap();
    let name = path.strip_prefix(".git/").unwrap().as_bytes();
    assert!(is_shared_index(name, &content));
    content[60] ^= 1;
    assert!(!is_shared_index(name, &content));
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
