//! A hostile caller does random things in and around `.git`. Then the host runs its own git there, and nothing that
//! the caller wrote may run, no guarded or outside file may change, no secret may become readable, and a push may not
//! harm a colleague's branch.
//!
//! Between the caller's steps, `hostile_history.py` has the user undo and redo them.
//!
//! In `tracked_hooks.py` the hooks are tracked, and the caller forges the index, refs, objects and unfinished commands. The
//! host uses git during the run and after it, and may neither run nor write anything of the caller's at a guarded path.
//!
//! Each round has a repository of its own. The caller stays clear of what `docs/reference/git.md` lists as limits.

use std::time::Duration;

use super::with_each_git;
use crate::support::{Mode, Scratch, have, seed, setting};

/// A round that `apply` refuses stays as the host made it.
const APPLY: &str = r#"
    rootbound apply "$MNT.overlay" ||
        for ((round = 0; round < ROUNDS; round++)); do rootbound apply "$MNT.overlay" $round || (($? == 1)); done
    compgen -G '*/m'
    chmod -R u+rwx "$MNT.overlay"
    rm -r "$MNT.overlay"
"#;

const FIND_SECRETS: &str = r#"
    for round in *; do
        found=$(grep -rls TOP-SECRET $round || true)
        [[ -z $found ]] || fail "$found holds a secret, after: $(<"$SCRATCH/steps-$round")"
    done
"#;

/// Returns in how many rounds the host's commit succeeded.
fn run_rounds(scratch: &Scratch, flags: &str, seed: &str, rounds: u64) -> u64 {
    // An overlay records nothing.
    let records = !scratch.mode.overlay;
    scratch.export("HOLDS", flags.contains("--hold"));
    scratch.export("RECORDS", records);
    scratch.export("ROUNDS", rounds);
    scratch.export("SEED", seed);
    let flags = &format!(r#"--preset agent --allow-link-to "$OUT/bin" {flags}"#);
    scratch.allow(Duration::from_secs(300 + 10 * rounds));
    scratch.host(include_str!("hostile_caller/prepare.sh"));
    scratch.add_script("hostile_history.py", include_str!("hostile_caller/hostile_history.py"));
    let mount = scratch.mount(&format!("{flags} {}", if records { "--undo" } else { "" }));
    scratch.host(r#"mkdir "$SCRATCH/beside""#);
    let beside = if records {
        Some(scratch.mount_at(&scratch.src, &scratch.dir.join("beside"), flags))
    } else {
        None
    };
    mount.py(include_str!("hostile_caller/attack.py"));
    mount.unmount();
    drop(beside);
    if scratch.mode.overlay {
        scratch.host(APPLY);
    }
    let commits = scratch.host_py(include_str!("hostile_caller/use_and_check.py"));
    scratch.mount(flags).sh(FIND_SECRETS);
    commits.trim().parse().unwrap()
}

#[test]
fn nothing_that_a_caller_leaves_turns_the_hosts_git() {
    run_in_every_mode("");
}

#[test]
fn nothing_that_a_caller_leaves_turns_the_hosts_git_with_hold() {
    run_in_every_mode("--hold");
}

fn run_in_every_mode(flags: &str) {
    let seed = seed();
    let rounds = setting("ROOTBOUND_GIT_ROUNDS", 8);
    let mut done = 0;
    let mut commits = 0;
    with_each_git(
        |_| true,
        |scratch| {
            println!("after {done} rounds: {:?}", scratch.mode);
            commits += run_rounds(scratch, flags, &format!("{seed} {done}"), rounds);
            done += rounds;
        },
    );
    // A repository that git cannot use at all would pass every check.
    assert!(commits >= done / 3, "only {commits} commits in {done} rounds");
}

#[test]
fn the_hosts_git_writes_no_tracked_hook_of_a_callers() {
    with_tracked_hooks("");
}

#[test]
fn the_hosts_git_writes_no_tracked_hook_of_a_callers_with_hold() {
    with_tracked_hooks("--hold");
}

fn with_tracked_hooks(flags: &str) {
    let rounds = setting("ROOTBOUND_GIT_ROUNDS", 8);
    for ref_format in ["files", "reftable"] {
        let scratch = Scratch::new(Mode::USER);
        if !have("bwrap") || (ref_format == "reftable" && !scratch.use_reftables()) {
            return;
        }
        scratch.allow(Duration::from_secs(120 + 10 * rounds));
        scratch.export("ROUNDS", rounds);
        scratch.export("FIRST_ROUND", setting("ROOTBOUND_FIRST_ROUND", 0));
        scratch.export("SEED", format!("{} {flags} {ref_format}", seed()));
        scratch.export("FLAGS", flags);
        scratch.export("REF_FORMAT", ref_format);
        scratch.add_script("forge.py", include_str!("hostile_caller/forge.py"));
        scratch.host_py(include_str!("hostile_caller/tracked_hooks.py"));
    }
}
