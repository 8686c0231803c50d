use super::*;
use crate::rules::check_pattern;

fn rules(hide: &[&str], protect: &[&str], preset: Preset) -> Rules {
    let owned = |patterns: &[&str]| patterns.iter().map(|&pattern| pattern.to_owned()).collect();
    Rules::new(
        RuleSet {
            hide: owned(hide),
            protect: owned(protect),
            preset,
        },
        Site::default(),
    )
    .unwrap()
}

fn restriction(rules: &Rules, path: &str, kind: Kind, folds: bool) -> Option<Restriction> {
    rules
        .ruling(&RelPath::parse(path.as_bytes()).unwrap(), kind, || folds)
        .map(|ruling| ruling.restriction)
}

#[test]
fn patterns_follow_gitignore() {
    let rules = rules(
        &["*.secret", "!ok.secret", "vault/", "!vault/x"],
        &["/docs/a.md"],
        Preset::None,
    );
    for (path, expected) in [
        ("a/b.secret", Some(Restriction::Hidden)),
        ("a/ok.secret", None),
        ("a/vault/x", Some(Restriction::Hidden)),
        ("vault/x", Some(Restriction::Hidden)),
        ("vault", None),
        ("docs/a.md", Some(Restriction::Protected)),
        ("x/docs/a.md", None),
    ] {
        assert_eq!(restriction(&rules, path, Kind::File, false), expected, "{path}");
    }
}

#[test]
fn no_symlink_may_stand_on_the_way_to_a_rule() {
    let rules = rules(&[], &["a/b/c", "**/x/y"], Preset::None);
    for path in ["a", "a/b", "x", "p/q/x"] {
        assert_eq!(
            restriction(&rules, path, Kind::Link, false),
            Some(Restriction::Protected),
            "{path}"
        );
        assert_eq!(restriction(&rules, path, Kind::Dir, false), None, "{path}");
    }
    assert_eq!(restriction(&rules, "p/a", Kind::Link, false), None);
}

#[test]
fn other_spellings_count_only_where_case_is_folded() {
    let rules = rules(&["Stra\u{df}e", "caf\u{e9}"], &[], Preset::Agent);
    for path in [
        "STRASSE",
        "strasse",
        "CAFE\u{301}",
        ".ENV",
        ".env.",
        ".GIT/Hooks/pre-commit",
        ".g\u{200c}it",
        "head",
    ] {
        assert!(restriction(&rules, path, Kind::File, true).is_some(), "{path}");
        assert_eq!(
            restriction(&rules, path, Kind::File, false).filter(|_| path != ".env."),
            None,
            "{path}"
        );
    }
}

#[test]
fn the_preset_guards_secrets_and_what_the_host_runs() {
    let rules = rules(&["!.env.test"], &[], Preset::Agent);
    let expect = |expected, paths: &[&str]| {
        for path in paths {
            assert_eq!(restriction(&rules, path, Kind::File, false), expected, "{path}");
        }
    };
    expect(
        Some(Restriction::Hidden),
        &[
            ".env",
            "a/.env.local",
            "prod.env",
            "id_ed25519",
            "tls/server.pem",
            "a.key",
        ],
    );
    expect(
        Some(Restriction::GitConfig),
        &[
            ".git/config",
            "a/.git/modules/x/y/config",
            ".git/worktrees/w/config.worktree",
        ],
    );
    expect(
        Some(Restriction::Protected),
        &[
            ".git/hooks/pre-commit",
            "a/.git",
            ".git/commondir",
            "r.git/hooks/update",
        ],
    );
    expect(
        Some(Restriction::Protected),
        &["HEAD", "a/.vscode/tasks.json", "node_modules/x/.git/modules/m/hooks/h"],
    );
    expect(
        None,
        &[
            ".env.example",
            ".env.test",
            "id_rsa.pub",
            "cacert.pem",
            "node_modules/x/.env",
            "src/hooks/a.js",
        ],
    );
    expect(
        None,
        &[
            ".git/hooks/x.sample",
            ".git/refs/heads/config",
            ".git/modules/hooks/index",
            "config",
        ],
    );
    expect(
        Some(Restriction::Protected),
        &[".git/modules/a/refs/heads/x/hooks/post-checkout"],
    );
}

#[test]
fn patterns_that_would_match_nothing_are_errors() {
    for pattern in [
        "",
        "!",
        "#x",
        "./a",
        "a/../b",
        "~/x",
        "a[",
        " a",
        "a\nb",
        "a\\",
        "[[:word:]]",
    ] {
        assert!(check_pattern(pattern).is_err(), "{pattern:?}");
    }
}

#[test]
fn escapes_and_classes_match_other_spellings_where_case_is_folded() {
    let rules = rules(&[r"/a\ ", r"b\./c", "[[:upper:]]x"], &[], Preset::None);
    for path in ["A", "b/C", "yx"] {
        assert_eq!(
            restriction(&rules, path, Kind::File, true),
            Some(Restriction::Hidden),
            "{path}"
        );
        assert_eq!(restriction(&rules, path, Kind::File, false), None, "{path}");
    }
}

#[test]
fn a_hostile_path_is_matched_in_bounded_time() {
    let stars = "*a".repeat(30) + "*[b]";
    let deep = "**/a*/".repeat(8) + "[b]";
    let rules = rules(&[&stars, &deep], &[], Preset::None);
    let start = std::time::Instant::now();
    for path in [vec!["a"; 2000].join("/"), vec!["a".repeat(255); 16].join("/")] {
        assert_eq!(restriction(&rules, &path, Kind::File, false), None);
    }
    assert!(start.elapsed().as_secs() < 5, "{:?}", start.elapsed());
    assert!(check_pattern(&"*a".repeat(65)).is_err());
}
