//! Holding together with the other options.

use super::{HOLD, as_user, host};
use crate::support::{Mode, Scratch, USER_ID, with_and_without_overlay};

#[test]
fn the_users_own_rules_and_containment_still_refuse() {
    with_and_without_overlay(|scratch| {
        scratch.host("mkdir .vscode; put .vscode/fixed host; put .env host; put private host");
        let flags = format!("{HOLD} --protect /.vscode/fixed --hide private --hide .env");
        scratch.mount(&flags).sh("
            refused EPERM put .vscode/fixed x; refused EPERM rm .vscode/fixed; refused EPERM mv .vscode moved
            absent private .env; fails put private x; fails put .env x
            refused EPERM ln -s ../../out/canary .vscode/link
            put .vscode/other x; refused EPERM chmod u+s .vscode/other");
    });
}

#[test]
fn without_it_the_remedy_names_it() {
    as_user(
        r#"
        git init -q
        for change in "put .envrc x" "put .mcp.json x" "git config core.pager x" "put .git/hooks/pre-commit x"; do
          fails rootbound run -- bash -c 'put() { echo "$2" >"$1"; };'"$change"; contains "$output" --hold
        done
        exits 2 rootbound mount . "$MNT" --hold; contains "$output" "--preset agent"
        "#,
    );
}

#[test]
fn a_policy_file_and_fstab_can_ask_for_it() {
    as_user(
        r#"
        put "$OUT/policy.toml" $'version = 1\nhold = true'
        rootbound run --policy "$OUT/policy.toml" -- touch .envrc
        rootbound "$SRC" "$MNT" -o preset=agent,hold; touch "$MNT/.mcp.json"; rootbound unmount "$MNT"
        prints ".envrc .mcp.json" waiting; prints "" ls -A
        "#,
    );
}

#[test]
fn a_read_only_mount_shows_what_is_held_and_changes_nothing() {
    as_user(
        "git init -q; put .env tracked; commit first; inside 'put .mcp.json held'
        inside 'holds .env tracked; holds .mcp.json held; refused EROFS put .mcp.json x' --read-only",
    );
}

#[test]
fn an_overlay_keeps_its_own_until_it_is_applied() {
    as_user(
        r#"
        exits 0 inside 'put .mcp.json one; put .envrc one; put f f' --overlay ../over
        contains "$output" "2 changes to guarded files"; prints "" waiting
        exits 0 rootbound diff ../over; contains "$output" "held besides"
        rootbound discard ../over .envrc
        inside 'absent .mcp.json; put .mcp.json two'
        exits 1 rootbound apply ../over; contains "$output" "another change to .mcp.json"; holds f f
        rootbound apply --force ../over; absent .mcp.json
        rootbound held accept; holds .mcp.json one; absent .envrc
        rootbound discard ../over; absent ../over
        "#,
    );
}

#[test]
fn the_store_may_be_on_another_filesystem_and_may_fill() {
    let scratch = Scratch::new(Mode::USER);
    scratch.admin(r#"mkdir ../home/.local; mount -t tmpfs -o size=256k,mode=777 tmpfs ../home/.local"#);
    scratch.host("mkdir .vscode; head -c 1M /dev/urandom >.vscode/big; cp .vscode/big ../big");
    scratch.mount(HOLD).sh(r#"
        put f one; mv f .vscode/a; ln .vscode/a g; holds g one; mv .vscode/a h; holds h one; put .vscode/kept kept
        refused ENOSPC truncate -s +1 .vscode/big; cmp .vscode/big ../big
        cp ../big copy; refused ENOSPC mv copy .vscode/copy; cmp copy ../big; absent .vscode/copy
    "#);
    host(
        &scratch,
        "cmp .vscode/big ../big; rootbound held accept; holds .vscode/kept kept",
    );
}

#[test]
fn a_mount_by_root_for_another_user_lands_that_users_files() {
    for flags in ["--allow-other", "--allow-other --as-user 65534:65534"] {
        let scratch = Scratch::new(Mode::ROOT);
        scratch.host(&format!(
            "git init -q; put .mcp.json host; chown -R {USER_ID}:{USER_ID} ."
        ));
        scratch.mount(&format!("{HOLD} {flags}")).sh(&format!(
            "as_uid {USER_ID} sh -ec 'echo new >.mcp.json; echo new >.envrc; git config user.name Inside'"
        ));
        scratch.host(&format!(
            r#"rootbound held accept; holds .envrc new; grep Inside .git/config; prints "" find . ! -uid {USER_ID}"#
        ));
    }
}

#[test]
fn a_reload_that_protects_a_held_file_stops_further_changes() {
    let scratch = Scratch::new(Mode::USER);
    scratch.host(r#"put .mcp.json host; put "$OUT/policy.toml" "version = 1""#);
    scratch.mount(&format!(r#"{HOLD} --policy "$OUT/policy.toml""#)).sh(r#"
        put .mcp.json held; echo 'protect = [".mcp.json"]' >>"$OUT/policy.toml"; rootbound reload "$MNT"
        refused EPERM put .mcp.json again; put .envrc held; absent "$SRC/.envrc"
        exits 1 rootbound held accept --policy "$OUT/policy.toml"; holds "$SRC/.mcp.json" host
    "#);
}

#[test]
fn it_works_for_callers_in_another_pid_namespace() {
    let scratch = Scratch::new(Mode::ROOT);
    host(
        &scratch,
        "git init -q; put .env tracked; put .mcp.json 1; commit first; put .env TOP-SECRET",
    );
    // The daemon sees every caller as pid 0.
    scratch.host(&format!(
        r#"
        unshare --pid --fork --kill-child rootbound mount --foreground . "$MNT" {HOLD} &
        eventually mounted "$MNT"; cd "$MNT"
        prints "" git status --porcelain; git config user.name Inside; put .mcp.json 2; git stash -q; git clone -q . copy
        holds copy/.env tracked; cd /; umount "$MNT"; wait $!
        holds "$SRC/.env" TOP-SECRET; prints Inside git -C "$SRC" config user.name
        "#
    ));
}
