//! `--undo`, with `history`, `changes`, `checkpoint` and `undo`.

mod accepting;
mod commands;
mod crossings;
mod faults;
mod features;
mod host;
mod large_files;
mod limit;
mod places;
mod property;
mod repositories;
mod skipped;
mod stores;
mod together;

use crate::sandbox;
use crate::support::{Mode, Scratch, have};

/// Runs bash in `$SRC`, with the helpers of `helpers.sh`. There, `inside` records its changes.
#[track_caller]
fn sh(scratch: &Scratch, script: &str) {
    sandbox::sh(scratch, &format!("{}\n{script}", include_str!("helpers.sh")));
}

/// Runs [`sh`] as the ordinary user.
#[track_caller]
fn check(script: &str) {
    if have("bwrap") {
        sh(&Scratch::new(Mode::USER), script);
    }
}
