//! `--hide` and `--protect`, and the ways around them.

use crate::support::{Mode, Scratch, in_coherent_modes, with_and_without_overlay};

#[test]
fn a_hidden_path_is_not_listed_read_made_or_replaced() {
    with_and_without_overlay(|scratch| {
        scratch.host(
            r"mkdir -p d vault/in; put d/a.secret s; put vault/in/f s; put $'d/\n\xff.secret' s; put ok.secret x",
        );
        scratch
            .mount("--hide '*.secret' --hide '!ok.secret' --hide vault/")
            .sh(include_str!(
                "patterns/a_hidden_path_is_not_listed_read_made_or_replaced.sh"
            ));
        scratch.host(r#"holds d/a.secret s; holds vault/in/f s; absent "$STORE/new.secret""#);
    });
}

#[test]
fn a_protected_path_is_read_and_never_changed() {
    with_and_without_overlay(|scratch| {
        scratch.host("mkdir -p ci/empty; put ci/job kept; put a.lock kept; setfattr -n user.a -v 1 a.lock");
        let snapshot = "find ci a.lock -printf '%p %m %s %n %T@ %C@\n'; cat a.lock ci/job; getfattr -d a.lock";
        let before = scratch.host(snapshot);
        scratch
            .mount("--protect '*.lock' --protect /ci")
            .py(include_str!("patterns/a_protected_path_is_read_and_never_changed.py"));
        assert_eq!(scratch.host(snapshot), before);
        scratch.host(r#"[[ $STORE == "$SRC" ]] || prints plain ls -A "$STORE""#);
    });
}

#[test]
fn a_mapping_does_not_write_a_protected_file() {
    with_and_without_overlay(|scratch| {
        scratch.host("put kept old");
        scratch.mount("--protect kept").py(r#"
            with refused(EPERM):
                mapping = mmap.mmap(os.open("kept", os.O_RDWR), 0)
                mapping[:3] = b"new"
                mapping.flush()
        "#);
        scratch.host("holds kept old");
    });
}

#[test]
fn rules_hold_for_files_that_the_host_makes_later() {
    in_coherent_modes(|scratch| {
        scratch.mount("--hide '*.secret' --protect '*.lock'").sh(r#"
            put early x
            absent a.secret late/deep/b.secret
            mkdir -p "$SRC/late/deep"
            for name in a.secret late/deep/b.secret late/deep/c.lock; do put "$SRC/$name" host; done
            mv "$SRC/early" "$SRC/early.secret"
            eventually prints ./late/deep/c.lock find . -type f
            absent a.secret late/deep/b.secret early.secret
            refused EPERM put late/deep/c.lock x
        "#);
    });
}

#[test]
fn symlinks_lead_to_the_same_rules() {
    with_and_without_overlay(|scratch| {
        scratch.host("mkdir conf; put conf/token s; put conf/kept k; ln -s conf/token old");
        scratch
            .mount("--hide /conf/token --protect /conf/kept --protect /later/kept")
            .sh(include_str!("patterns/symlinks_lead_to_the_same_rules.sh"));
        scratch.host("holds conf/token s; holds conf/kept k");
    });
}

#[test]
fn no_rename_carries_a_file_across_a_rule() {
    with_and_without_overlay(|scratch| {
        scratch.host("mkdir -p a/b p/q; put a/b/token s; put p/q/kept k");
        scratch
            .mount("--hide /a/b/token --protect /p/q/kept --protect /new/bin/run --hide /other/token")
            .sh(include_str!("patterns/no_rename_carries_a_file_across_a_rule.sh"));
        scratch.host(r#"holds a/b/token s; holds p/q/kept k; absent "$STORE"/{new/bin,other/token}"#);
    });
}

#[test]
fn an_unreadable_directory_cannot_smuggle_a_file() {
    Scratch::new(Mode::USER).mount("--protect /new/bin/run").sh("
        mkdir -p prepared/bin
        put prepared/bin/run x
        chmod 300 prepared/bin
        refused EPERM rename2 prepared new
    ");
}

#[test]
fn an_unnamed_file_gets_no_guarded_name() {
    with_and_without_overlay(|scratch| {
        scratch.host("mkdir ci");
        scratch.mount("--hide token --protect ci").py(r#"
            fd = os.open("ci", os.O_TMPFILE | os.O_WRONLY)
            os.write(fd, b"x")
            def name(path):
                checked(libc.linkat(AT_FDCWD, b"/proc/self/fd/%d" % fd, AT_FDCWD, path, 0x400))
            with refused(EPERM):
                name(b"ci/job")
            with refused(EACCES):
                name(b"token")
            name(b"plain")
        "#);
        scratch.host(r#"cd "$STORE"; absent ci/job token; holds plain x"#);
    });
}

#[test]
fn check_reports_older_hard_links() {
    Scratch::new(Mode::USER).host(
        r#"
        touch .env kept free
        exits 0 rootbound check . --preset agent --protect kept
        ln .env copy; ln kept twin; ln free also-free
        exits 0 rootbound check .
        exits 1 rootbound check . --preset agent --protect kept
        contains "$output" "hard-link-past-rule: copy -> .env"
        contains "$output" "hard-link-past-rule: twin -> kept"
        contains "$output" "found 2"
        "#,
    );
}

#[test]
fn a_bad_pattern_is_named_and_nothing_is_mounted() {
    Scratch::new(Mode::USER).host(
        r#"
        for pattern in 'a[' ./a ../a '#a' ''; do
            exits 2 rootbound mount "$SRC" "$MNT" --hide "$pattern"
            contains "$output" "bad pattern '$pattern'"
        done
        fails mounted "$MNT"
        "#,
    );
}

#[test]
fn braces_that_a_shell_would_expand_get_a_warning() {
    Scratch::new(Mode::USER).host(
        r#"
        exits 0 rootbound check --hide '*.{key,pem}' .
        contains "$output" "the braces in '*.{key,pem}' match only braces"
        exits 0 rootbound mount --protect '{a,b}/c' . "$MNT"
        contains "$output" "match only braces"
        rootbound unmount "$MNT"
        exits 0 rootbound check --hide '{{name}}/secret' --hide '\{a,b}' .
        [[ $output != *braces* ]]
        "#,
    );
}
