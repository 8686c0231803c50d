//! The host and two runs take turns at editing files and using real git. Then the runs are undone in any order.
//!
//! Each time, the run's work is gone or named as a conflict, all that the others wrote is there, `git fsck` is clean, and a
//! redo gives back the state before.

use std::time::Duration;

use crate::support::{Mode, Scratch, have, seed, setting};

fn play(scratch: &Scratch, ref_format: &str) {
    let rounds = setting("ROOTBOUND_UNDO_ROUNDS", 6);
    scratch.allow(Duration::from_secs(120 + 20 * rounds));
    scratch.export("ROUNDS", rounds);
    scratch.export("FIRST_ROUND", setting("ROOTBOUND_FIRST_ROUND", 0));
    scratch.export("SEED", format!("{} {ref_format}", seed()));
    scratch.export("REF_FORMAT", ref_format);
    scratch.add_script("day.py", include_str!("together/day.py"));
    println!("{}", scratch.host_py(include_str!("together/undo_in_any_order.py")));
}

#[test]
fn with_refs_in_files() {
    if have("bwrap") {
        play(&Scratch::new(Mode::USER), "files");
    }
}

#[test]
fn with_refs_in_a_reftable() {
    let scratch = Scratch::new(Mode::USER);
    if have("bwrap") && scratch.use_reftables() {
        play(&scratch, "reftable");
    }
}
