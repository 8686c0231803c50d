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
            .sh(r#"
            prints ./ok.secret find . -type f
            for path in d/a.secret $'d/\n\xff.secret' vault vault/in/f; do
                refused ENOENT stat "$path"
                refused ENOENT cat "$path"
                refused ENOENT rm -r "$path"
            done
            put plain x
            for path in d/a.secret new.secret; do
                refused EACCES put $path x
                refused EACCES mkdir $path
                refused EACCES mkfifo $path
                refused EACCES ln plain $path
                refused EACCES ln -s plain $path
                refused EACCES rename2 plain $path
            done
            refused EACCES mkdir vault
            fails rmdir d
        "#);
        scratch.host(r#"holds d/a.secret s; holds vault/in/f s; absent "$STORE/new.secret""#);
    });
}

#[test]
fn a_protected_path_is_read_and_never_changed() {
    with_and_without_overlay(|scratch| {
        scratch.host("mkdir -p ci/empty; put ci/job kept; put a.lock kept; setfattr -n user.a -v 1 a.lock");
        let snapshot = "find ci a.lock -printf '%p %m %s %n %T@ %C@\n'; cat a.lock ci/job; getfattr -d a.lock";
        let before = scratch.host(snapshot);
        scratch.mount("--protect '*.lock' --protect /ci").py(r#"
            write("plain", b"x")
            for path in ["a.lock", "ci/job"]:
                same(read(path), b"kept\n")
                def through(flags, change):
                    return lambda: change(os.open(path, flags))
                for change in [
                    lambda: write(path, b"x"),
                    through(os.O_WRONLY | os.O_APPEND, lambda fd: os.write(fd, b"x")),
                    through(os.O_RDONLY | os.O_TRUNC, os.close),
                    through(os.O_RDWR, lambda fd: os.ftruncate(fd, 1)),
                    through(os.O_RDWR, lambda fd: os.posix_fallocate(fd, 0, 99)),
                    through(os.O_RDWR, lambda fd: os.copy_file_range(os.open("plain", os.O_RDONLY), fd, 1)),
                    through(os.O_RDONLY, lambda fd: os.fchmod(fd, 0o600)),
                    through(os.O_RDONLY, lambda fd: write(f"/proc/self/fd/{fd}", b"x")),
                    lambda: os.truncate(path, 0),
                    lambda: os.chmod(path, 0o744),
                    lambda: os.chown(path, os.getuid(), os.getgid()),
                    lambda: os.utime(path),
                    lambda: os.setxattr(path, "user.a", b"2"),
                    lambda: os.removexattr(path, "user.a"),
                    lambda: os.unlink(path),
                    lambda: os.link(path, "twin"),
                    lambda: rename2(path, "moved"),
                    lambda: rename2("plain", path),
                    lambda: rename2("plain", path, EXCHANGE),
                    lambda: rename2(path, "plain", EXCHANGE),
                ]:
                    with refused(EPERM):
                        change()
                same(read(path), b"kept\n")
            for path in ["b.lock", "ci/new", "ci/empty/new"]:
                links = [lambda to: os.symlink("x", to), lambda to: os.link("plain", to)]
                for make in [write, os.mkdir, os.mkfifo, *links]:
                    with refused(EPERM):
                        make(path)
            with refused(EPERM):
                os.rmdir("ci/empty")
        "#);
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
            .sh(r#"
            ln -s conf/token relative
            ln -s "$SRC/conf/token" absolute
            ln -s conf other
            for path in old relative absolute other/token; do
                refused ENOENT cat $path
                refused EACCES put $path x
            done
            refused EPERM put other/kept x

            # The host would follow these from a protected path to a free one.
            mkdir free
            refused EPERM ln -s free later
            ln -s free prepared
            refused EPERM rename2 prepared later
        "#);
        scratch.host("holds conf/token s; holds conf/kept k");
    });
}

#[test]
fn no_rename_carries_a_file_across_a_rule() {
    with_and_without_overlay(|scratch| {
        scratch.host("mkdir -p a/b p/q; put a/b/token s; put p/q/kept k");
        scratch
            .mount("--hide /a/b/token --protect /p/q/kept --protect /new/bin/run --hide /other/token")
            .sh("
            mkdir -p free prepared/bin
            put prepared/bin/run x
            put prepared/token x
            for dir in a a/b p p/q; do
                refused EPERM rename2 $dir moved
                refused EPERM rename2 $dir free EXCHANGE
                refused EPERM rename2 free $dir EXCHANGE
            done
            for place in new other; do
                refused EPERM rename2 prepared $place
                mkdir $place
                refused EPERM rename2 prepared $place
                refused EPERM rename2 $place prepared EXCHANGE
            done
            refused EPERM rename2 prepared/bin new/bin
            rename2 prepared elsewhere
            rename2 free new EXCHANGE
        ");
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
