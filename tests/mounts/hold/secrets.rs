//! The preset's secrets under `--hold`: the host's stay unseen, and a caller may have its own.

use super::{HOLD, as_user, host, work};
use crate::support::{in_coherent_modes, with_and_without_overlay};

#[test]
fn a_caller_makes_its_own_and_never_sees_the_hosts() {
    with_and_without_overlay(|scratch| {
        scratch.host("put .env TOP-SECRET; put .env.example example; mkdir tests");
        work(
            scratch,
            r#"
            absent .env; prints $'.env.example\ntests' ls -A; fails ln .env twin; fails mv .env moved
            echo own >>.env; holds .env own; cp .env.example .env; holds .env example; put tests/new.key key
            "#,
        );
        host(
            scratch,
            r#"
            holds .env TOP-SECRET; absent tests/new.key
            exits 0 rootbound held diff; contains "$output" +example; [[ $output != *TOP-SECRET* ]]
            exits 1 rootbound held accept; contains "$output" "it would replace a hidden file"; absent tests/new.key
            rootbound held accept tests; holds tests/new.key key; holds .env TOP-SECRET
            rootbound held accept --force; holds .env example
            "#,
        );
    });
}

#[test]
fn the_hosts_stays_unseen_in_a_conflict() {
    in_coherent_modes(|scratch| {
        scratch.mount(HOLD).sh(r#"
            put .env own; put "$SRC/.env" TOP-SECRET; put "$SRC/seen" yes; eventually holds seen yes
            holds .env own; rm .env; absent .env
        "#);
    });
}

#[test]
fn a_tracked_one_shows_as_the_index_has_it() {
    with_and_without_overlay(|scratch| {
        host(
            scratch,
            "git init -q; mkdir tests; put .env.production packed; commit first; git gc -q
            put tests/a.key loose; commit second; put .env.production TOP-SECRET",
        );
        work(
            scratch,
            r#"
            holds .env.production packed; holds tests/a.key loose; prints "" git status --porcelain
            git checkout -q HEAD~; absent tests; git checkout -q main; holds tests/a.key loose
            exits 1 grep -r TOP-SECRET .
            "#,
        );
        host(scratch, r#"prints "" waiting; holds .env.production TOP-SECRET"#);
    });
}

#[test]
fn a_tracked_one_shows_in_a_linked_worktree() {
    as_user(
        r#"
        git init -q "$OUT/main"; cd "$OUT/main"; put .env tracked; commit first; git worktree add -q "$SRC/wt"
        cd "$SRC/wt"; put .env TOP-SECRET
        inside 'holds .env tracked; prints "" git status --porcelain'
        "#,
    );
}

#[test]
fn a_forged_index_reads_nothing_outside_the_root() {
    with_and_without_overlay(|scratch| {
        host(
            scratch,
            r#"
            git init -q "$OUT/other"; blob=$(echo TOP-SECRET | git -C "$OUT/other" hash-object -w --stdin)
            git init -q; put .git/objects/info/alternates "$OUT/other/.git/objects"
            put .env x; git update-index --add --cacheinfo "100644,$blob,.env"
            ln -s "$OUT/other/.git/objects/${blob::2}" .git/objects/
            "#,
        );
        scratch.mount(HOLD).sh("absent .env");
    });
}

#[test]
fn removing_its_directory_deletes_none_without_force() {
    with_and_without_overlay(|scratch| {
        scratch.host("mkdir api; put api/.env TOP-SECRET; put api/f f");
        work(scratch, "rm -r api; absent api");
        host(
            scratch,
            r#"
            absent api/f; exits 1 rootbound held accept; contains "$output" "it would delete a hidden file"
            holds api/.env TOP-SECRET; rootbound held accept --force; absent api
            "#,
        );
    });
}

#[test]
fn moving_its_directory_reveals_none() {
    with_and_without_overlay(|scratch| {
        scratch.host("mkdir -p .ssh a/.ssh; put .ssh/config TOP-SECRET; put a/.ssh/config TOP-SECRET");
        scratch
            .mount(HOLD)
            .sh("mv .ssh one; mv a b; mv b/.ssh two; exits 1 grep -r TOP-SECRET .");
        scratch.host("prints 2 eval 'grep -rl TOP-SECRET . | wc -l'");
    });
}

#[test]
fn a_forged_index_gives_no_link_that_leads_out() {
    with_and_without_overlay(|scratch| {
        scratch.host(
            r#"git init -q; put .env TOP-SECRET; put a.key TOP-SECRET; put f inside
            forge() { git update-index --add --cacheinfo "120000,$(printf %s "$2" | git hash-object -w --stdin),$1"; }
            forge .env ../out/canary; forge a.key f"#,
        );
        scratch
            .mount(HOLD)
            .sh("refused ENOENT rename2 .env planted; holds a.key inside");
    });
}
