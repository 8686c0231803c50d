//! The host's git neither writes nor reverts what a run has staged or committed at a guarded path.

use super::host;
use crate::support::{Mode, Scratch, have, seed, setting};

/// Runs bash in `$SRC` as the ordinary user, with the helpers of `marks/helpers.sh`.
#[track_caller]
fn sh(script: &str) {
    if have("bwrap") {
        host(
            &Scratch::new(Mode::USER),
            &[include_str!("marks/helpers.sh"), script].concat(),
        );
    }
}

#[test]
fn a_caller_and_the_hosts_git_take_turns() {
    for (flags, has_reftables) in [("--hold", false), ("--undo", true)] {
        let scratch = Scratch::new(Mode::USER);
        if has_reftables && !scratch.use_reftables() {
            return;
        }
        scratch.export("FLAGS", flags);
        scratch.export("SEED", format!("{} {flags}", seed()));
        scratch.export("ROUNDS", setting("ROOTBOUND_MARK_ROUNDS", 2));
        scratch.add_script("turns.py", include_str!("marks/turns.py"));
        scratch.host_py("import turns");
    }
}

#[test]
fn another_version_of_a_hook_does_not_run() {
    sh(include_str!("marks/another_version_of_a_hook_does_not_run.sh"));
}

#[test]
fn the_hosts_commit_does_not_revert_a_pull() {
    sh(include_str!("marks/the_hosts_commit_does_not_revert_a_pull.sh"));
}

#[test]
fn a_bit_goes_with_its_cause_and_the_users_own_stay() {
    sh(include_str!(
        "marks/a_bit_goes_with_its_cause_and_the_users_own_stay.sh"
    ));
}

#[test]
fn what_cannot_be_marked_does_not_land() {
    sh(include_str!("marks/what_cannot_be_marked_does_not_land.sh"));
}

#[test]
fn a_head_is_marked_however_it_comes_by_its_files() {
    sh(include_str!("marks/a_head_is_marked_however_it_comes_by_its_files.sh"));
}

#[test]
fn a_caller_cannot_make_the_hosts_git_drop_a_bit() {
    sh(include_str!("marks/a_caller_cannot_make_the_hosts_git_drop_a_bit.sh"));
}

#[test]
fn only_a_review_that_stands_makes_a_version_the_hosts() {
    sh(include_str!(
        "marks/only_a_review_that_stands_makes_a_version_the_hosts.sh"
    ));
}

#[test]
fn undo_a_redo_and_apply_mark_what_they_write() {
    sh(include_str!("marks/undo_a_redo_and_apply_mark_what_they_write.sh"));
}
