use gix_object::Kind::{Blob, Commit};

use super::*;

/// Commits one file in several similar versions, which git then packs as deltas.
fn history(hash: &str, by_offset: bool) -> (TempRoot, Vec<(ObjectId, String)>) {
    let root = project(hash);
    let mut random = fastrand::Rng::with_seed(2);
    let mut lines = Vec::from_iter((0..300).map(|_| format!("{}\n", random.u64(..))));
    let mut texts = Vec::new();
    for version in 0..6 {
        lines.insert(random.usize(..lines.len()), format!("version {version}\n"));
        root.write(&format!("v{version}"), lines.concat());
        texts.push(lines.concat());
    }
    root.commit();
    root.git(&[
        "-c",
        &format!("repack.useDeltaBaseOffset={by_offset}"),
        "repack",
        "-adfq",
    ]);
    let bases = root.git(&["cat-file", "--batch-all-objects", "--batch-check=%(deltabase)"]);
    assert!(bases.contains(|digit| matches!(digit, '1'..='9')), "git made no delta");
    let ids = root.git(&["hash-object", "v0", "v1", "v2", "v3", "v4", "v5"]);
    let versions = ids.lines().map(id).zip(texts).collect();
    (root, versions)
}

fn assert_reads_history(hash: &str, by_offset: bool) {
    let (root, versions) = history(hash, by_offset);
    let mut objects = repository(&root).objects();
    for (id, text) in versions {
        assert_eq!(objects.read(id, Blob), Some(text.into_bytes()));
    }
}

fn loose_path(id: ObjectId) -> String {
    let hex = id.to_string();
    format!(".git/objects/{}/{}", &hex[..2], &hex[2..])
}

#[test]
fn a_loose_object_is_read_only_as_its_own_kind() {
    let root = project("sha1");
    let blob = id_of(&root, "HEAD:dir/a");
    assert_eq!(repository(&root).objects().read(blob, Blob), Some(b"dir/a".into()));
    assert_eq!(repository(&root).objects().read(blob, Commit), None);
}

#[test]
fn deltas_by_offset_are_undone() {
    assert_reads_history("sha1", true);
}

#[test]
fn deltas_by_id_are_undone() {
    assert_reads_history("sha1", false);
}

#[test]
fn packs_of_sha256_are_read() {
    assert_reads_history("sha256", false);
}

#[test]
fn a_damaged_pack_gives_the_right_content_or_none() {
    let (root, versions) = history("sha1", true);
    let mut random = fastrand::Rng::with_seed(3);
    let mut failures = 0;
    for file in std::fs::read_dir(root.path().join(".git/objects/pack")).unwrap() {
        let path = file.unwrap().path();
        let whole = std::fs::read(&path).unwrap();
        for _ in 0..30 {
            let mut damaged = whole.clone();
            damaged[random.usize(..whole.len())] = random.u8(..);
            std::fs::remove_file(&path).unwrap();
            std::fs::write(&path, damaged).unwrap();
            let (id, text) = &versions[random.usize(..versions.len())];
            match repository(&root).objects().read(*id, Blob) {
                Some(content) => assert_eq!(content, text.as_bytes()),
                None => failures += 1,
            }
        }
        std::fs::write(&path, whole).unwrap();
    }
    assert!(failures > 0);
}

#[test]
fn an_object_under_another_id_is_not_read() {
    let root = project("sha1");
    let [secret, public] = ["HEAD:dir/a", "HEAD:dir/b"].map(|name| id_of(&root, name));
    std::fs::rename(
        root.path().join(loose_path(secret)),
        root.path().join(loose_path(public)),
    )
    .unwrap();
    assert_eq!(repository(&root).objects().read(public, Blob), None);
}

#[test]
fn a_hidden_object_is_not_read() {
    let root = project("sha1");
    let blob = id_of(&root, "HEAD:file");
    let is_hidden = |path: &RelPath| *path == rel(&loose_path(blob));
    let repository = places(&root).repository_at(&absolute(&root, ""), &is_hidden).unwrap();
    assert_eq!(repository.objects().read(blob, Blob), None);
    assert!(repository.objects().has_commit(id_of(&root, "HEAD")));
}

#[test]
fn borrowed_objects_are_noticed_and_not_read() {
    let root = project("sha1");
    root.git(&["clone", "-q", "--shared", "--template=", ".", "clone"]);
    let clone = repository_at(&root, "clone");
    assert!(clone.borrows_objects() && !repository(&root).borrows_objects());
    assert!(!clone.objects().has_commit(id_of(&root, "HEAD")));
    assert!(
        clone
            .objects()
            .or(repository(&root).objects())
            .has_commit(id_of(&root, "HEAD"))
    );
}

#[test]
fn the_files_of_a_commit_are_as_git_lists_them() {
    let root = project("sha1");
    root.symlink("dir/link", "a");
    let commit = id(&root.commit());
    let mut lines = Vec::new();
    let add = |path: &[u8], mode, id| lines.push(format!("{} {mode:o} {id}", path.escape_ascii()));
    repository(&root).objects().each_file(commit, add).unwrap();
    lines.sort();
    assert_eq!(
        lines.join("\n"),
        root.git(&["ls-tree", "-r", "--format=%(path) %(objectmode) %(objectname)", "HEAD"])
    );
}

#[test]
fn ancestry_is_as_git_lists_it() {
    let root = project("sha1");
    let mut commits = vec![root.commit()];
    let mut random = fastrand::Rng::with_seed(4);
    for number in 0..8 {
        let [first, second] = [(); 2].map(|()| &commits[random.usize(..commits.len())]);
        let message = number.to_string();
        commits.push(root.git(&["commit-tree", "HEAD^{tree}", "-m", &message, "-p", first, "-p", second]));
    }
    let mut objects = repository(&root).objects();
    for tip in &commits {
        let history = root.git(&["rev-list", tip]);
        for commit in &commits {
            assert_eq!(objects.leads_to([id(tip)], id(commit)), history.contains(commit));
        }
    }
}

#[test]
fn a_pruned_parent_is_a_missing_ancestor() {
    let root = project("sha1");
    let first = id_of(&root, "HEAD");
    let tip = id(&root.commit());
    assert!(repository(&root).objects().missing_ancestors([tip]).is_empty());
    remove(&root, &loose_path(first));
    assert_eq!(repository(&root).objects().missing_ancestors([tip]), [first]);
}

#[test]
fn a_checkout_may_have_other_line_ends_than_its_blob() {
    let root = TempRoot::repository();
    root.write("file", "a\nb\n");
    let blob = id(&root.git(&["hash-object", "file"]));
    assert!(is_blob(blob, b"a\nb\n") && !is_blob(blob, b"a\r\nb\r\n"));
    assert!(is_checkout_of(blob, b"a\r\nb\r\n") && !is_checkout_of(blob, b"a\nc\n"));
}
