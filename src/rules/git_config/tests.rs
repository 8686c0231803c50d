use super::check_git_config;
use super::harmless::HARMLESS;

const ORIGIN: &str = "[remote \"origin\"]\nurl = https://example.com/a\n";

fn replace(old: &str, new: &str) -> Result<(), String> {
    check_git_config(old.as_bytes(), new.as_bytes())
}

#[test]
fn a_config_may_gain_only_harmless_keys_names_and_values() {
    let old = format!("{ORIGIN}[core]\n\tbare = false\n\tpager = less\n");
    let add = |added: &str| replace(&old, &format!("{old}{added}\n"));
    for harmless in [
        "[User]\nName = A B",
        "[remote \"o\"]\nurl = git@host:a/b.git\n[branch \"a/b\"]\nremote = o\nmerge = \"refs/heads/a#1\"",
        "[remote \"o\"]\nurl = https://user:pa$$@example.com/a\npushurl = /some (copy)/a:b",
        "[branch \"a\"]\nremote = .",
        "[extensions]\nrefStorage = reftable",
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
    let manual = include_str!("../../../docs/git.md");
    for (section, keys, _) in HARMLESS {
        let start = format!("| `{}` |", section.replace('*', "NAME"));
        let row = manual.lines().find(|line| line.starts_with(&start)).expect(section);
        for key in keys.iter().filter(|key| **key != "*") {
            assert!(row.contains(&format!("`{key}`")), "{section}.{key}");
        }
    }
}
