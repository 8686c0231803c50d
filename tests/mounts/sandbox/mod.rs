//! `rootbound run`, policy files and `rootbound reload`.

mod beside;
mod grants;
mod harness;
mod homes;
mod hosts;
mod isolation;
mod lifecycle;
mod opposites;
mod outside;
mod policy;
mod programs;
mod scratch;
mod settings;
mod stores;
mod terminal;

use crate::support::{Mode, Scratch, have};

/// Runs `test` as root and as the ordinary user.
fn as_both_users(test: impl Fn(&Scratch)) {
    if have("bwrap") {
        [Mode::ROOT, Mode::USER]
            .into_iter()
            .for_each(|mode| test(&Scratch::new(mode)));
    }
}

/// Runs bash in `$SRC`, with the helpers of `helpers.sh`.
#[track_caller]
pub fn sh(scratch: &Scratch, script: &str) {
    scratch.host(&format!("{}\n{script}", include_str!("helpers.sh")));
}

/// Runs [`sh`] as both users.
#[track_caller]
fn check(script: &str) {
    as_both_users(|scratch| sh(scratch, script));
}

/// Runs [`sh`] as the ordinary user, once with a private home and once with a kept one. `inside` uses that.
#[track_caller]
fn with_both_homes(script: &str) {
    if have("bwrap") {
        for flags in ["", "--home kept --hold"] {
            sh(&Scratch::new(Mode::USER), &format!("home=({flags})\n{script}"));
        }
    }
}
