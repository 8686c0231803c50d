use super::secrets::{
    BACKUP_SUFFIXES, EXAMPLE_WORDS, KEY_SUFFIXES, LOGIN_FILES, PUBLIC_PEM_WORDS, SSH_KEYS, SWAP_SUFFIXES,
};
use super::*;

/// The strictest rule's restriction, in a root that is a work tree or a git directory.
fn restriction(path: &str, kind: Kind, in_git_dir: bool) -> Option<Restriction> {
    let context = PathFacts {
        folded: false,
        in_git_dir,
    };
    let mut found = rulings(path.as_bytes(), kind, context).into_iter().flatten();
    found.next().map(|ruling| ruling.restriction)
}

/// Asserts the restriction of each path in every kind of git directory.
#[track_caller]
fn in_every_git_dir(expected: Option<Restriction>, kind: Kind, paths: &[&str]) {
    for path in paths {
        for dir in [
            ".git",
            "a/b.git",
            ".git/modules/vendor/m",
            ".git/worktrees/w",
            ".jj/repo/store/git",
        ] {
            assert_eq!(
                restriction(&format!("{dir}/{path}"), kind, false),
                expected,
                "{dir}/{path}"
            );
        }
        assert_eq!(restriction(path, kind, true), expected, "{path}");
    }
}

#[test]
fn what_steers_git_is_protected_and_what_it_works_with_is_not() {
    let steering = [
        "remotes/origin",
        "branches/origin",
        "objects/info/alternates",
        "objects/info/http-alternates",
        "info/attributes",
        "info/grafts",
        "commondir",
        "0123456789abcdef0123456789abcdef01234567/objects/a",
        "hooks/pre-commit.d/a.sample",
    ];
    in_every_git_dir(Some(Restriction::Protected), Kind::File, &steering);
    let everyday = ["refs/remotes/origin/main", "info/exclude", "shallow", "hooks/a.sample"];
    in_every_git_dir(None, Kind::File, &everyday);
    in_every_git_dir(None, Kind::Dir, &["branches", "hooks", "refs/remotes/origin"]);
}

#[test]
fn the_only_link_in_a_git_directory_is_gits_probe() {
    let links = [
        "logs",
        "logs/HEAD",
        "COMMIT_EDITMSG",
        "hooks/a.sample",
        "logs/testing",
        "logs/refs/heads/a.git/testing",
    ];
    in_every_git_dir(Some(Restriction::Protected), Kind::Link, &links);
    let allows = |path: &str, text: &str| {
        let context = PathFacts {
            folded: false,
            in_git_dir: false,
        };
        let [_, ruling] = rulings(path.as_bytes(), Kind::Link, context);
        ruling.unwrap().rule.allows_symlink(text.as_bytes())
    };
    assert!(allows(".git/tAb3xYz", "testing"));
    assert!(!allows(".git/tAb3xYz", ".."));
    assert!(!allows(".git/logs/refs/heads/a.git/tAb3xYz", "testing"));
    assert_eq!(restriction("bare.git", Kind::Link, false), Some(Restriction::Protected));
}

#[test]
fn secrets_in_a_git_directory_are_hidden_and_refs_are_not() {
    let secrets = ["deploy.key", "info/a.env", "logs/id_rsa", "refs/.env", ".ssh/a"];
    in_every_git_dir(Some(Restriction::Hidden), Kind::File, &secrets);
    in_every_git_dir(Some(Restriction::Hidden), Kind::File, &["rr-cache/0a/postimage.1"]);
    let refs = ["refs/heads/x.key", "logs/refs/tags/prod.env", "refs/heads/mise.toml"];
    in_every_git_dir(None, Kind::File, &refs);
    assert_eq!(
        restriction(".vscode/a.git/refs/x", Kind::File, false),
        Some(Restriction::Protected)
    );
}

