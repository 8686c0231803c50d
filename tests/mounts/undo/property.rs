//! Undoing to any checkpoint gives that tree exactly, and undoing the undo gives the last one.

use crate::support::{Mode, Scratch, in_every_mode, seed, setting};

fn play(scratch: &Scratch, flags: &str, seed: u64) {
    let rounds = setting("ROOTBOUND_UNDO_ROUNDS", 6);
    std::fs::write(scratch.out.join("work.py"), include_str!("random_work.py")).unwrap();
    let mount = scratch.mount(&format!("--undo {flags}"));
    mount.py(&format!("exec(read(OUT + '/work.py')); play({seed}, {rounds})"));
}

#[test]
fn in_every_mode_with_and_without_passthrough() {
    let mut seed = seed() * 100;
    in_every_mode(|scratch| {
        seed += 1;
        play(scratch, "", seed);
    });
    play(&Scratch::new(Mode::ROOT), "--without passthrough", seed + 1);
}

#[test]
fn with_holding() {
    play(&Scratch::new(Mode::USER), "--preset agent --hold", seed());
}

#[test]
fn with_the_store_on_another_filesystem() {
    let scratch = Scratch::new(Mode::USER);
    scratch.admin("mkdir ~/.local; mount -t tmpfs -o mode=777 tmpfs ~/.local");
    play(&scratch, "", seed() + 50);
}
