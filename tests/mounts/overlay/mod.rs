//! Overlay mode: working in one, and reviewing, applying and discarding what it holds.

mod apply;
mod confinement;
mod conflicts;
mod diff;
mod directory;
mod discard;
mod faults;
mod hostile;
mod interruption;
mod property;
mod repository;
mod working;

use crate::support::{Mode, Mount, Scratch};

/// Defines `$OVER`, and what the scripts here share.
const HELPERS: &str = include_str!("helpers.sh");

/// Runs `test` as root, whose overlays redirect directories, and as the ordinary user, whose overlays cannot.
fn as_both(mut test: impl FnMut(&Scratch)) {
    for mode in [Mode::ROOT, Mode::USER] {
        test(&Scratch::new(mode));
    }
}

/// Mounts the root with the overlay `$OVER`.
#[track_caller]
fn mount<'a>(scratch: &'a Scratch, flags: &str) -> Mount<'a> {
    scratch.mount(&format!(r#"--overlay "$SCRATCH/over" {flags}"#))
}

/// Runs `script` in a mount with the overlay `$OVER`, and unmounts.
#[track_caller]
fn work(scratch: &Scratch, flags: &str, script: &str) {
    let mount = mount(scratch, flags);
    mount.sh(&with_helpers(script));
    mount.unmount();
}

/// Runs `script` in the root.
#[track_caller]
fn host(scratch: &Scratch, script: &str) -> String {
    scratch.host(&with_helpers(script))
}

fn with_helpers(script: &str) -> String {
    format!("{HELPERS}\n{script}")
}
