use super::*;

fn listed(index: Index) -> String {
    let mut entries = index.entries;
    entries.sort_by_key(|(path, entry)| (path.clone(), entry.stage_raw()));
    let lines = entries.iter().map(|(path, entry)| {
        format!(
            "{:06o} {} {}\t{}",
            entry.mode.bits(),
            entry.id,
            entry.stage_raw(),
            path.escape_ascii()
        )
    });
    Vec::from_iter(lines).join("\n")
}

/// All three ways to an index give what git lists.
fn assert_as_git(root: &TempRoot) {
    let expected = root.git(&["ls-files", "--stage", "--sparse"]);
    let repository = repository(root);
    assert_eq!(listed(repository.index().unwrap()), expected);
    let file = repository.index_file().unwrap();
    assert_eq!(listed(Index::of_file(repository.git_dir(), &file).unwrap()), expected);
    let dir = root.open().dir().clone();
    let hash = crate::git::config::object_hash(&dir, &rel(".git")).unwrap();
    assert_eq!(listed(Index::read(&dir, &rel(".git"), hash).unwrap()), expected);
}

fn staged(root: &TempRoot) -> Index {
    repository(root).index().unwrap()
}

/// What is staged if `path` gets `content` after the last commit.
fn staged_with(root: &TempRoot, path: &str, content: &str) -> Index {
    root.write(path, content);
    root.git(&["add", "--all"]);
    let staged = staged(root);
    root.git(&["reset", "-q", "--hard"]);
    staged
}

#[test]
fn every_version_is_read_with_either_hash() {
    for hash in ["sha1", "sha256"] {
        let root = project(hash);
        assert_as_git(&root);
        // Names of every length modulo eight, and one whose length needs two bytes in version 4.
        for length in (1..10).chain([200]) {
            root.write(&format!("dir/{}", "n".repeat(length)), "");
        }
        root.git(&["add", "--intent-to-add", "dir"]);
        for version in ["3", "4"] {
            root.git(&["update-index", "--index-version", version]);
            assert_as_git(&root);
        }
    }
}

#[test]
fn a_split_index_is_put_together() {
    let root = project("sha1");
    root.git(&["config", "splitIndex.maxPercentChange", "100"]);
    root.git(&["update-index", "--split-index"]);
    root.write("dir/a", "changed");
    root.write("added", "");
    remove(&root, "dir/b");
    root.git(&["add", "--all"]);
    assert_as_git(&root);
}

#[test]
fn a_split_index_without_its_shared_part_is_an_error() {
    let root = project("sha1");
    root.git(&["update-index", "--split-index"]);
    remove(&root, &root.git(&["rev-parse", "--shared-index-path"]));
    assert!(repository(&root).index().is_err());
}

#[test]
fn a_sparse_index_keeps_its_directories() {
    let root = project("sha1");
    root.git(&["sparse-checkout", "set", "--sparse-index", "dir"]);
    assert!(listed(repository(&root).index().unwrap()).ends_with("other/"));
    assert_as_git(&root);
}

#[test]
fn the_tables_for_threads_that_git_writes_are_accepted() {
    let root = project("sha1");
    for version in ["2", "4"] {
        root.git(&[
            "-c",
            "index.threads=3",
            "update-index",
            "--index-version",
            version,
            "--force-write-index",
        ]);
        let content = std::fs::read(root.path().join(".git/index")).unwrap();
        assert!(memchr::memmem::find(&content, b"IEOT").is_some());
        assert_as_git(&root);
    }
}

#[test]
fn a_conflict_has_its_stages_and_is_remembered_once_resolved() {
    let root = project("sha1");
    let commits = ["ours", "theirs"].map(|content| {
        root.write("file", content);
        root.commit()
    });
    root.git(&["reset", "-q", "--hard", &commits[0]]);
    root.git(&["read-tree", "-m", "HEAD~", "HEAD", &commits[1]]);
    assert!(root.git(&["ls-files", "--unmerged"]).contains("3\tfile"));
    assert_as_git(&root);
    root.git(&["add", "file"]);
    assert_eq!(
        Vec::from_iter(repository(&root).index().unwrap().resolved_names()),
        [b"file"]
    );
}

#[test]
fn without_an_index_nothing_is_tracked() {
    assert!(repository(&TempRoot::repository()).index().unwrap().entries.is_empty());
}

#[test]
fn the_config_decides_on_the_hash_as_it_does_for_git() {
    let root = project("sha1");
    root.write(".git/config", "[extensions]\nobjectFormat = sha256\n");
    assert!(repository(&root).index().is_err());
}

#[test]
fn a_fresh_checkout_stages_its_commit() {
    let root = project("sha1");
    let committed = Index::of_commit(
        &mut repository(&root).objects(),
        gix_hash::Kind::Sha1,
        Some(id_of(&root, "HEAD")),
    )
    .unwrap();
    assert!(committed.differences(&staged(&root)).is_empty());
    assert_eq!(
        Vec::from_iter(committed.differences(&staged_with(&root, "file", "new"))),
        [b"file"]
    );
}

#[test]
fn git_reads_a_merge_of_changes_to_different_paths() {
    let root = project("sha1");
    let base = staged(&root);
    let (merged, clashes) = staged_with(&root, "file", "ours").merged(&base, &staged_with(&root, "new", "theirs"));
    assert!(!clashes);
    root.write(".git/index", merged.to_bytes());
    assert_eq!(root.git(&["diff", "--cached", "--name-status"]), "M\tfile\nA\tnew");
}

#[test]
fn two_changes_to_one_path_clash_unless_they_agree() {
    let root = project("sha1");
    let base = staged(&root);
    let [ours, theirs] = ["ours", "theirs"].map(|content| staged_with(&root, "file", content));
    let (merged, clashes) = ours.merged(&base, &theirs);
    assert!(clashes && merged.staged(b"file") == theirs.staged(b"file"));
    assert!(!ours.merged(&base, &ours).1);
}

#[test]
fn a_file_gives_way_to_a_directory_of_its_name() {
    let root = project("sha1");
    let base = staged(&root);
    let (merged, clashes) = staged_with(&root, "x", "").merged(&base, &staged_with(&root, "x/y", ""));
    assert!(clashes && merged.staged(b"x").is_empty() && !merged.staged(b"x/y").is_empty());
}

#[test]
fn a_refresh_is_told_from_staging_without_reading_the_entries() {
    for version in ["2", "4"] {
        let root = project("sha1");
        root.git(&["update-index", "--index-version", version]);
        let content = || std::fs::read(root.path().join(".git/index")).unwrap();
        let before = content();
        let is_refreshed = || crate::git::index::is_only_refreshed(&before, &content(), gix_hash::Kind::Sha1);
        let file = std::fs::File::open(root.path().join("file")).unwrap();
        file.set_modified(std::time::UNIX_EPOCH).unwrap();
        root.git(&["status"]);
        assert!(content() != before && is_refreshed());
        root.git(&["update-index", "--chmod=+x", "file"]);
        assert!(!is_refreshed());
    }
}
