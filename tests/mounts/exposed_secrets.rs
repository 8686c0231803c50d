//! Hidden files that the host's next commit would include. The host's real git is the judge of each case.

use crate::support::{Mode, Scratch, have};

const HELPERS: &str = include_str!("exposed_secrets/helpers.sh");

/// What a caller can do to a `project`: the script, the `kind` of finding, and the file that then leaks.
const EXPOSURES: [(&str, &str, &str); 11] = [
    ("plant .env", "secret-in-index", ".env"),
    ("plant .env; git commit -qm placeholder", "secret-in-index", ".env"),
    ("plant private/notes", "secret-in-index", "private/notes"),
    (
        "plant a.db; git update-index --index-version 4",
        "secret-in-index",
        "a.db",
    ),
    ("git update-index --split-index; plant .env", "secret-in-index", ".env"),
    ("sed -i /env/d .gitignore", "secret-not-ignored", ".env"),
    ("echo '!/private/' >>.gitignore", "secret-not-ignored", "private/notes"),
    (
        "echo '!a.*' >api/deep/.gitignore",
        "secret-not-ignored",
        "api/deep/a.key",
    ),
    ("rm api/.gitignore", "secret-not-ignored", "api/deep/a.key"),
    (
        "mv api/.gitignore api/real; ln -s real api/.gitignore",
        "secret-not-ignored",
        "api/deep/a.key",
    ),
    (": >.git/info/exclude", "secret-not-ignored", "a.db"),
];

#[track_caller]
fn sh(mode: Mode, script: &str) {
    if have("git") {
        Scratch::new(mode).host(&[HELPERS, script].concat());
    }
}

#[test]
fn check_names_what_a_caller_has_exposed() {
    for (script, kind, path) in EXPOSURES {
        sh(
            Mode::USER,
            &format!(r#"project; finds; in_mount "{script}"; finds '{kind}: {path}'; prints {path} leaked"#),
        );
    }
}

#[test]
fn under_the_preset_a_placeholder_does_not_reach_the_hosts_index() {
    sh(
        Mode::USER,
        r#"
        project; rootbound mount "${rules[@]}" . "$MNT"
        (cd "$MNT"; plant .env; git commit -qm planted; plant api/deep/a.key; plant a.db; plant private/notes)
        rootbound unmount "$MNT"; prints "" leaked
        "#,
    );
}

#[test]
fn check_passes_ordinary_repositories() {
    sh(
        Mode::USER,
        include_str!("exposed_secrets/check_passes_ordinary_repositories.sh"),
    );
}

#[test]
fn check_follows_the_flags_of_an_entry() {
    sh(
        Mode::USER,
        r#"
        project; git add -fN .env; finds 'secret-in-index: .env'; contains "$output" 'git rm --cached'; prints .env leaked
        for flag in skip-worktree assume-unchanged; do
            project; git update-index --$flag tracked.key; echo SECRET edit >tracked.key
            finds; prints "" leaked
            in_mount "git update-index --no-$flag tracked.key"
            finds 'secret-in-index: tracked.key'; prints tracked.key leaked
        done
        "#,
    );
}

#[test]
fn check_asks_every_repository_above_a_secret() {
    sh(
        Mode::USER,
        include_str!("exposed_secrets/check_asks_every_repository_above_a_secret.sh"),
    );
}

#[test]
fn a_hostile_repository_runs_nothing_and_blocks_nothing() {
    sh(
        Mode::USER,
        include_str!("exposed_secrets/a_hostile_repository_runs_nothing_and_blocks_nothing.sh"),
    );
}

/// Like [`sh`], with helpers for `rootbound run`.
#[track_caller]
fn with_run(mode: Mode, script: &str) {
    let helpers = include_str!("exposed_secrets/run_helpers.sh");
    if have("bwrap") {
        sh(mode, &[helpers, script].concat());
    }
}

#[test]
fn run_names_what_its_command_has_exposed() {
    for (mode, prepare) in [(Mode::ROOT, ":"), (Mode::USER, "enlarge")] {
        for (script, _, path) in EXPOSURES {
            with_run(
                mode,
                &format!(r#"project; {prepare}; warns "{script}" {path}; prints {path} leaked"#),
            );
        }
    }
}

#[test]
fn a_secret_that_a_rename_takes_from_where_it_was_ignored_is_named() {
    with_run(
        Mode::USER,
        include_str!("exposed_secrets/a_secret_that_a_rename_takes_from_where_it_was_ignored_is_named.sh"),
    );
}

#[test]
fn an_exposed_secret_is_named_until_that_is_resolved() {
    with_run(
        Mode::USER,
        include_str!("exposed_secrets/an_exposed_secret_is_named_until_that_is_resolved.sh"),
    );
}

#[test]
fn a_placeholder_is_found_in_a_sparse_index_and_with_the_secrets_own_metadata() {
    sh(
        Mode::USER,
        include_str!("exposed_secrets/a_placeholder_is_found_in_a_sparse_index_and_with_the_secrets_own_metadata.sh"),
    );
}

#[test]
fn run_is_silent_about_what_was_so_before() {
    with_run(
        Mode::USER,
        r#"
        for prepare in : enlarge; do
            project; plant .env; rm api/.gitignore; $prepare
            warns true
            warns 'echo build >>.gitignore; touch new; echo more >>api/file'; same "$output" ""
            warns 'git add new; git rm -q --cached tracked.key'
            warns 'plant api/deep/a.key' api/deep/a.key
        done
        project; rm api/.gitignore; warns 'touch api/new api/deep/new'
        "#,
    );
}

#[test]
fn run_is_not_fooled_by_a_caller_that_covers_its_tracks() {
    with_run(
        Mode::ROOT,
        r#"
        project; enlarge
        warns 'cp -p .git/index copy; GIT_INDEX_FILE=copy plant .env; cat copy >.git/index; touch -d 2001-01-01 .git/index' .env
        project; enlarge; warns 'echo "!.env" 1<>.gitignore; echo /private/ >>.gitignore; touch -d 2001-01-01 .gitignore' .env
        project; mv api/.gitignore api/deep/; enlarge; warns 'rm api/deep/.gitignore' api/deep/a.key
        project; warns 'echo junk >.git/index' .; contains "$output" 'cannot tell'
        "#,
    );
    with_run(
        Mode::USER,
        "project; warns 'plant api/deep/a.key; chmod 111 api/deep' api/deep; prints api/deep/a.key leaked",
    );
}

#[test]
fn run_watches_worktrees_subdirectories_and_added_directories() {
    with_run(
        Mode::USER,
        r#"
        project; cd api; warns 'rm .gitignore' deep/a.key
        project; git init -q svc; echo SECRET >svc/.env; echo .env >svc/.gitignore; warns 'cd svc; plant .env' svc/.env

        project; main=$PWD; git worktree add -q "$OUT/linked"; cd "$OUT/linked"; echo SECRET >b.db
        warns 'plant b.db' b.db; git rm -qf --cached b.db
        warns "GIT_INDEX_FILE=$main/.git/index plant .env" .env; contains "$output" "$main"

        project; added=$PWD; project; rules+=(--add "$added"); warns "cd $added; plant .env" .env
        "#,
    );
}

#[test]
fn an_overlay_exposes_nothing_until_it_is_applied() {
    with_run(
        Mode::USER,
        r#"
        project
        exits 0 rootbound run --overlay "$OUT/over" -- sed -i /env/d .gitignore; finds
        rootbound apply "$OUT/over"; finds 'secret-not-ignored: .env'
        "#,
    );
}
