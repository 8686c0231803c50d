//! The host's own history needs no review, and what runs bring into git is named until it is resolved.

use super::host;
use crate::support::{Mode, Scratch, have};

/// Runs `script` as the ordinary user, in a repository whose branches `main` and `other` differ in guarded files.
fn run_in(prepare: impl FnOnce(&Scratch) -> bool, script: &str) {
    let scratch = Scratch::new(Mode::USER);
    if have("bwrap") && prepare(&scratch) {
        host(&scratch, &[include_str!("history/helpers.sh"), script].concat());
    }
}

fn run(script: &str) {
    run_in(|_| true, script);
}

fn in_each_ref_format(script: &str) {
    run(script);
    run_in(Scratch::use_reftables, script);
}

#[test]
fn switching_across_the_users_commits_holds_nothing() {
    in_each_ref_format(include_str!(
        "history/switching_across_the_users_commits_holds_nothing.sh"
    ));
}

#[test]
fn everyday_commands_hold_nothing() {
    run(include_str!("history/everyday_commands_hold_nothing.sh"));
}

#[test]
fn a_linked_worktree_follows_too() {
    run(include_str!("history/a_linked_worktree_follows_too.sh"));
}

#[test]
fn a_removed_worktree_takes_its_clean_files_along() {
    in_each_ref_format(include_str!(
        "history/a_removed_worktree_takes_its_clean_files_along.sh"
    ));
}

#[test]
fn crlf_lands_unless_it_is_new_to_a_script() {
    run(include_str!("history/crlf_lands_unless_it_is_new_to_a_script.sh"));
}

#[test]
fn uncommitted_work_and_unguarded_files_keep_it_held() {
    run(include_str!(
        "history/uncommitted_work_and_unguarded_files_keep_it_held.sh"
    ));
}

#[test]
fn what_came_from_a_run_never_lands_whoever_commits_it() {
    run(include_str!(
        "history/what_came_from_a_run_never_lands_whoever_commits_it.sh"
    ));
}

#[test]
fn clones_copies_and_later_places_are_not_the_hosts() {
    run(include_str!(
        "history/clones_copies_and_later_places_are_not_the_hosts.sh"
    ));
}

#[test]
fn a_committed_file_stays_on_its_branch() {
    run(include_str!("history/a_committed_file_stays_on_its_branch.sh"));
}

#[test]
fn refs_are_named_until_they_are_resolved() {
    in_each_ref_format(include_str!("history/refs_are_named_until_they_are_resolved.sh"));
}

#[test]
fn a_fetch_is_named_briefly_until_the_user_pulls() {
    run(include_str!("history/a_fetch_is_named_briefly_until_the_user_pulls.sh"));
}

#[test]
fn an_exposed_secret_is_named_after_a_kill_a_redo_and_an_apply() {
    run(include_str!(
        "history/an_exposed_secret_is_named_after_a_kill_a_redo_and_an_apply.sh"
    ));
}
