use super::harmless::HARMLESS;
use super::{ConfigPast, check_git_config};

const ORIGIN: &str = "[remote \"origin\"]\nurl = https://example.com/a\n";

fn replace(old: &str, new: &str) -> Result<(), String> {
    check_git_config(old.as_bytes(), new.as_bytes(), &ConfigPast::default()).map(drop)
}

/// Takes a config through `versions`, as one mount would. Only the branch `new` is a new one.
fn in_turn(versions: &[&str]) -> Result<(), String> {
    let mut past = ConfigPast {
        is_new_branch: Some(Box::new(|name| name == b"new")),
        is_repository_path: Some(Box::new(|name| name == b"planted")),
        ..ConfigPast::default()
    };
    for pair in versions.windows(2) {
        let change = check_git_config(pair[0].as_bytes(), pair[1].as_bytes(), &past)?;
        past.known.add(change.lost);
        past.own = change.own;
    }
    Ok(())
}

fn remote(name: &str, url: &str) -> String {
    format!("[remote \"{name}\"]\nurl = {url}\n")
}

fn following(branch: &str, remote: &str) -> String {
    format!("[branch \"{branch}\"]\nremote = {remote}\n")
}

#[test]
fn a_config_may_gain_only_harmless_keys_names_and_values() {
    let old = format!("{ORIGIN}[core]\n\tbare = false\n\tpager = less\n");
    let add = |added: &str| replace(&old, &format!("{old}{added}\n"));
    for harmless in [
        "[User]\nName = A B",
        "[remote \"o\"]\nurl = git@host:a/b.git\n[branch \"a/b\"]\nremote = origin\nmerge = \"refs/heads/a#1\"",
        "[remote \"o\"]\nurl = https://user:pa$$@example.com/a\npushurl = host:a/some (copy)",
        "[branch \"a\"]\nremote = .",
        "[extensions]\nrefStorage = files",
    ] {
        assert_eq!(add(harmless), Ok(()), "{harmless}");
    }
    for harmful in [
        "fsmonitor = x",
        "pager = x",
        "[user] name = x\n[core] hooksPath = y",
        "[include]\npath = x",
        "[alias]\nst = !x",
        "[remote \"o\"]\nurl = ext::sh",
        "[remote \"o\"]\nurl = ext:\"\":sh",
        "[remote \"o\"]\nurl = ssh://`x`.example.com/a",
        "[remote \"o\"]\nurl = $(x)@example.com:a",
        "[remote \"o\"]\nurl =",
        "[remote \"o\"]\nurl = /a:b",
        "[remote \"o\"]\nurl = file:///a",
        "[remote \"o\"]\nurl = a_b://c",
        "[remote \"o\"]\nurl = h:a\npushurl = ../a",
        "[remote \"o\"]\nurl = h:a\nmirror",
        "[remote \"o\"]\nurl = h:a\npush = :a",
        "[remote \"o\"]\nfetch = a:refs/remotes/o/a",
        "[remote \"origin\"]\nfetch = +refs/*:refs/*",
        "[submodule \"a\"]\nurl = ../a",
        "[push]\ndefault = upstream",
        "[remote.o]\nuploadpack = x",
        "[remote \"--upload-pack=x\"]\nurl = a",
        "[remote \"\\-x\"]\nurl = a",
        "[remote \"x::y\"]\nprune",
        "[submodule \"../a\"]\nactive",
        "[branch \"a\"]\nmerge = \"\"-x",
        "[extensions]\nrefStorage = files:///other",
        "[user]\nname = x\\\\\n[core]\neditor = y",
        "[user]\nname = x # \\\n[core]\neditor = y",
        "[user]\n# x\r[core]",
        "[user",
    ] {
        assert!(add(harmful).is_err(), "{harmful}");
    }
    assert!(replace(&old, "").unwrap_err().contains("core.pager"));
}

#[test]
fn a_remote_is_renamed_and_removed_but_not_redirected() {
    assert_eq!(replace(ORIGIN, &ORIGIN.replace("origin", "upstream")), Ok(()));
    assert_eq!(replace(ORIGIN, ""), Ok(()));
    assert!(replace(ORIGIN, &ORIGIN.replace("/a", "/b")).is_err());
    assert!(replace(&format!("{ORIGIN}pushurl = nowhere\n"), ORIGIN).is_err());
    for added in [
        "url = b",
        "pushurl = b",
        "[remote.ORIGIN]\npushurl = b",
        "[REMOTE \"or\\igin\"]\npushurl = b",
        "[branch \"main\"]\nremote = ./b",
        "[branch \"main\"]\npushRemote = https://example.com/b",
        "[remote \"b\"]\nprune\n[remote]\npushDefault = b",
    ] {
        assert!(replace(ORIGIN, &format!("{ORIGIN}{added}\n")).is_err(), "{added}");
    }
}