#[test]
fn a_directory_above_settings_is_free_but_may_be_no_link() {
    for path in [".github", "a/.config", "mise"] {
        assert_eq!(restriction(path, Kind::Dir, false), None, "{path}");
        assert_eq!(
            restriction(path, Kind::Link, false),
            Some(Restriction::Protected),
            "{path}"
        );
    }
    for path in [
        ".github/workflows/ci.yml",
        ".config/nextest.toml",
        "src/mise/main.rs",
        "docs/lefthook.md",
        ".aider.chat.history.md",
        "node_modules/a/lefthook.yml",
        ".env.example~",
        "id_rsa.pub.bak",
        ".hg/dirstate",
        ".jj/repo/config-id",
        ".jj/repo/store/git/HEAD",
    ] {
        assert_eq!(restriction(path, Kind::File, false), None, "{path}");
    }
}

#[test]
fn the_shortcut_skips_no_guarded_name_in_any_spelling() {
    let mut names = vec![];
    for text in ["", "x"] {
        names.extend(settings::PATHS.iter().map(|path| path.replace('*', text)));
    }
    for suffix in [&KEY_SUFFIXES[..], &settings::SUFFIXES, &[".env", ".pem"]].concat() {
        names.push(format!("a{suffix}"));
    }
    for secret in [&SSH_KEYS[..], &LOGIN_FILES, &[".env", "a.env", "a.key"]].concat() {
        let dotted = format!(".{}", secret.trim_start_matches('.'));
        names.extend(
            BACKUP_SUFFIXES
                .iter()
                .chain(&["", "~", ".~12~", ".save.1"])
                .map(|end| format!("{secret}{end}")),
        );
        names.extend(SWAP_SUFFIXES.map(|suffix| format!("{dotted}{suffix}")));
        names.push(format!("#{secret}#"));
    }
    names.push(".jj/repo".into());
    names.extend([".ssh/a", ".env.a", ".git", "a.git/config", "a.git/hooks/a"].map(String::from));
    let nested = names.iter().map(|name| format!("d/{name}"));
    for path in nested.chain(names.clone()).chain(["HEAD".into()]) {
        assert!(restriction(&path, Kind::File, false).is_some(), "{path}");
        for spelling in [
            path.to_uppercase(),
            format!("{}. ", path.replace('/', " ./")),
            path.replace('.', ".\u{200c}"),
            path,
        ] {
            assert!(may_apply(spelling.as_bytes()), "{spelling}");
        }
    }
    assert!(!may_apply(b".venv/lib/Pkg/main.py"));
}

#[test]
fn the_manual_lists_every_name() {
    let manual = include_str!("../../../docs/reference/rules.md");
    let lists = [
        settings::PATHS,
        &settings::SUFFIXES,
        &PACKAGE_DIRS,
        &EXAMPLE_WORDS,
        &SSH_KEYS,
        &KEY_SUFFIXES,
        &PUBLIC_PEM_WORDS,
        &LOGIN_FILES,
        &BACKUP_SUFFIXES,
        &SWAP_SUFFIXES,
    ];
    for name in lists.concat() {
        assert!(
            manual.contains(&format!("{name}`")) || manual.contains(&format!("`{name}*`")),
            "{name}"
        );
    }
}

#[test]
fn an_agents_work_tree_is_guarded_from_its_own_top() {
    let paths = [
        "src/a.rs",
        ".env",
        ".git",
        ".claude/settings.json",
        ".husky/pre-commit",
        "vendor/.envrc",
    ];
    for agent in settings::WITH_WORK_TREES {
        assert!(settings::PATHS.contains(&agent));
        for path in paths {
            let inside = format!("app/{agent}/worktrees/feat/{path}");
            assert_eq!(
                restriction(&inside, Kind::File, false),
                restriction(path, Kind::File, false),
                "{inside}"
            );
        }
    }
    assert_eq!(restriction(".claude/worktrees/feat", Kind::Dir, false), None);
    for (path, kind) in [
        (".claude/worktrees/feat", Kind::Link),
        (".claude/worktrees/feat", Kind::File),
        (".claude/worktrees", Kind::Link),
        (".claude/skills/worktrees/feat/a", Kind::File),
        (".husky/worktrees/feat/a", Kind::File),
        (".vscode/.claude/worktrees/feat/a", Kind::File),
    ] {
        assert_eq!(restriction(path, kind, false), Some(Restriction::Protected), "{path}");
    }
}
