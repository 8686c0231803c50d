//! What the host's git and other tools obey, beyond the preset's names. Each case is a function of `hosts_tools.sh`.

use crate::support::{Mode, Scratch, have, in_coherent_modes};

const CASES: &str = include_str!("hosts_tools.sh");

/// Runs `case` as the ordinary user, with `hold` as the flags of each run.
#[track_caller]
fn play(case: &str, hold: &str) {
    if have("bwrap") {
        Scratch::new(Mode::USER).host(&format!("hold=({hold})\n{CASES}\n{case}"));
    }
}

/// Runs `case` where changes are refused, and where they are held.
#[track_caller]
fn both_ways(case: &str) {
    play(case, "");
    play(case, "--hold");
}

#[test]
fn what_the_repositorys_config_and_hooks_name_is_guarded() {
    both_ways("named_by_the_repository");
}

#[test]
fn what_the_users_own_config_names_is_guarded() {
    both_ways("named_by_the_user");
}

#[test]
fn so_it_is_in_submodules_and_nested_repositories() {
    both_ways("named_by_inner_repositories");
}

#[test]
fn a_place_that_the_host_names_during_a_mount_is_guarded_from_then_on() {
    in_coherent_modes(|scratch| {
        scratch.host("git init -q; git init -q deep/er");
        scratch.mount("--preset agent").sh(&format!("{CASES}\nnamed_meanwhile"));
    });
}

#[test]
fn a_worktree_is_not_tied_to_hooks_that_lie_ready() {
    play("prepared_worktree", "--hold");
}

#[test]
fn apply_and_undo_judge_by_the_same_places() {
    play("applied", "");
    play("undone", "--undo");
}

#[test]
fn a_push_is_not_redirected() {
    both_ways("redirected_pushes");
}

#[test]
fn a_removed_remote_is_remembered_by_later_runs() {
    both_ways("removed_remote");
    both_ways("replaced_repository");
}

#[test]
fn everyday_work_with_remotes_lands() {
    both_ways("everyday_remotes");
}

#[test]
fn a_guarded_directory_keeps_its_mode() {
    if have("setfacl") {
        both_ways("closed_directories");
        play("held_mode", "--hold");
    }
}

#[test]
fn a_root_at_a_guarded_path_keeps_its_guard() {
    both_ways("guarded_roots");
}

#[test]
fn a_link_into_a_package_directory_brings_no_settings() {
    both_ways("links_into_packages");
}

#[test]
fn settings_that_come_with_a_clone_are_named() {
    play("false_clone", "");
}

#[test]
fn a_link_with_a_guarded_name_guards_its_target() {
    both_ways("targets_of_links");
}

#[test]
fn logins_are_hidden_or_named() {
    both_ways("logins");
}

#[test]
fn jj_works_and_gets_no_settings_from_a_caller() {
    if have("bwrap") && have("jj") {
        let scratch = Scratch::new(Mode::USER);
        scratch.lend_tools("jujutsu", "tools");
        scratch.host(&format!("hold=(--hold)\n{CASES}\njujutsu"));
    }
}

#[test]
fn so_does_hg() {
    if have("hg") {
        play("mercurial", "--hold");
    }
}
