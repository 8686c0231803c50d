//! What the host's git and other tools obey, beyond the preset's names.

use crate::support::{Mode, Scratch, have, in_coherent_modes};

const HELPERS: &str = include_str!("hosts_tools/helpers.sh");

/// Runs `script` as the ordinary user, with `hold` as the flags of each run.
#[track_caller]
fn run_with(script: &str, hold: &str) {
    if have("bwrap") {
        Scratch::new(Mode::USER).host(&format!("hold=({hold})\n{HELPERS}\n{script}"));
    }
}

/// Runs `script` where changes are refused, and where they are held.
#[track_caller]
fn both_ways(script: &str) {
    run_with(script, "");
    run_with(script, "--hold");
}

#[test]
fn what_the_repositorys_config_and_hooks_name_is_guarded() {
    both_ways(include_str!(
        "hosts_tools/what_the_repositorys_config_and_hooks_name_is_guarded.sh"
    ));
}

#[test]
fn what_the_users_own_config_names_is_guarded() {
    both_ways(include_str!(
        "hosts_tools/what_the_users_own_config_names_is_guarded.sh"
    ));
}

#[test]
fn what_submodules_and_nested_repositories_name_is_guarded() {
    both_ways(include_str!(
        "hosts_tools/what_submodules_and_nested_repositories_name_is_guarded.sh"
    ));
}

#[test]
fn a_place_that_the_host_names_during_a_mount_is_guarded_from_then_on() {
    in_coherent_modes(|scratch| {
        scratch.host("git init -q; git init -q deep/er");
        scratch.mount("--preset agent").sh(&[
            HELPERS,
            include_str!("hosts_tools/a_place_that_the_host_names_during_a_mount_is_guarded_from_then_on.sh"),
        ]
        .concat());
    });
}

#[test]
fn no_directory_becomes_a_worktree_with_hooks_already_in_it() {
    run_with(
        include_str!("hosts_tools/no_directory_becomes_a_worktree_with_hooks_already_in_it.sh"),
        "--hold",
    );
}

#[test]
fn apply_and_undo_judge_by_the_same_places() {
    run_with(include_str!("hosts_tools/apply_judges_by_those_places.sh"), "");
    run_with(include_str!("hosts_tools/undo_judges_by_those_places.sh"), "--undo");
}

#[test]
fn a_push_is_not_redirected() {
    both_ways(include_str!("hosts_tools/a_push_is_not_redirected.sh"));
}

#[test]
fn a_removed_remote_is_remembered_by_later_runs() {
    both_ways(include_str!("hosts_tools/removed_remote.sh"));
    both_ways(include_str!("hosts_tools/replaced_repository.sh"));
}

#[test]
fn no_other_path_stands_in_for_a_removed_remote() {
    both_ways(include_str!(
        "hosts_tools/no_other_path_stands_in_for_a_removed_remote.sh"
    ));
}

#[test]
fn a_remote_in_the_root_stays_guarded() {
    both_ways(include_str!("hosts_tools/a_remote_in_the_root_stays_guarded.sh"));
}

#[test]
fn the_order_of_a_worktrees_files_makes_no_difference() {
    run_with(
        include_str!("hosts_tools/the_order_of_a_worktrees_files_makes_no_difference.sh"),
        "--hold",
    );
}

#[test]
fn a_git_directory_arrives_beside_nothing_planted() {
    both_ways(include_str!(
        "hosts_tools/a_git_directory_arrives_beside_nothing_planted.sh"
    ));
}

#[test]
fn the_programs_in_a_command_are_guarded_and_its_data_is_not() {
    both_ways(include_str!(
        "hosts_tools/the_programs_in_a_command_are_guarded_and_its_data_is_not.sh"
    ));
}

#[test]
fn a_write_through_an_older_descriptor_is_refused_or_named() {
    both_ways(include_str!("hosts_tools/opened_in_a_run.sh"));
    in_coherent_modes(|scratch| {
        scratch.host("git init -q");
        scratch
            .mount("--preset agent")
            .sh(&[HELPERS, include_str!("hosts_tools/opened_before_it_was_named.sh")].concat());
    });
}

#[test]
fn no_guarded_directory_comes_to_be_open_to_all() {
    both_ways(include_str!(
        "hosts_tools/no_guarded_directory_comes_to_be_open_to_all.sh"
    ));
}

#[test]
fn a_clone_may_replace_another_and_is_named() {
    run_with(
        include_str!("hosts_tools/a_clone_may_replace_another_and_is_named.sh"),
        "",
    );
}

#[test]
fn aiders_cache_neither_lands_nor_waits() {
    run_with(
        include_str!("hosts_tools/aiders_cache_neither_lands_nor_waits.sh"),
        "--hold",
    );
}

#[test]
fn everyday_work_with_remotes_lands() {
    both_ways(include_str!("hosts_tools/everyday_work_with_remotes_lands.sh"));
}

#[test]
fn a_guarded_directory_keeps_its_mode() {
    if have("setfacl") {
        both_ways(include_str!("hosts_tools/closed_directories.sh"));
        run_with(include_str!("hosts_tools/held_mode.sh"), "--hold");
    }
}

#[test]
fn a_root_at_a_guarded_path_keeps_its_guard() {
    both_ways(include_str!("hosts_tools/a_root_at_a_guarded_path_keeps_its_guard.sh"));
}

#[test]
fn a_link_into_a_package_directory_brings_no_settings() {
    both_ways(include_str!(
        "hosts_tools/a_link_into_a_package_directory_brings_no_settings.sh"
    ));
}

#[test]
fn settings_that_come_with_a_clone_are_named() {
    run_with(
        include_str!("hosts_tools/settings_that_come_with_a_clone_are_named.sh"),
        "",
    );
}

#[test]
fn a_link_with_a_guarded_name_guards_its_target() {
    both_ways(include_str!(
        "hosts_tools/a_link_with_a_guarded_name_guards_its_target.sh"
    ));
}

#[test]
fn logins_are_hidden_or_named() {
    both_ways(include_str!("hosts_tools/logins_are_hidden_or_named.sh"));
}

#[test]
fn jj_works_and_gets_no_settings_from_a_caller() {
    if have("bwrap") && have("jj") {
        let scratch = Scratch::new(Mode::USER);
        scratch.lend_tools("jujutsu", "tools");
        scratch.host(
            &[
                "hold=(--hold)\n",
                HELPERS,
                include_str!("hosts_tools/jj_works_and_gets_no_settings_from_a_caller.sh"),
            ]
            .concat(),
        );
    }
}

#[test]
fn hg_works_and_gets_no_settings_from_a_caller() {
    if have("hg") {
        run_with(
            include_str!("hosts_tools/hg_works_and_gets_no_settings_from_a_caller.sh"),
            "--hold",
        );
    }
}
