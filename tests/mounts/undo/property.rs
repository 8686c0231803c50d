//! Undoing to any checkpoint gives that tree exactly, and undoing the undo gives the last one.

use crate::support::{Mode, Scratch, in_every_mode, seed, setting};

fn run_rounds(scratch: &Scratch, flags: &str, seed: u64) {
    let rounds = setting("ROOTBOUND_UNDO_ROUNDS", 6);
    let mount = scratch.mount(&format!("--undo {flags}"));
    let helpers = include_str!("property/random_work.py");
    mount.py_with("random_work", helpers, &format!("work_and_undo({seed}, {rounds})"));
}

#[test]
fn in_every_mode_of_a_mount() {
    let mut seed = seed() * 100;
    in_every_mode(|scratch| {
        seed += 1;
        run_rounds(scratch, "", seed);
    });
}

#[test]
fn with_holding() {
    run_rounds(&Scratch::new(Mode::USER), "--preset agent --hold", seed());
}

#[test]
fn with_the_store_on_another_filesystem() {
    let scratch = Scratch::new(Mode::USER);
    scratch.admin("mkdir ~/.local; mount -t tmpfs -o mode=777 tmpfs ~/.local");
    run_rounds(&scratch, "", seed() + 50);
}
