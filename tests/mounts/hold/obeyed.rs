//! A held change that points at ordinary files is reviewed together with those.

use super::as_user;

const PROJECT: &str = r#"
    git init -q; put f f; commit first
    agent() { inside "$1" --no-network "${@:2}"; }
    program() { echo "mkdir -p $(dirname $1); printf '#!/bin/sh\n: $2\n' >$1; chmod +x $1"; }
    shows() { exits 0 rootbound held diff; contains "$output" "$1: it is in the root already"; contains "$output" "$2"; }
    declines() { exits 1 rootbound held accept --force; contains "$output" "refused: $1: your tools would come to"; }
"#;

fn in_project(script: &str) {
    as_user(&format!("{PROJECT}\n{script}"));
}

#[test]
fn what_a_change_points_at_is_shown_and_must_stay_as_shown() {
    in_project(
        r#"
        # reviewed FILE SCRIPT: the script makes the host obey FILE.
        reviewed() {
            agent "$(program $1 first); $2"; declines $1
            exits 0 rootbound held list; contains "$output" "warning: $1: "; declines $1
            shows $1 '+: first'; agent "$(program $1 second)"; declines $1
            contains "$(rootbound held diff --json)" '+: second'; rootbound held accept; prints '' waiting
        }
        reviewed pc 'ln -s ../../pc .git/hooks/pre-commit'
        reviewed h/pre-commit 'git config core.hooksPath h'
        reviewed bin/monitor 'git config core.editor bin/monitor'
        reviewed settings/tasks.json 'ln -s settings .vscode'
        reviewed flake.nix 'put .envrc "use flake"'
        "#,
    );
}

#[test]
fn so_is_what_that_points_at_and_what_is_added_there() {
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
        rootbound held accept --force
        "#,
    );
}
