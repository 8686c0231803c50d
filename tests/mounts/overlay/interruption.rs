//! `apply`, killed before each system call that changes anything.

use std::time::Duration;

use super::{as_both, host, work};
use crate::support::{have, setting};

const HELPERS: &str = include_str!("interruption/helpers.sh");

#[test]
fn a_killed_apply_loses_nothing_and_the_next_one_finishes() {
    if !have("strace") {
        return;
    }
    // Each run starts from scratch and is killed at one call. `ROOTBOUND_KILL_STRIDE=1` tries every call.
    let stride = setting("ROOTBOUND_KILL_STRIDE", 5);
    as_both(|scratch| {
        scratch.allow(Duration::from_secs(600));
        scratch.export("STRIDE", stride);
        let setup = "mkdir -p a/x b was-dir fresh; echo old | tee edited gone was-file was-dir/f fresh/f; echo 1 >a/x/1; echo 2 >b/2";
        let script = r#"
            echo new >edited; ln edited twin; rm -r gone was-file was-dir fresh; mkdir -m 750 was-file fresh
            echo new | tee was-dir was-file/f; ln -s edited link; rename2 a c; rename2 b a
            tree . >"$SCRATCH/expected""#;
        scratch.host(setup);
        work(scratch, "", script);
        let kills = host(
            scratch,
            &[
                HELPERS,
                include_str!("interruption/a_killed_apply_loses_nothing_and_the_next_one_finishes.sh"),
            ]
            .concat(),
        );
        println!("killed at {} points", kills.lines().count());
        assert!(kills.lines().count() as u64 >= 80 / stride, "killed only at:\n{kills}");
    });
}

/// The preset lets a clone bring settings only into an empty place, which the killed run has begun to fill.
#[test]
fn a_half_applied_clone_is_finished_under_the_preset() {
    if !(have("strace") && have("git")) {
        return;
    }
    let stride = setting("ROOTBOUND_KILL_STRIDE", 5);
    as_both(|scratch| {
        scratch.allow(Duration::from_secs(600));
        scratch.export("STRIDE", stride);
        scratch.host(
            r#"
            mkdir empty
            git init -q "$OUT/upstream"; cd "$OUT/upstream"; mkdir .claude .vscode
            touch .claude/settings.json .env .vscode/tasks.json; git add .; git commit -qm first
            "#,
        );
        let script = r#"
            for place in empty new/clone; do git clone -q --template= "$OUT/upstream" $place; done
            rm -r {empty,new/clone}/.git/{logs,objects,refs}; chmod 700 empty/.git
            tree . >"$SCRATCH/expected""#;
        work(scratch, "--preset agent", script);
        let script = r#"
            cd "$SCRATCH"
            mv over over.first
            restore() {
              rm -rf src over; mkdir -p src/empty; mkdir -m 700 over; cp -a over.first/{overlay.json,ledger,upper} over
            }
            check() { :; }
            kill_and_finish mkdirat,mknodat,renameat2,fchmodat,unlinkat --preset agent
        "#;
        let kills = host(scratch, &[HELPERS, script].concat());
        assert!(kills.lines().count() as u64 >= 60 / stride, "killed only at:\n{kills}");
    });
}

#[test]
fn whatever_follows_a_killed_apply_clears_its_temporary_names() {
    if !have("strace") {
        return;
    }
    for next in [
        r#"rootbound discard "$OVER""#,
        r#"rootbound discard "$OVER" d"#,
        r#"rootbound apply "$OVER" other; rootbound discard "$OVER" d/clone"#,
        r#"rootbound mount --overlay "$OVER" "$SRC" "$MNT"; mv "$MNT"/d/{clone,moved}; rootbound unmount "$MNT"
        prints "" find -name '.rootbound-apply-*'; exit"#,
    ] {
        as_both(|scratch| {
            work(scratch, "", "mkdir -p d/clone/.git; touch other; echo mine >d/clone/f");
            let script = format!(
                r#"
                exits 137 strace -o /dev/null -e inject=renameat2:signal=KILL -P "$SRC/d/clone" rootbound apply "$OVER"
                ls d/clone/.rootbound-apply-* d/clone/.git/.rootbound-clone-*
                {next}
                prints "" find -name '.rootbound-*'
                "#
            );
            host(scratch, &script);
        });
    }
}
