//! A repository whose refs are in a reftable is guarded like any other.

use crate::support::{Mode, Scratch, have};

#[test]
fn commits_under_hold_raise_no_alarm() {
    let scratch = Scratch::new(Mode::USER);
    if !have("bwrap") || !scratch.use_reftables() {
        return;
    }
    scratch.host(
        r#"
        git init -q; test -d .git/reftable; put f 0; git add f; git commit -qm first
        exits 0 "$ROOTBOUND" run --hold -- sh -ec 'for i in 1 2 3; do echo $i >f; git commit -qam $i; done; git gc -q'
        same "$output" ""
        prints 3 git show HEAD:f
        "$ROOTBOUND" check --preset agent .
        "#,
    );
}

#[test]
fn only_a_callers_own_branch_may_get_another_remote() {
    let scratch = Scratch::new(Mode::USER);
    if !scratch.use_reftables() {
        return;
    }
    scratch.host(
        "git init -q; git commit -q --allow-empty -m first; git branch hosts
        git remote add origin https://example.com/a; git remote add fork https://example.com/b",
    );
    scratch.mount("--preset agent").sh("
        git branch own; git pack-refs
        git config branch.own.remote fork
        fails git config branch.hosts.remote fork
    ");
}
