//! Undo in a git repository.

use super::{check, sh};
use crate::support::{Mode, Scratch, have};

const REPOSITORY: &str = r#"
    git init -q; mkdir src; put src/main.c one; put .gitignore $'.env\nout'; put .env TOP-SECRET; put out built
    git add -A; git commit -qm first; git branch target/x; sleep 0.1; before=$(tree)
"#;

/// Runs `script` after `repositories/helpers.sh`, with refs in files and then in a reftable.
#[track_caller]
fn in_each_format(script: &str) {
    for uses_reftable in [false, true].into_iter().filter(|_| have("bwrap")) {
        let scratch = Scratch::new(Mode::USER);
        if !uses_reftable || scratch.use_reftables() {
            sh(&scratch, &[include_str!("repositories/helpers.sh"), script].concat());
        }
    }
}

#[test]
fn a_deleted_repository_comes_back_with_its_ignored_files() {
    check(&format!(
        r#"{REPOSITORY}
        inside --preset none 'rm -rf .git src out .env'; undoes "$before"
        for flags in '' --hold; do
            exits 0 inside $flags 'rm -rf .git src out 2>/dev/null || true'
            contains "$output" "and git's own files"
            undoes "$before"
        done
        git fsck --strict; prints '' git status --porcelain
        "#
    ));
}

#[test]
fn a_repository_that_the_run_made_or_replaced_keeps_the_hosts_commits() {
    in_each_format(include_str!(
        "repositories/a_repository_that_the_run_made_or_replaced_keeps_the_hosts_commits.sh"
    ));
}

#[test]
fn an_unfinished_merge_or_rebase_goes_as_a_whole() {
    in_each_format(include_str!(
        "repositories/an_unfinished_merge_or_rebase_goes_as_a_whole.sh"
    ));
}

#[test]
fn head_goes_back_only_with_its_files() {
    in_each_format(include_str!("repositories/head_goes_back_only_with_its_files.sh"));
}

#[test]
fn history_stays_if_somebody_has_built_on_it() {
    in_each_format(include_str!(
        "repositories/history_stays_if_somebody_has_built_on_it.sh"
    ));
}

#[test]
fn settings_go_back_by_key_and_nothing_names_a_pruned_object() {
    in_each_format(include_str!(
        "repositories/settings_go_back_by_key_and_nothing_names_a_pruned_object.sh"
    ));
}

#[test]
fn the_index_and_the_stash_keep_the_hosts_entries() {
    in_each_format(include_str!(
        "repositories/the_index_and_the_stash_keep_the_hosts_entries.sh"
    ));
}

#[test]
fn the_runs_refs_go_back_and_all_others_stay() {
    in_each_format(include_str!(
        "repositories/the_runs_refs_go_back_and_all_others_stay.sh"
    ));
}

#[test]
fn undo_waits_for_gits_locks_and_goes_on_after_a_kill() {
    in_each_format(include_str!(
        "repositories/undo_waits_for_gits_locks_and_goes_on_after_a_kill.sh"
    ));
}

#[test]
fn whatever_a_caller_does_to_a_git_directory_goes_back() {
    in_each_format(include_str!(
        "repositories/whatever_a_caller_does_to_a_git_directory_goes_back.sh"
    ));
}

#[test]
fn worktrees_come_and_go_unless_somebody_works_there() {
    in_each_format(include_str!(
        "repositories/worktrees_come_and_go_unless_somebody_works_there.sh"
    ));
}

#[test]
fn a_bare_root_is_a_repository_too() {
    in_each_format(
        r#"
        git clone -q --bare . ../bare.git; cd ../bare.git; commit='git commit-tree -p main -m next main^{tree}'
        inside "git branch new main; git update-ref refs/heads/main \$($commit)"; git branch mine main~; git gc -q
        exits 0 rootbound undo; contains "$output" 'git: undo moves main back to'
        prints first subjects main; prints $'main\nmine' git branch --format='%(refname:short)'; git fsck
        "#,
    );
}

#[test]
fn a_worktrees_run_is_taken_back_with_its_repository() {
    in_each_format(include_str!(
        "repositories/a_worktrees_run_is_taken_back_with_its_repository.sh"
    ));
}

#[test]
fn a_repository_that_was_destroyed_after_the_hosts_commit_comes_back_with_it() {
    in_each_format(
        r#"
        rootbound mount . "$MNT" --undo; live() { (cd "$MNT"; eval "$1"); }
        live 'put a two; git commit -qam agent'; put b two; git commit -qam host
        live 'put c two; git commit -qam again; rm -rf .git'; rootbound unmount "$MNT"
        rootbound undo; is_sound; prints 'again host agent first' subjects; prints ' M a, M c,' status
        exits 0 inside 'git init -q t; git -C t commit -q --allow-empty -m t; rm -rf t'; same "$output" ''
        "#,
    );
}
