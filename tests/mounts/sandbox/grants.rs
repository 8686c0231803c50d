//! Which directories the command is given, and how.

use super::{check, sh};
use crate::support::{Mode, Scratch, USER_ID, have};

#[test]
fn added_directories_are_contained_and_may_link_to_each_other() {
    check(include_str!(
        "grants/added_directories_are_contained_and_may_link_to_each_other.sh"
    ));
}

#[test]
fn nested_grants_never_weaken_a_rule() {
    check(include_str!("grants/nested_grants_never_weaken_a_rule.sh"));
}

#[test]
fn unsuitable_roots_are_refused() {
    check(include_str!("grants/unsuitable_roots_are_refused.sh"));
}

#[test]
fn root_works_in_another_users_directory_as_that_user() {
    if have("bwrap") {
        let script =
            format!(r#"chown {USER_ID}:{USER_ID} .; inside 'mkdir d; touch d/f'; prints {USER_ID} stat -c %u d/f"#);
        sh(&Scratch::new(Mode::ROOT), &script);
    }
}

#[test]
fn a_linked_worktree_commits_under_the_git_rules() {
    check(include_str!("grants/a_linked_worktree_commits_under_the_git_rules.sh"));
}

#[test]
fn an_overlay_covers_the_root_alone() {
    check(
        r#"
        repository ../main; git -C ../main worktree add -q ../tree; cd ../tree; mkdir ../lib
        exits 2 inside --overlay ../lib/over --add ../lib true; contains "$output" "could reach the overlay"
        exits 0 inside --overlay ../over --add ../lib '
            echo new | tee f ../lib/f; mkdir bin; ln -s /usr/bin/python3 bin/python; absent ../over
            git log -1; refused EROFS git add f'
        contains "$output" "so it is read-only"; contains "$output" "rootbound apply $SCRATCH/over"
        absent f; holds ../lib/f new
        rootbound apply ../over --allow-link-to /usr/bin; holds f new; prints /usr/bin/python3 readlink bin/python"#,
    );
}

#[test]
fn a_forged_git_file_grants_nothing() {
    check(include_str!("grants/a_forged_git_file_grants_nothing.sh"));
}
