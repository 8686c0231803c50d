//! Random file operations and git commands, in a holding mount and in a plain directory side by side.

use std::time::Duration;

use super::HOLD;
use crate::support::{Scratch, seed, setting, with_and_without_overlay};

#[test]
fn a_holding_mount_behaves_as_a_plain_directory_and_the_host_gets_only_its_own_guarded_files() {
    let seed = seed();
    let rounds = setting("ROOTBOUND_HOLD_ROUNDS", 2);
    let mut done = 0;
    with_and_without_overlay(|scratch| {
        // Each round has a directory and a time limit of its own, while this one's goes on running.
        scratch.allow(Duration::from_secs(300 * rounds));
        for _ in 0..rounds {
            run_round(&Scratch::new(scratch.mode), &format!("{seed} {done}"), done % 2 == 0);
            done += 1;
        }
    });
}

fn run_round(scratch: &Scratch, seed: &str, accepts: bool) {
    println!("round {seed}");
    scratch.add_script("twins.py", include_str!("properties/twins.py"));
    let call = |function: &str| format!("import random, twins; random.seed('{seed}'); twins.{function}()");
    scratch.host_py(&call("prepare"));
    let mount = scratch.mount(HOLD);
    mount.py(&call("work_in_both"));
    mount.unmount();
    if scratch.mode.overlay {
        // The random work also amends commits and resets branches.
        scratch.host(r#"rootbound apply --force "$MNT.overlay"; rootbound discard "$MNT.overlay""#);
    }
    scratch.host_py(&call(if accepts { "accept" } else { "drop" }));
}
