use std::convert::Infallible;

use super::*;
use crate::git::config::{Effective, UserFiles, parse};
use crate::sys::path::ancestors;

fn with_effective(root: &TempRoot, users_config: &str, check: impl FnOnce(Effective<'_>)) {
    std::fs::write(root.beside("gitconfig"), users_config).unwrap();
    let user = UserFiles {
        configs: vec![root.beside("gitconfig")],
        home: Some(root.beside("home")),
        ignore_file: Some(root.beside("ignore")),
    };
    let host = host_dir().unwrap();
    let location = Location::of_work_tree(&host, &absolute(root, "")).unwrap().unwrap();
    check(Effective::read(&host, &location, &user).unwrap());
}

#[test]
fn settings_are_as_git_lists_them() {
    let root = TempRoot::new();
    let text = "[Core] Editor = \"a b\" ; note\n[remote \"Up\\\"\"]\n\turl = x\\\n y\n[remote.ORIGIN]\nurl=\"#z\"\n";
    root.write("config", text);
    let settings = parse(text.as_bytes()).unwrap();
    let lines = settings
        .iter()
        .map(|it| format!("{}={}", it.name(), it.unquoted().escape_ascii()));
    assert_eq!(
        Vec::from_iter(lines).join("\n"),
        root.git(&["config", "--file=config", "--list"])
    );
}

#[test]
fn a_syntax_error_or_a_huge_header_gives_no_settings() {
    assert_eq!(parse(b"[core\n"), None);
    assert_eq!(parse(format!("[a \"{}\"]\nb\n", "x".repeat(2000)).as_bytes()), None);
}

#[test]
fn an_include_counts_whatever_its_condition() {
    let settings = parse(b"[includeIf \"onbranch:x\"]\npath = :(optional)a\n[other]\npath = b\n").unwrap();
    assert!(settings[0].is_include() && !settings[1].is_include());
    assert_eq!(settings[0].path(), b"a");
}

#[test]
fn the_repositorys_config_prevails_over_the_users() {
    let root = TempRoot::repository();
    root.git(&["config", "core.sparseCheckout", "false"]);
    with_effective(&root, "[core]\nsparseCheckout = true\nignoreCase = true\n", |config| {
        assert!(config.is_true("core.ignoreCase") && !config.is_true("core.sparseCheckout"));
    });
}

#[test]
fn includes_are_followed_only_in_the_users_config() {
    let root = TempRoot::repository();
    root.write("more", "[core]\nignoreCase = true\n");
    root.git(&["config", "include.path", "../more"]);
    with_effective(&root, "", |config| assert!(!config.is_true("core.ignoreCase")));
    with_effective(&root, "[include]\npath = root/more\n", |config| {
        assert!(config.is_true("core.ignoreCase"))
    });
}

#[test]
fn every_filter_but_lfs_is_unknown() {
    let root = TempRoot::repository();
    with_effective(&root, "[filter \"lfs\"]\nclean = x\n", |config| {
        assert!(!config.has_unknown_filter())
    });
    with_effective(&root, "[filter \"crypt\"]\nclean = x\n", |config| {
        assert!(config.has_unknown_filter())
    });
}

#[test]
fn the_ignore_file_is_the_configured_one_or_the_default() {
    let root = TempRoot::repository();
    with_effective(&root, "", |config| {
        assert_eq!(config.ignore_file(), Some(root.beside("ignore")))
    });
    with_effective(&root, "[core]\nexcludesFile = ~/mine\n", |config| {
        assert_eq!(config.ignore_file(), Some(root.beside("home/mine")));
    });
}

#[test]
fn random_patterns_ignore_what_git_ignores() {
    let root = TempRoot::repository();
    let files = ["a.o", "a.c", "d/a.o", "d/b", "d/e/a.c", "d/e/b", "f/b", "f/d"];
    files.iter().for_each(|file| root.write(file, ""));
    let patterns = [
        "*.o", "!a.o", "/a.*", "b", "!b", "d/", "!e", "e/*", "**/e", "!*.c", "d/*", "f/d", "!/d",
    ];
    let mut random = fastrand::Rng::with_seed(5);
    for _ in 0..25 {
        for file in [".gitignore", "d/.gitignore", ".git/info/exclude"] {
            root.write(file, random.choose_multiple(patterns, 3).join("\n"));
        }
        let mut ignores = Ignores::new(&[root.read(".git/info/exclude").unwrap().into()], false);
        let read =
            |file: &RelPath| Ok::<_, Infallible>(std::fs::read(root.path().join(file.as_path())).unwrap_or_default());
        let kept = root.git(&["ls-files", "--others", "--exclude-standard"]);
        for file in files {
            let mut above = ancestors(&rel(file)).filter(|dir| !dir.is_root());
            let is_ignored = ignores.matches(&rel(file), false, read) == Ok(true)
                || above.any(|dir| ignores.matches(&dir, true, read) == Ok(true));
            assert_eq!(is_ignored, !kept.lines().any(|line| line == file), "{file}");
        }
    }
}

#[test]
fn case_is_ignored_only_on_request() {
    let matches = |ignore_case| {
        let mut ignores = Ignores::new(&[b".env".into()], ignore_case);
        ignores.matches(&rel("dir/.ENV"), false, |_| Ok::<_, Infallible>(Vec::new()))
    };
    assert_eq!((matches(true), matches(false)), (Ok(true), Ok(false)));
}

#[test]
fn git_reads_back_what_is_quoted() {
    let root = TempRoot::new();
    let text = r#"a "b" \ ; #c"#;
    let header = crate::git::config::header("section", Some(text.as_bytes()));
    let value = crate::git::config::quoted(format!("{text}\nd").as_bytes());
    root.write("config", [&header[..], b"key = ", &value].concat());
    assert_eq!(
        root.git(&["config", "--file=config", "--list"]),
        format!("section.{text}.key={text}\nd")
    );
}
