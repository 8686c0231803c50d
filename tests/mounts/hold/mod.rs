//! `--hold` and `rootbound held`.

mod features;
mod files;
mod git;
mod history;
pub mod kills;
mod losses;
mod marks;
mod obeyed;
mod properties;
mod review;
mod secrets;
mod tools;

use crate::support::{Mode, Mount, Scratch, have};

const HOLD: &str = "--preset agent --hold";

/// Runs bash in `$SRC`, with the helpers of `helpers.sh`.
#[track_caller]
fn host(scratch: &Scratch, script: &str) -> String {
    scratch.host(&format!("{}\n{script}", include_str!("helpers.sh")))
}

/// Ends `mount`, with its ordinary changes in the root and its held ones in the root's store.
#[track_caller]
fn finish(scratch: &Scratch, mount: Mount<'_>) {
    mount.unmount();
    if scratch.mode.overlay {
        scratch.host(r#"rootbound apply "$MNT.overlay"; rootbound discard "$MNT.overlay""#);
    }
}

/// Runs `script` in a holding mount, and ends that.
#[track_caller]
fn work(scratch: &Scratch, script: &str) {
    let mount = scratch.mount(HOLD);
    mount.sh(script);
    finish(scratch, mount);
}

/// Runs [`host`] as the ordinary user, who can use `rootbound run`.
#[track_caller]
fn as_user(script: &str) {
    if have("bwrap") {
        host(&Scratch::new(Mode::USER), script);
    }
}
