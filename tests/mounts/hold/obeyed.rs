//! A held change that points at ordinary files is reviewed together with those.

use super::as_user;

const PROJECT: &str = include_str!("obeyed/helpers.sh");

fn in_project(script: &str) {
    as_user(&format!("{PROJECT}\n{script}"));
}

#[test]
fn what_a_change_points_at_is_shown_and_must_stay_as_shown() {
    in_project(include_str!(
        "obeyed/what_a_change_points_at_is_shown_and_must_stay_as_shown.sh"
    ));
}

#[test]
fn what_is_pointed_at_indirectly_or_added_later_is_shown_too() {
    in_project(
        r#"
        agent "printf '[core]\nhooksPath = h\n' >team; git config include.path ../team
            $(program s/pc linked); mkdir h; ln -s ../s/pc h/pre-commit"
        shows team '+hooksPath = h'; shows h/pre-commit ../s/pc; shows s/pc '+: linked'
        agent "$(program h/post-commit late)"; declines h/post-commit

        printf '\0' >h/binary; shows h/post-commit '+: late'
        exits 1 rootbound held accept; contains "$output" 'conflict: h/binary'; rm h/binary
        { declines s/pc; } 3>>s/pc; contains "$output" 'open for writing'
        rootbound held accept
        "#,
    );
}

#[test]
fn the_hosts_secret_is_not_shown_for_being_pointed_at() {
    in_project(
        r#"
        put .env TOP-SECRET; agent 'ln -s ../../.env .git/hooks/pre-commit'
        shows .env hidden; [[ $output != *TOP-SECRET* ]]
        exits 1 rootbound held accept; absent .git/hooks/pre-commit
        "#,
    );
}

#[test]
fn the_hooks_of_a_worktree_are_shown_too() {
    in_project(
        r#"
        git worktree add -q old; agent "$(program old/h/pre-commit old); git config core.hooksPath h"
        shows old/h/pre-commit '+: old'; rootbound held accept

        agent "git worktree add -q w; $(program w/h/pre-commit new)" --overlay "$OUT/overlay"
        rootbound apply "$OUT/overlay"; declines w/h/pre-commit; absent w/.git
        shows w/h/pre-commit '+: new'; rootbound held accept; test -f w/.git
        "#,
    );
}

#[test]
fn a_config_that_cannot_be_parsed_may_point_anywhere() {
    in_project(
        r#"
        agent 'echo "[broken" >>.git/config'; rootbound held diff
        exits 1 rootbound held accept; contains "$output" 'it is not known what the changes point at'
        contains "$output" 'conflict: .git/config: a config'
        rootbound held accept --force
        "#,
    );
}
