use super::*;
use crate::git::refs::{RefTable, packed_without};

fn listed(table: &RefTable) -> String {
    let text = String::from_utf8(table.to_packed()).unwrap();
    Vec::from_iter(text.lines().skip(1)).join("\n")
}

#[test]
fn refs_are_as_git_lists_them_however_they_are_packed() {
    let root = project("sha1");
    let commits = [root.commit(), root.commit(), root.commit()];
    let names = [
        "refs/heads/a",
        "refs/heads/b/c",
        "refs/tags/v1",
        "refs/remotes/origin/a",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..16 {
        let name = names[random.usize(..names.len())];
        match random.u8(..5) {
            0 => root.git(&["pack-refs", "--all"]),
            1 => root.git(&["update-ref", "-d", name]),
            _ => root.git(&["update-ref", name, &commits[random.usize(..3)]]),
        };
        assert_eq!(listed(&repository(&root).refs().unwrap()), root.git(&["show-ref"]));
    }
}

#[test]
fn head_is_read_loose_packed_and_detached() {
    for hash in ["sha1", "sha256"] {
        let root = project(hash);
        let expected = Some(id_of(&root, "HEAD"));
        for step in [
            &["status"][..],
            &["pack-refs", "--all"],
            &["checkout", "-q", "--detach"],
        ] {
            root.git(step);
            assert_eq!(repository(&root).head(), Ok(expected), "{step:?}");
            assert_eq!(repository(&root).refs().unwrap().head_commit(), expected, "{step:?}");
        }
    }
}

#[test]
fn there_is_no_head_before_the_first_commit() {
    let root = TempRoot::repository();
    assert_eq!(repository(&root).head(), Ok(None));
    assert_eq!(repository(&root).refs().unwrap().current(), rel("refs/heads/main"));
}

#[test]
fn a_linked_worktree_has_its_own_head_and_the_common_branches() {
    let root = project("sha1");
    root.git(&["worktree", "add", "-q", "-b", "side", "linked"]);
    root.git(&["commit", "-q", "--allow-empty", "-m", "later"]);
    let linked = repository_at(&root, "linked");
    assert_eq!(linked.head(), Ok(Some(id_of(&root, "side"))));
    assert_eq!(linked.refs().unwrap().current(), rel("refs/heads/side"));
    assert_eq!(
        linked.refs().unwrap().id(&rel("refs/heads/main")),
        Some(id_of(&root, "main"))
    );
}

#[test]
fn branches_of_worktrees_and_rebases_are_in_use() {
    let root = project("sha1");
    root.git(&["worktree", "add", "-q", "-b", "side", "linked"]);
    root.write(".git/rebase-merge/head-name", "refs/heads/topic\n");
    let expected = [
        ("refs/heads/side", "worktrees/linked/HEAD"),
        ("refs/heads/topic", "rebase-merge/head-name"),
    ];
    assert_eq!(
        repository(&root).branches_in_use(),
        expected.map(|(branch, file)| (rel(branch), rel(file)))
    );
}

#[test]
fn a_damaged_head_is_an_error_and_not_an_empty_history() {
    let root = project("sha1");
    root.write(".git/refs/heads/loop", "ref: refs/heads/loop\n");
    root.write(".git/packed-refs", "junk refs/heads/packed\n");
    for head in [
        "junk",
        "ref: refs/heads/loop",
        "ref: refs/heads/packed",
        "ref: ../../file",
    ] {
        root.write(".git/HEAD", head);
        assert!(repository(&root).head().is_err(), "{head}");
    }
}

#[test]
fn a_planted_reftable_does_not_count() {
    let root = project("sha1");
    root.write(".git/reftable/tables.list", "");
    assert_eq!(repository(&root).head(), Ok(Some(id_of(&root, "HEAD"))));
}

#[test]
fn locks_links_and_forged_names_are_no_refs() {
    let root = project("sha1");
    let before = repository(&root).refs().unwrap();
    let commit = id_of(&root, "HEAD");
    root.write(".git/refs/heads/main.lock", commit.to_string());
    root.symlink(".git/refs/heads/link", "main");
    root.write(
        ".git/packed-refs",
        format!("{commit} refs/../config\n{commit} hooks/pre-commit\n"),
    );
    assert_eq!(repository(&root).refs().unwrap(), before);
}

#[test]
fn git_reads_the_packed_refs_that_are_written_here() {
    let root = project("sha1");
    root.git(&["branch", "side"]);
    let before = root.git(&["show-ref"]);
    root.write(".git/packed-refs", repository(&root).refs().unwrap().to_packed());
    remove(&root, ".git/refs/heads");
    assert_eq!(root.git(&["show-ref"]), before);
}

#[test]
fn a_packed_tag_goes_together_with_its_peeled_line() {
    let root = project("sha1");
    root.git(&["tag", "-m", "one", "v1"]);
    root.git(&["tag", "-m", "two", "v2"]);
    root.git(&["pack-refs", "--all"]);
    let text = root.read(".git/packed-refs").unwrap();
    let left = packed_without(text.as_bytes(), |name| *name == rel("refs/tags/v1"));
    root.git(&["tag", "-d", "v1"]);
    assert_eq!(String::from_utf8(left).ok(), root.read(".git/packed-refs"));
}
