//! The checks on content, against what real git does with the result.

use std::process::Command;

use super::unfinished::{harmless_conflicts, is_harmless};
use super::{NamesOnly, refs, withheld};
use crate::rules::{GitRole, Preset, RuleSet, Rules, Site};
use crate::testing::{TempRoot, rel};

const ID: &str = "1111111111111111111111111111111111111111";

fn rules() -> Rules {
    let set = RuleSet {
        hide: Vec::new(),
        protect: Vec::new(),
        preset: Preset::Agent,
    };
    Rules::new(set, Site::default()).unwrap()
}

fn with_names<T>(judge: impl FnOnce(&NamesOnly<'_>) -> T) -> T {
    let (root, rules) = (TempRoot::new(), rules());
    let file = rules.git_files_at(&rel(".git/index")).remove(0);
    judge(&NamesOnly::new(&rules, &root.open(), &file))
}

fn lands(name: &str, old: &str, new: &str) -> bool {
    with_names(|names| is_harmless(&rel(name), old.as_bytes(), new.as_bytes(), names))
}

#[test]
fn each_file_has_its_role() {
    let role = |path| rules().git_files_at(&rel(path)).first().map(|file| file.role);
    let roles = [
        (".git/index", Some(GitRole::Index)),
        ("a/b.git/worktrees/w/index", Some(GitRole::Index)),
        (".git/modules/a/b/HEAD", Some(GitRole::Ref)),
        (".git/refs/heads/x.git/index", Some(GitRole::Ref)),
        (".git/index.lock.lock", Some(GitRole::Draft)),
        (".git/next-index-12.lock", Some(GitRole::Draft)),
        (".git/packed-refs.new", Some(GitRole::Draft)),
        (".git/reftable/0x1-0x1-ab.ref.Ab12Cd", Some(GitRole::Draft)),
        (".git/reftable/0x1-0x1-ab.ref", Some(GitRole::Reftable)),
        (".git/rebase-merge/name-of-a-later-git", Some(GitRole::Unfinished)),
        (".git/rebase-merge/.git-rebase-todo.swp", None),
        (".git/rebase-merge/done", None),
        (".git/logs/HEAD", None),
        (".git/index.bak", None),
        (".git/lfs/index", None),
        ("src/refs/index", None),
    ];
    for (path, expected) in roles {
        assert_eq!(role(path), expected, "{path}");
    }
}

#[test]
fn what_an_ordinary_command_writes_is_harmless() {
    let ordinary = [
        (
            "git-rebase-todo",
            "pick 1a2b # exec\n\n# exec x\n; x y\nfixup -C 12ab\nlabel l\nmerge -C 12 l\nu refs/heads/b\n",
        ),
        ("strategy", "ort\n"),
        ("strategy_opts", " --theirs \"find-renames=50\" '--patience'\n"),
        ("gpg_sign_opt", "-S\n"),
        ("head-name", "detached HEAD\n"),
        ("opts", "[options]\n\trecord-origin = true\n\tstrategy-option = ours\n"),
        ("apply-opt", " '--whitespace=fix' '-p2'\n"),
        (
            "0001",
            "Subject: x\nContent-Transfer-Encoding: 8bit\n---\ndiff --git a/a b a/a b\n--- a/a b\t\n+.envrc\n",
        ),
        ("BISECT_START", "main\n"),
    ];
    for (name, content) in ordinary {
        assert!(lands(name, "", content), "{name}");
    }
}

#[test]
fn commands_strategies_and_ways_to_guarded_paths_are_not() {
    let update = format!("refs/replace/{ID}\n{ID}\n{ID}\n");
    let harmful = [
        ("git-rebase-todo", "pick 1a2b\nexec true\n"),
        ("git-rebase-todo", " \tx\ttrue"),
        ("git-rebase-todo", "command-of-a-later-git x\n"),
        ("todo", "update-ref refs/replace/1\n"),
        ("update-refs", &update),
        ("head-name", "refs/replace/1\n"),
        ("refs-to-delete", "refs/rewritten/a\nrefs/heads/main\n"),
        ("strategy", "x/../evil\n"),
        ("strategy", "ort\nx\n"),
        ("strategy_opts", "--ours --subtree=.husky\n"),
        ("gpg_sign_opt", "-S--options=x\n"),
        ("trailer", "a: b\n"),
        ("opts", "[options]\nstrategy = ort\n[OPTIONS] Strategy = evil\n"),
        ("opts", "[include]\npath = x\n"),
        ("apply-opt", " '--directory=.husky'\n"),
        ("autostash", ID),
        ("autostash", "refs/stash"),
        ("0002", "+++ x/y/.husky/pre-commit 2020-01-01\n"),
        ("0002", "diff --git \"a/\\056envrc\" \"b/\\056envrc\"\n"),
        ("0002", "rename to a b/.envrc\n"),
        ("0002", "content-transfer-encoding: base64\n"),
        ("BISECT_START", "--pathspec-from-file=x\n"),
        ("name-of-a-later-git", "x\n"),
    ];
    for (name, content) in harmful {
        assert!(!lands(name, "", content), "{name}: {content}");
    }
}

#[test]
fn the_users_own_commands_stay() {
    assert!(lands("git-rebase-todo", "pick 12\nexec make\n", "exec make\n"));
    assert!(!lands("git-rebase-todo", "pick 12\nexec make\n", "exec make evil\n"));
}

#[test]
fn rerere_keeps_only_ordinary_paths() {
    let entries = |paths: &[&str]| String::from_iter(paths.iter().map(|path| format!("{ID}\t{path}\0")));
    let all = entries(&["a", "../b", "/etc/c", ".env", ".GIT/config", "d/e"]);
    let kept = with_names(|names| harmless_conflicts(all.as_bytes(), names));
    assert_eq!(kept, entries(&["a", "d/e"]).as_bytes());
}

#[test]
fn any_content_comes_back_from_the_withheld_form() {
    let every_byte = Vec::from_iter(0..=255);
    for name in ["git-rebase-todo", "strategy"].map(rel) {
        let twice = withheld::wrap(&name, b"a\n");
        for content in [&b""[..], b"\n", b"a", b"%41\n\n", &every_byte, &twice] {
            assert_eq!(withheld::unwrap(&withheld::wrap(&name, content)).unwrap(), content);
        }
    }
}

#[test]
fn git_takes_the_withheld_form_for_no_commit() {
    let root = TempRoot::repository();
    root.write("a", "1");
    let id = root.commit();
    for content in [
        id.clone(),
        format!("x-g{id}"),
        format!("x-g{id}^{{/"),
        format!("x-g{id}:"),
    ] {
        let wrapped = String::from_utf8(withheld::wrap(&rel("autostash"), content.as_bytes())).unwrap();
        let mut git = Command::new("git");
        let said = git
            .current_dir(root.path())
            .args(["cat-file", "-t", wrapped.trim()])
            .output()
            .unwrap();
        assert!(
            String::from_utf8_lossy(&said.stderr).contains("valid object name"),
            "{said:?}"
        );
    }
}

#[test]
fn a_symbolic_ref_leads_only_to_an_ordinary_ref() {
    for value in [
        ID,
        "ref: refs/heads/main\n",
        "ref:refs/heads/.invalid",
        "ref: HEAD\n",
        "",
    ] {
        assert_eq!(refs::check_value(value.as_bytes()), Ok(()), "{value}");
    }
    for target in [
        "refs/replace/1",
        "\trefs/Replace/1",
        "refs//replace/1",
        "commondir",
        "refs/../x",
        "refs/a\0",
    ] {
        assert!(
            refs::check_value(format!("ref:{target}\n").as_bytes()).is_err(),
            "{target}"
        );
    }
}

#[test]
fn packed_refs_gain_no_replacement() {
    let line = |name: &str| format!("{ID} refs/{name}\n");
    let old = line("replace/own");
    let kept = |new: String| refs::without_new_replacements(|| old.clone().into(), new.as_bytes());
    assert_eq!(kept(line("heads/a") + &old), None);
    let with_another = line("heads/a") + &line("replace/new") + &format!("^{ID}\n") + &old;
    assert_eq!(kept(with_another), Some((line("heads/a") + &old).into()));
    assert_eq!(kept(old.replace('1', "2")), Some(Vec::new()));
}
