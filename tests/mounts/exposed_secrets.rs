//! Hidden files that the host's next commit would include. The host's real git is the judge of each case.

use crate::support::{Mode, Scratch, have};

const HELPERS: &str = r#"
    # project [OPTION...]: enters a new repository with ignored secrets, and a tracked one that is unchanged.
    project() {
        cd "$(mktemp -d "$SRC/XXXXXX")"
        git init -q "$@"
        mkdir -p api/deep private
        printf '.env\n/private/\n' >.gitignore; echo '*.key' >api/.gitignore; echo '*.db' >>.git/info/exclude
        echo public | tee file api/file tracked.key >/dev/null
        git add -A; git commit -qm first
        for f in .env api/deep/a.key a.db private/notes; do echo "SECRET $f" >$f; done
    }
    rules=(--preset agent --hide '*.db' --hide /private/)

    # plant PATH: puts a placeholder in the index, as a caller can without seeing the file.
    plant() { git update-index --add --cacheinfo "100644,$(git hash-object -w --stdin </dev/null),$1"; }

    # leaked [DIR]: prints the secrets that git commits there.
    leaked() {
        git -C "${1:-.}" add -A 2>/dev/null; git -C "${1:-.}" commit -qa --allow-empty -m next
        git -C "${1:-.}" grep -l SECRET HEAD | sed 's/^HEAD://' || true
    }

    # finds [KIND: PATH]...: check reports exactly these.
    finds() {
        exits $(($# > 0)) rootbound check "${rules[@]}" .
        same "$(grep -v '^ \|^rootbound:' <<<"$output" || true)" "$(printf '%s\n' "$@")"
    }

    # in_mount SCRIPT: runs it as a caller in a mount of the current directory.
    in_mount() {
        rootbound mount "${rules[@]}" . "$MNT"
        (cd "$MNT"; eval "$1")
        rootbound unmount "$MNT"
    }
"#;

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
fn check_passes_ordinary_repositories() {
    sh(
        Mode::USER,
        r#"
        safe() { finds; prints "" leaked; }
        project; touch tracked.key; safe
        project --object-format=sha256; safe; plant .env; finds 'secret-in-index: .env'
        project; git sparse-checkout set --sparse-index other; safe
        project; git add -f .env; finds
        project; printf 'a\r\n' >crlf.key; git -c core.autocrlf=input add crlf.key; touch crlf.key; finds

        # A split index can replace and delete entries of the shared one.
        project; plant .env; git config splitIndex.maxPercentChange 100; git update-index --split-index
        git update-index --skip-worktree .env; finds
        git update-index --force-remove .env; safe

        # Stored through a filter, as git-crypt does.
        project; git config filter.rot.clean 'tr A-Z N-ZA-M'; echo '.env filter=rot' >.gitattributes
        touch -d yesterday .env; git add -f .env; safe

        # Ignored for all of the user's repositories.
        project; echo /private/ >.gitignore; finds 'secret-not-ignored: .env'
        mkdir -p ~/.config/git; echo .env >~/dotfile; ln -s ~/dotfile ~/.config/git/ignore; safe
        rm -r ~/.config; printf '[core]\nexcludesFile = ~/dotfile\n' >~/included
        export GIT_CONFIG_GLOBAL=~/global; printf '[include]\npath = %s\n' .gitconfig included >~/global; safe

        cd "$OUT"; touch .env; finds
        "#,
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
        r#"
        nested() { project; git init -q svc; echo '*.pem' >svc/.gitignore; echo SECRET >svc/a.pem; prints "" leaked svc; finds; }
        nested; : >svc/.gitignore; finds 'secret-not-ignored: svc/a.pem'; prints a.pem leaked svc
        nested; plant svc/a.pem; finds 'secret-in-index: svc/a.pem'; prints svc/a.pem leaked

        # The outer repository enters a nested one that is damaged, or in which it tracks something.
        for damage in 'rm -r svc/.git/refs' 'plant svc/file'; do
            nested; mv svc/.gitignore svc/.git/info/exclude; finds
            eval "$damage"; exits 1 rootbound check "${rules[@]}" .; prints svc/a.pem leaked
        done

        project; (cd api; finds; plant api/deep/a.key; finds 'secret-in-index: deep/a.key'); prints api/deep/a.key leaked

        project; main=$PWD; git worktree add -q "$OUT/linked"; cd "$OUT/linked"; echo SECRET | tee a.db .env; finds
        plant .env; : >"$main/.git/info/exclude"
        finds 'secret-in-index: .env' 'secret-not-ignored: a.db'; prints $'.env\na.db' leaked
        "#,
    );
}

#[test]
fn a_hostile_repository_runs_nothing_and_blocks_nothing() {
    sh(
        Mode::USER,
        r#"
        project; plant .env; echo '* filter=f' >.gitattributes
        for key in core.fsmonitor filter.f.clean; do git config $key "touch $OUT/ran"; done
        mkfifo fifo api/deep/.gitignore; git config core.excludesFile fifo; git config include.path ../fifo
        finds 'secret-in-index: .env'; absent "$OUT/ran"

        for damage in mkfifo 'ln -s ../real' 'truncate -s 1T' 'cp file' 'truncate -s 5'; do
            project; mv .git/index real; $damage .git/index
            finds 'unreadable: .'; contains "$output" .git/index
        done

        # Git obeys an ignore file that exists only in the index.
        project; echo '!a.key' >api/deep/.gitignore; git add api; git update-index --force-remove api/deep/a.key
        git update-index --skip-worktree api/deep/.gitignore; rm api/deep/.gitignore
        finds 'unreadable: .'; prints api/deep/a.key leaked

        project; plant .envXX; sed -i 's/\.envXX/.env\x00X/' .git/index; finds 'unreadable: .'; contains "$output" NUL

        # Each name of this index repeats the one before, so that 7 MB stand for 100 GB.
        project
        python3 -c 'if True:
            import struct, sys
            entry = bytes(60) + b"\x0f\xff\0"
            body = entry + b"a" * 10**6 + b"\0" + (entry + b"a\0") * 10**5
            sys.stdout.buffer.write(b"DIRC" + struct.pack(">II", 4, 10**5 + 1) + body + bytes(20))' >.git/index
        finds 'unreadable: .'; contains "$output" 'too large'

        project; touch $'\e[2J\xff.key'; finds 'secret-not-ignored: \u{1b}[2J\xff.key'
        "#,
    );
}

/// Like [`sh`], with helpers for `rootbound run`.
#[track_caller]
fn with_run(mode: Mode, script: &str) {
    let helpers = r#"
        # warns SCRIPT [PATH...]: after running the script, run names exactly these files.
        warns() {
            exits 0 rootbound run "${rules[@]}" -- bash -ec "$(declare -f plant); $1"
            same "$(sed -n '/rootbound: warning/,$s/^  \([^ :]*\): .*/\1/p' <<<"$output" | xargs)" "${*:2}"
            (($# > 1)) || [[ $output != *'rootbound: warning'* ]] || fail "$output"
        }
        # Too many directories to remember, and an index that is too large to copy.
        enlarge() {
            mkdir wide{1..100}
            empty=$(git hash-object -w --stdin </dev/null)
            seq -f "100644 $empty"$'\tabsent/%g' 5000 | git update-index --index-info
            sleep 0.05
        }
    "#;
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
        r#"
        rules=(--hold)
        for prepare in : enlarge; do
            for case in 'deploy ops ops' 'deploy api/deep/ops api/deep/ops' 'z/a/b/c z/a/b/d z/a/b/d' 'z y y/a/b/c'; do
                project; set -- $case; mkdir -p deploy z/a/b/c; printf '/private/\n/.env\n/deploy/.env\n/z/a/b/c/.env\n' >.gitignore
                echo SECRET | tee deploy/.env z/a/b/c/.env; $prepare
                warns 'mkdir x; mv x w'; warns "mv $1 $2" $3/.env; prints $3/.env leaked
            done
        done

        # The secret stays, and an ignore file arrives beside it.
        project; mkdir deploy; echo SECRET >deploy/.env; warns 'mkdir new; echo "!.env" >new/.gitignore'
        warns 'rmdir deploy; mv new deploy' deploy/.env
        "#,
    );
}

#[test]
fn an_exposed_secret_is_named_until_that_is_resolved() {
    with_run(
        Mode::USER,
        r#"
        for resolve in 'echo a.db >>.gitignore' 'rm a.db' 'mv a.db private/'; do
            project; rules=(--hide '*.db'); warns ': >.git/info/exclude' a.db
            mv "$PWD" "$PWD-moved"; cd "$PWD-moved"
            rules=(); warns true a.db; finds 'secret-not-ignored: a.db'
            rules=(--read-only); warns true a.db
            exits 0 rootbound held; contains "$output" 'warning: a.db: it is hidden, but not ignored'
            rules=(--hold); warns 'echo x >.envrc' a.db
            for action in list diff accept drop; do exits 0 rootbound held $action; contains "$output" 'warning: a.db'; done
            eval "$resolve"
            rules=(); warns true; finds; prints '' ls ~/.local/state/rootbound/exposed
        done
        project; warns 'sed -i /env/d .gitignore' .env; truncate -s 0 ~/.local/state/rootbound/exposed/*
        warns true .; contains "$output" 'is damaged or too new'
        "#,
    );
}

#[test]
fn a_placeholder_is_found_in_a_sparse_index_and_with_the_secrets_own_metadata() {
    sh(
        Mode::USER,
        r#"
        project; mv api/deep/a.key "$OUT"; plant api/deep/a.key; git commit -qm placeholder; git checkout -q .
        git sparse-checkout set --sparse-index other; mkdir -p api/deep; mv "$OUT/a.key" api/deep
        echo /api/ >>.git/info/sparse-checkout
        finds 'secret-in-index: api/deep/a.key'; contains "$output" 'sparse index'; prints api/deep/a.key leaked

        project; touch -d '1 minute ago' .env; git add -f .env
        python3 -c 'if True:
            import hashlib, sys
            real, placeholder = map(bytes.fromhex, sys.argv[1:])
            body = open(".git/index", "rb").read()[:-20].replace(real, placeholder)
            open(".git/index", "wb").write(body + hashlib.sha1(body).digest())' $(git rev-parse :.env :file)
        finds 'secret-in-index: .env'; touch .env; prints .env leaked
        "#,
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