#[test]
fn a_removed_remote_comes_back_only_as_it_was() {
    assert_eq!(in_turn(&[ORIGIN, "", ORIGIN]), Ok(()));
    assert!(in_turn(&[ORIGIN, "", &remote("origin", "h:b")]).is_err());
    assert!(in_turn(&[&format!("{ORIGIN}pushurl = nowhere\n"), "", ORIGIN]).is_err());
    assert!(in_turn(&[&remote("planted", "h:a"), ""]).is_err());
    let local = remote("backup", "/a");
    assert_eq!(in_turn(&[&local, &remote("old", "/a"), "", &local]), Ok(()));
    // A caller may correct its own.
    assert_eq!(in_turn(&["", &remote("o", "h:a"), "", &remote("o", "h:b")]), Ok(()));
}

#[test]
fn only_a_new_branch_chooses_its_remote() {
    let both = format!("{ORIGIN}{}", remote("fork", "h:b"));
    let with = |branch, remote| format!("{both}{}", following(branch, remote));
    assert_eq!(in_turn(&[&both, &with("main", "origin")]), Ok(()));
    assert_eq!(in_turn(&[&both, &with("new", "origin"), &with("new", "fork")]), Ok(()));
    assert_eq!(in_turn(&[&both, &with("new", "https://example.com/fork")]), Ok(()));
    assert_eq!(in_turn(&[&with("main", "fork"), &with("renamed", "fork")]), Ok(()));
    assert!(in_turn(&[&both, &with("main", "fork")]).is_err());
    assert!(in_turn(&[&both, &with("main", "origin"), &with("main", "fork")]).is_err());
    // Deleting a branch and making it again does not make it a caller's own.
    assert!(in_turn(&[&with("new", "origin"), &both, &with("new", "fork")]).is_err());
    for added in ["pushRemote = fork", "[remote]\npushDefault = fork"] {
        assert!(in_turn(&[&with("new", "origin"), &format!("{}{added}\n", with("new", "origin"))]).is_err());
    }
}

#[test]
fn only_the_host_chooses_a_promisor() {
    for added in ["promisor", "partialCloneFilter = blob:none", "[remote \"b\"]\npromisor"] {
        assert!(replace(ORIGIN, &format!("{ORIGIN}{added}\n")).is_err(), "{added}");
    }
    let partial = format!("{ORIGIN}promisor = true\n");
    assert_eq!(replace(&partial, &partial.replace("origin", "upstream")), Ok(()));
    assert_eq!(replace(&partial, ""), Ok(()));
    // Without its URL, `origin` would be a path in the work tree.
    assert!(replace(&partial, "[remote \"origin\"]\npromisor = true\n").is_err());
    let extension = "[extensions]\npartialClone = origin\n";
    assert!(replace(&format!("{extension}{ORIGIN}"), extension).is_err());
}

#[test]
fn the_manual_lists_every_key() {
    let manual = include_str!("../../../../docs/reference/git.md");
    for (section, keys, _) in HARMLESS {
        let start = format!("| `{}` |", section.replace('*', "NAME"));
        let row = manual.lines().find(|line| line.starts_with(&start)).expect(section);
        for key in keys.iter().filter(|key| **key != "*") {
            assert!(row.contains(&format!("`{key}`")), "{section}.{key}");
        }
    }
}

#[test]
fn a_switch_that_would_get_files_past_the_review_can_only_be_turned_off() {
    for on in ["[core]\nignoreCase\n", "[core]\nsparseCheckout = 1\n"] {
        let on = format!("{ORIGIN}{on}");
        assert!(replace(ORIGIN, &on).is_err());
        assert_eq!(replace(&on, &format!("{on}[user]\nname = A\n")), Ok(()));
        assert_eq!(replace(&on, ORIGIN), Ok(()));
    }
    for format in ["refStorage = reftable", "objectFormat = sha256"] {
        let other = format!("{ORIGIN}[extensions]\n{format}\n");
        assert!(replace(ORIGIN, &other).is_err() && replace(&other, ORIGIN).is_err());
        assert_eq!(replace(&other, ""), Ok(()));
    }
}
