//! Reading and moving refs, in files and in a reftable.

use super::*;
use crate::git::refs::{FileEdit, RefError, RefMove, RefUpdate, holds_refs};

/// A repository with two commits and a linked worktree, for each format of refs and each hash.
fn projects() -> impl Iterator<Item = TempRoot> {
    let kinds = [("files", "sha1"), ("reftable", "sha1"), ("reftable", "sha256")];
    kinds.into_iter().filter_map(|(format, hash)| {
        let root = TempRoot::with_new_git()?;
        root.git(&[
            "init",
            "-q",
            "--template=",
            "-b",
            "main",
            "--object-format",
            hash,
            "--ref-format",
            format,
        ]);
        root.write(".gitignore", "linked");
        root.commit();
        root.commit();
        root.git(&["worktree", "add", "-q", "-b", "side", "linked", "HEAD~"]);
        Some(root)
    })
}

fn to(root: &TempRoot, name: &str, new: Option<&str>) -> RefMove {
    RefMove {
        name: rel(name),
        old: repository(root).all_refs().unwrap().0.remove(&rel(name)),
        new: new.map(Vec::from),
    }
}

fn edits(root: &TempRoot, update: &RefUpdate) -> Result<Vec<FileEdit>, RefError> {
    repository(root).edits_for(update, &mut repository(root).objects())
}

/// Writes the edits, and returns the moves that were foretold for each.
fn carry_out(root: &TempRoot, update: &RefUpdate) -> Vec<RefMove> {
    let mut foretold = Vec::new();
    for (path, content) in edits(root, update).unwrap() {
        let moves = repository(root).moves_if(&path, content.as_deref()).unwrap();
        assert!(moves.is_empty() || holds_refs(&path));
        foretold.extend(moves);
        match content {
            Some(content) => root.write(&format!(".git/{path}"), content),
            None => remove(root, &format!(".git/{path}")),
        }
    }
    foretold.sort_by(|one, other| one.name.cmp(&other.name));
    foretold
}

#[test]
fn every_worktree_has_its_own_refs_and_the_common_ones() {
    for root in projects() {
        root.git(&["-C", "linked", "update-ref", "refs/bisect/bad", "HEAD"]);
        root.git(&["update-ref", "refs/bisect/good", "HEAD"]);
        root.git(&["symbolic-ref", "refs/remotes/origin/HEAD", "refs/heads/side"]);
        root.git(&["tag", "-m", "one", "v1"]);
        for top in [".", "linked"] {
            let repository = repository_at(&root, top.trim_matches('.'));
            let refs = repository.refs().unwrap();
            let lines = refs
                .0
                .keys()
                .map(|name| format!("{} {name}", refs.resolve(name).unwrap()));
            let shown = root.git(&["-C", top, "show-ref", "--head"]);
            assert_eq!(Vec::from_iter(lines).join("\n"), shown);
            assert_eq!(repository.head().unwrap(), refs.head_commit());
        }
        let all = repository_at(&root, "linked").all_refs().unwrap();
        assert_eq!(all.current(), rel("refs/heads/main"));
        assert_eq!(all.resolve(&rel("worktrees/linked/HEAD")), Some(id_of(&root, "side")));
        root.git(&["checkout", "-q", "--orphan", "unborn"]);
        assert_eq!(repository(&root).head(), Ok(None));
    }
}

#[test]
fn refs_move_as_they_are_told_and_as_is_foretold() {
    for root in projects() {
        root.git(&["tag", "-m", "one", "v1"]);
        root.git(&["branch", "packed"]);
        root.git(&["pack-refs", "--all"]);
        let [first, second, tag] = ["HEAD~", "HEAD", "v1"].map(|name| root.git(&["rev-parse", name]));
        let before = repository(&root).all_refs().unwrap();
        let moves = vec![
            to(&root, "HEAD", Some("ref: refs/heads/packed/new")),
            to(&root, "refs/heads/main", Some(&first)),
            to(&root, "refs/heads/packed", None),
            to(&root, "refs/heads/packed/new", Some(&second)),
            to(&root, "refs/tags/v2", Some(&tag)),
            to(&root, "worktrees/linked/HEAD", Some(&second)),
        ];
        let update = RefUpdate {
            moves: moves.clone(),
            message: "put back".into(),
            stashes: None,
        };
        assert_eq!(carry_out(&root, &update), moves);
        assert_eq!(before.moves_to(&repository(&root).all_refs().unwrap()), moves);
        let now = root.git(&[
            "rev-parse",
            "HEAD",
            "main",
            "main@{1}",
            "v2^{}",
            "worktrees/linked/HEAD",
        ]);
        assert_eq!(now, [&*second, &first, &second, &second, &second].join("\n"));
        assert_eq!(root.git(&["log", "-g", "-1", "--format=%gs", "main"]), "put back");
        root.git(&["fsck", "--strict"]);
        assert_eq!(edits(&root, &update), Err(RefError::MovedMeanwhile));
        let moves = vec![to(&root, "refs/heads/main/beneath", Some(&first))];
        assert_eq!(edits(&root, &RefUpdate { moves, ..update }), Err(RefError::CannotMove));
    }
}

