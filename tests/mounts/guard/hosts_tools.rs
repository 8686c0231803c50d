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
fn no_other_path_stands_in_for_a_removed_remote() {
    both_ways("remote_by_another_path");
}

#[test]
fn a_remote_in_the_root_stays_guarded() {
    both_ways("remote_in_the_root");
}

#[test]
fn the_order_of_a_worktrees_files_makes_no_difference() {
    play("tied_in_another_order", "--hold");
}

#[test]
fn a_git_directory_arrives_beside_nothing_planted() {
    both_ways("git_dir_moved_aside");
}

#[test]
fn the_programs_in_a_command_are_guarded_and_its_data_is_not() {
    both_ways("programs_in_commands");
}

#[test]
fn a_write_through_an_older_descriptor_is_refused_or_named() {
    both_ways("opened_in_a_run");
    in_coherent_modes(|scratch| {
        scratch.host("git init -q");
        scratch
            .mount("--preset agent")
            .sh(&format!("{CASES}\nopened_before_it_was_named"));
    });
}

#[test]
fn no_guarded_directory_comes_to_be_open_to_all() {
    both_ways("open_directories");
}

#[test]
fn a_clone_may_replace_another_and_is_named() {
    play("cloned_again", "");
}

#[test]
fn aiders_cache_neither_lands_nor_waits() {
    play("private_cache", "--hold");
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
