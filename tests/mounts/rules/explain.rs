//! `rootbound explain`, and the ways to name a mount.

use crate::support::{Mode, Scratch};

#[test]
fn explain_says_what_applies_and_why() {
    let scratch = Scratch::new(Mode::USER);
    scratch.host("git init -q; touch .env; ln -s .env alias; ln -s ../out/canary leak; ln -s loop loop");
    let mount = scratch.mount("--preset agent --protect 'docs/' --hide '!.env.test'");
    mount.sh(r#"
        says() {
            exits 0 rootbound explain "$MNT" "$1"
            contains "$output" ": $2"$'\n'
            contains "$output" "$3"
            contains "$(rootbound explain --json "$MNT" "$1")" "\"access\": \"$2\""
        }
        says .env hidden "--hide '!/.env'"
        says "$SRC/.env" hidden "environment file"
        says "$MNT/alias" hidden "alias is a link to .env"
        says .env.test writable "a negated pattern exempts it"
        says docs/ protected "--protect docs/"
        says docs/not/yet protected "--protect docs/"
        says docs writable "no rule applies"
        says "$MNT" writable "no rule applies"
        says .git/config git-config "harmless"
        says .git/hooks/pre-commit protected "git hook"
        says leak refused "outside the root"
        says loop refused "loop"
        says ../out outside "leaves the mount"
        says $'\e[2J' writable '\u{1b}[2J'
        exits 2 rootbound explain "$MNT" "$OUT/canary"
        contains "$output" "neither under the root"
    "#);
    assert_eq!(mount.counter("refusals"), 0);
}

#[test]
fn a_mount_is_named_by_its_mount_point_its_root_or_its_id() {
    let scratch = Scratch::new(Mode::USER);
    let first = scratch.mount("--hide f");
    let id = first.status()["id"].as_str().unwrap().to_owned();
    first.sh(&format!(
        r#"
        ln -s "$SRC" "$OUT/link"
        for name in "$MNT" "$MNT/" . "$SRC" ../src "$OUT/link" {id}; do
            contains "$(rootbound explain "$name" f)" "f: hidden"
        done
        contains "$(rootbound explain . "$OUT/link/f")" "f: hidden"
        exits 2 rootbound log "$OUT"
        contains "$output" "rootbound status"
        "#
    ));

    let mut second = scratch.mount_at(&scratch.src, &scratch.dir.join("second"), "");
    let other = second.status()["id"].as_str().unwrap().to_owned();
    second.sh(&format!(
        r#"
        exits 2 rootbound log "$SRC"
        contains "$output" {id}
        contains "$output" {other}
        contains "$(rootbound explain {other} f)" "f: writable"
        kill -KILL $DAEMON
        "#
    ));
    second.wait();
    first.sh(r#"
        eventually exits 3 rootbound log "$SCRATCH/second"
        contains "$(rootbound explain "$SRC" f)" "f: hidden"
    "#);
}
