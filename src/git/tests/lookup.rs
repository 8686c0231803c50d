use super::*;

#[test]
fn files_are_found_by_path_and_directories_are_not() {
    let root = project("sha1");
    let paths = ["file", "dir", "dir/a", "dir/none", "file/x", "other/deep/c"].map(rel);
    let found = repository(&root).objects().files_at(id_of(&root, "HEAD"), &paths);
    let file = |path: &str| (rel(path), (0o100644, id_of(&root, &format!("HEAD:{path}"))));
    assert_eq!(found, Ok(["file", "dir/a", "other/deep/c"].map(file).into()));
}

#[test]
fn a_tree_that_git_never_writes_is_an_error() {
    let root = project("sha1");
    let (blob, dir) = (id_of(&root, "HEAD:file"), id_of(&root, "HEAD:dir"));
    let look = |entries: &[(&str, ObjectId)]| {
        let lines = entries
            .iter()
            .flat_map(|(start, id)| [start.as_bytes(), b"\0", id.as_bytes()].concat());
        root.write("tree", Vec::from_iter(lines));
        let tree = root.git(&["hash-object", "-w", "--literally", "-t", "tree", "tree"]);
        let commit = id(&root.git(&["commit-tree", "-m", "forged", &tree]));
        let found = repository(&root).objects().files_at(commit, &[rel("d/a")]);
        found.map(|found| found.len())
    };
    assert_eq!(look(&[("100644 d.x", blob), ("40000 d", dir)]), Ok(1));
    for entries in [
        [("40000 d", dir), ("40000 d", dir)],
        [("120000 d", blob), ("40000 d", dir)],
        [("40000 e", dir), ("40000 d", dir)],
        [("100644 c", blob), ("100644 d/a", blob)],
    ] {
        assert_eq!(look(&entries), Err(LookupError::Malformed));
    }
    assert_eq!(look(&[("40000 d", id(&"1".repeat(40)))]), Err(LookupError::Missing));
}
