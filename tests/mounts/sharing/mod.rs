//! The host at work in the root, beside the mount: its hard links, databases, servers and programs.

mod databases;
mod hard_link_property;
mod hard_links;
mod mappings;
mod program_links;
mod servers;

use crate::sandbox;
use crate::support::{Mode, Scratch, have};

/// Runs bash in `$SRC` as the ordinary user, with the sandbox's helpers. `agent SCRIPT` runs as a user would start it.
#[track_caller]
fn as_user(prepare: impl FnOnce(&Scratch), script: &str) {
    if have("bwrap") {
        let scratch = Scratch::new(Mode::USER);
        prepare(&scratch);
        let agent = r#"agent() { SHELL=/bin/bash rootbound agent shell --no-network -- -ec "$1"; }"#;
        sandbox::sh(&scratch, &format!("{agent}\n{script}"));
    }
}
