//! The host's files that the command is near to without being given them: its streams, the devices, and what is covered.

use super::{check, sh, with_both_homes};
use crate::support::{Mode, Scratch, have};

/// `sandboxed SCRIPT` runs bash by way of `run`, and then of `exec`.
fn by_run_and_exec(script: &str) {
    check(&format!(
        r#"
        steps() {{ {script}
        }}
        sandboxed() {{ rootbound run --no-network -- bash -c "$1"; }}
        steps
        rootbound run --no-network --name job -- sleep infinity &
        eventually rootbound exec job -- true
        sandboxed() {{ rootbound exec job -- bash -c "$1"; }}
        steps
        rootbound stop job
        "#
    ));
}

#[test]
fn a_file_that_is_the_input_can_only_be_read() {
    by_run_and_exec(include_str!("outside/a_file_that_is_the_input_can_only_be_read.sh"));
}

#[test]
fn a_file_that_is_the_output_can_only_be_added_to() {
    by_run_and_exec(
        r#"
        put "$OUT/log" earlier
        sandboxed 'echo 1; echo 2 >&2; echo 3 >/dev/stdout; chmod 4777 /dev/stdout; truncate -s 0 /dev/stderr 2>/dev/null
            seq 4 100000' >>"$OUT/log" 2>&1
        cmp "$OUT/log" <(echo earlier; seq 100000); prints 644 stat -c %a "$OUT/log"
        { echo before; sandboxed 'echo out; echo error >&2'; echo after; } >"$OUT/log" 2>"$OUT/errors"
        holds "$OUT/log" $'before\nout\nafter'; holds "$OUT/errors" error
        "#,
    );
}

#[test]
fn what_exec_leaves_running_goes_on_writing() {
    check(
        r#"
        rootbound run --name job -- sleep infinity &
        eventually rootbound exec job -- true
        rootbound exec job -- sh -c 'echo first; (until test -e go; do sleep 0.01; done; echo later) &' >"$OUT/log" 2>&1
        holds "$OUT/log" first; touch go; eventually holds "$OUT/log" $'first\nlater'
        rootbound stop job; eventually prints '' eval 'pgrep --full "^rootbound exec job -- sh -c echo first" || true'
        "#,
    );
}

#[test]
fn output_that_does_not_fit_on_its_disk_is_a_failure() {
    if have("bwrap") {
        let scratch = Scratch::new(Mode::USER);
        scratch.admin(r#"mount -t tmpfs -o size=4k tmpfs "$MNT""#);
        let script = r#"
            fill() { rootbound run -- head -c 8000 /dev/zero >"$MNT/log"; }
            exits 3 fill; contains "$output" 'No space left'
        "#;
        sh(&scratch, script);
    }
}

/// The nodes are the test's own, in a `/dev` of its own. Of `/proc` it only looks at how that is mounted.
#[test]
fn root_cannot_change_the_hosts_nodes() {
    if !have("bwrap") {
        return;
    }
    sh(
        &Scratch::new(Mode::ROOT),
        r#"
        mount -t tmpfs tmpfs "$MNT"; cp -a /dev/{null,zero,full,random,urandom,tty,fuse} "$MNT"; cp -P /dev/fd "$MNT"
        mount --bind "$MNT" /dev; trap 'umount -l /dev' EXIT; test /dev/null -ef "$MNT/null"
        inside 'for node in null zero full random urandom tty; do refused EROFS chmod 600 /dev/$node; done
            refused EROFS chmod 600 /proc/self/fd/0; echo x >/dev/null; prints 3 eval "head -c 3 /dev/zero | wc -c"
            [[ $(findmnt -no OPTIONS /proc) == ro,* ]]' </dev/zero
        prints '' find "$MNT" -type c ! -name fuse ! -perm 666
        "#,
    );
}

#[test]
fn a_secret_in_etc_stays_covered_when_the_host_replaces_it() {
    if !have("bwrap") {
        return;
    }
    sh(
        &Scratch::new(Mode::ROOT),
        include_str!("outside/a_secret_in_etc_stays_covered_when_the_host_replaces_it.sh"),
    );
}

#[test]
fn a_login_in_a_toolchain_stays_covered_when_the_host_replaces_it() {
    with_both_homes(
        r#"
        etc=~/.nvm/versions/node/v1/etc; mkdir -p $etc; put $etc/npmrc secret; put $etc/other open
        rootbound run "${home[@]}" --network public --name job -- sleep infinity &
        eventually rootbound exec job -- true; put $etc/new secret; mv $etc/new $etc/npmrc
        refused EACCES rootbound exec job -- cat $etc/npmrc; refused EROFS rootbound exec job -- chmod 644 $etc/npmrc
        prints open rootbound exec job -- cat $etc/other
        rootbound stop job
        "#,
    );
}