#[test]
fn a_stash_is_taken_out_of_the_list_and_put_back() {
    for root in projects() {
        for name in ["one", "two", "three"] {
            root.write(".gitignore", format!("linked\n{name}"));
            root.git(&["stash", "-q", "-m", name]);
        }
        let listed = || root.git(&["stash", "list", "--date=raw", "--format=%H %gn %ge %gd %gs"]);
        let stashes = || repository(&root).stashes(&mut repository(&root).objects()).unwrap();
        let (all, shown) = (stashes(), listed());
        for kept in [&[0, 2][..], &[], &[0, 1, 2]] {
            let wanted = Vec::from_iter(kept.iter().map(|&at| all[at].clone()));
            let update = RefUpdate {
                stashes: Some(wanted.clone()),
                ..RefUpdate::default()
            };
            carry_out(&root, &update);
            assert_eq!(stashes(), wanted);
            let lines = kept.iter().rev().map(|at| shown.lines().nth(2 - at).unwrap());
            assert_eq!(listed(), Vec::from_iter(lines).join("\n"));
        }
    }
}

#[test]
fn what_git_would_not_write_is_an_error() {
    let root = project("sha1");
    let id = id_of(&root, "HEAD");
    for (path, content) in [
        ("HEAD", "ref: ORIG_HEAD".into()),
        ("refs/heads/main", format!("{id} and more")),
        ("refs/heads/main", String::new()),
        ("worktrees/w/refs/replace/a", id.to_string()),
        ("packed-refs", format!("{id} refs/tags/a\n{id} refs/tags/a\n")),
        ("packed-refs", format!("{id}\trefs/replace/a\n")),
        (
            "packed-refs",
            format!("# pack-refs with: sorted \n{id} refs/tags/b\n{id} refs/tags/a\n"),
        ),
        ("reftable/tables.list", "../../../outside.ref\n".into()),
    ] {
        let moves = repository(&root).moves_if(&rel(path), Some(content.as_bytes()));
        assert_eq!(moves, Err(RefError::Damaged), "{path}: {content}");
    }
}

#[test]
fn a_change_of_format_moves_refs() {
    let root = project("sha1");
    let config = root.read(".git/config").unwrap() + "[extensions]\nrefStorage = reftable\n";
    let moves = repository(&root).moves_if(&rel("config"), Some(config.as_bytes()));
    assert_eq!(
        moves.unwrap(),
        [to(&root, "HEAD", None), to(&root, "refs/heads/main", None)]
    );
}

#[test]
fn a_reftable_hides_no_replacement_and_is_not_read_through_a_link() {
    let Some(root) = TempRoot::reftable_repository() else {
        return;
    };
    let name = format!("refs/replace/{}", root.commit());
    root.git(&["update-ref", &name, "HEAD"]);
    assert!(repository(&root).refs().unwrap().get(&rel(&name)).is_some());
    // Git lists no symbolic ref that leads nowhere, and this one does only in the copy.
    root.git(&["symbolic-ref", "refs/replace/hidden", "FETCH_HEAD"]);
    assert_eq!(repository(&root).refs(), Err(RefError::Damaged));

    root.git(&["symbolic-ref", "--delete", "refs/replace/hidden"]);
    let list = root.read(".git/reftable/tables.list").unwrap();
    let table = format!(".git/reftable/{}", list.lines().next().unwrap());
    std::fs::rename(root.path().join(&table), root.beside("table")).unwrap();
    root.symlink(&table, root.beside("table").to_str().unwrap());
    assert!(repository(&root).head().is_err());
    remove(&root, &table);
    root.write(&table, "REFT junk");
    assert_eq!(repository(&root).refs(), Err(RefError::Damaged));
}

#[test]
fn an_autostash_in_a_reftable_is_foretold() {
    let Some(root) = TempRoot::reftable_repository() else {
        return;
    };
    let commit = id(&root.commit());
    let path = rel("reftable/tables.list");
    root.git(&["update-ref", "MERGE_AUTOSTASH", "HEAD"]);
    let list = root.read(".git/reftable/tables.list").unwrap();
    let foretold = || repository(&root).autostash_if(&path, Some(list.as_bytes()));
    assert_eq!(foretold(), Ok(None));
    root.write(".git/reftable/tables.list", "");
    assert_eq!(foretold(), Ok(Some(commit)));

    root.write(".git/reftable/tables.list", &list);
    root.git(&["symbolic-ref", "MERGE_AUTOSTASH", "refs/heads/later"]);
    assert_eq!(
        repository(&root).autostash_if(&rel("reftable/other.ref"), None),
        Err(RefError::Damaged)
    );
}

#[test]
fn a_stopped_pick_in_a_reftable_is_a_ref() {
    let Some(root) = TempRoot::reftable_repository() else {
        return;
    };
    root.commit();
    let before = repository(&root).all_refs().unwrap();
    root.git(&["update-ref", "CHERRY_PICK_HEAD", "HEAD"]);
    let moves = repository(&root).all_refs().unwrap().moves_to(&before);
    assert_eq!(moves, [to(&root, "CHERRY_PICK_HEAD", None)]);
    carry_out(
        &root,
        &RefUpdate {
            moves,
            ..RefUpdate::default()
        },
    );
    assert_eq!(
        root.git(&["for-each-ref", "--include-root-refs", "CHERRY_PICK_HEAD"]),
        ""
    );
}
