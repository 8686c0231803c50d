//! Path rules, the agent preset, and the explanations of what they refuse.

mod case_folding;
mod explain;
mod git_config;
mod log;
mod ordinary_work;
mod patterns;
mod preset;
mod races;
mod tracked;

use crate::support::{Mount, Scratch};

/// Ends `mount`, with its changes in the root.
#[track_caller]
fn land(scratch: &Scratch, mount: Mount<'_>) {
    if scratch.mode.overlay {
        mount.unmount();
        scratch.host(r#"rootbound apply "$MNT.overlay""#);
    }
}
