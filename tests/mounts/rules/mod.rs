//! Path rules, the agent preset, and the explanations of what they refuse.

mod case_folding;
mod check_ignore;
mod explain;
mod git_config;
mod git_dir;
mod git_state;
mod hostile_caller;
mod log;
mod objects;
mod ordinary_work;
mod patterns;
mod preset;
mod races;
mod reftable;
mod tracked;

use std::io::Write;

use crate::support::{Mode, Mount, Scratch, with_and_without_overlay_in};

/// Runs `test` in the modes that `wanted` accepts with the system's git, and then as root with the newest git.
fn with_each_git(wanted: impl Fn(&Mode) -> bool, mut test: impl FnMut(&Scratch)) {
    with_and_without_overlay_in(wanted, &mut test);
    // The tools may be where only root can run them.
    for overlay in [false, true] {
        let scratch = Scratch::new(Mode { overlay, ..Mode::ROOT });
        let found = scratch.host(
            r#"IFS=:; for dir in $PATH; do
                if [[ -x $dir/newest-git/git ]]; then ln -sv "$dir/newest-git/git" "$SCRATCH/bin/git"; break; fi
            done"#,
        );
        if found.is_empty() {
            // This is no failure even in CI, because not every machine has micromamba.
            let test = std::thread::current().name().unwrap_or("a test").to_owned();
            let remedy = "install micromamba, and run scripts/setup test";
            let _ = writeln!(std::io::stderr(), "\nSKIPPED {test} with the newest git: {remedy}");
            return;
        }
        test(&scratch);
    }
}

/// Ends `mount`, with its changes in the root.
#[track_caller]
fn land(scratch: &Scratch, mount: Mount<'_>) {
    if scratch.mode.overlay {
        mount.unmount();
        scratch.host(r#"rootbound apply "$MNT.overlay""#);
    }
}
