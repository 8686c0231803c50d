//! `rootbound explain`, and the ways to name a mount.

use crate::support::{Mode, Scratch};

#[test]
fn explain_says_what_applies_and_why() {
    let scratch = Scratch::new(Mode::USER);
    scratch.host("git init -q; touch .env; ln -s .env alias; ln -s ../out/canary leak; ln -s loop loop");
    let mount = scratch.mount("--preset agent --protect 'docs/' --hide '!.env.test'");
    mount.sh(include_str!("explain/explain_says_what_applies_and_why.sh"));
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
