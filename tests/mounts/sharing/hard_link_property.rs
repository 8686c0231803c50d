//! Whatever callers do to files that are linked from outside, and whatever then lands or is undone, the outside stays as it
//! was. `hostile_links.py` makes the changes.

use crate::support::{Mode, Scratch, in_every_mode, in_modes, seed, setting};

/// `finish` is Python that runs on the host once the mount is gone.
fn run_steps(scratch: &Scratch, flags: &str, seed: u64, finish: &str) {
    let steps = setting("ROOTBOUND_LINK_STEPS", 250);
    scratch.add_script("hostile_links.py", include_str!("hard_link_property/hostile_links.py"));
    let with_script = |call: &str| format!("from hostile_links import *; {call}");
    scratch.host_py(&with_script(&format!("prepare({seed})")));
    let mount = scratch.mount(flags);
    mount.py(&with_script(&format!("change_at_random({seed}, {steps}, {flags:?})")));
    mount.unmount();
    scratch.host_py(&with_script(finish));
}

fn run_with_each_feature(mode: Mode, flags: &str, seed: u64) {
    let features = [
        ("", "finish()"),
        ("--preset agent --undo", "finish('undo --force', 'undo')"),
        (
            "--preset agent --hold --undo",
            "finish('undo --force', 'undo', 'held accept --force')",
        ),
        ("--overlay ../overlay", "finish('apply --force ../overlay')"),
    ];
    for ((feature, finish), seed) in features.into_iter().zip(seed * 10..) {
        let flags = format!("{flags} {}", feature.replace("../", "$SCRATCH/"));
        run_steps(&Scratch::new(mode), &flags, seed, finish);
    }
}

#[test]
fn without_passthrough_in_every_mode() {
    let mut seed = seed() * 100;
    in_every_mode(|scratch| {
        seed += 1;
        run_with_each_feature(scratch.mode, "--without passthrough", seed);
    });
}

#[test]
#[ignore = "random mappings with passthrough have crashed a kernel, so scripts/test-kernels runs this in an emulated machine"]
fn with_passthrough_in_every_mode() {
    let mut seed = seed() * 100 + 50;
    in_modes(
        |mode| !mode.user,
        |scratch| {
            seed += 1;
            let status = scratch.mount("--preset agent --hold").status();
            let has_passthrough = status["features"]["passthrough"] == true;
            assert!(has_passthrough, "this takes Linux 6.9 or later");
            run_with_each_feature(scratch.mode, "", seed);
        },
    );
}
