//! A history with commits, an undo and a killed run in it, as the release left it. `stores/history.sh` is what it did.

use super::stores::{sh, unpack};

/// `at SUBJECT` asserts which commit the branch is at, that nothing is staged, and that the repository is sound.
#[track_caller]
fn check(script: &str) {
    let at = r#"at() { prints "$1" git log -1 --format=%s; prints '' git diff --cached; git fsck --no-dangling; }"#;
    if let Some(scratch) = unpack(include_str!("stores/history.jsonl")) {
        sh(&scratch, &format!("{at}\n{script}"));
    }
}

fn is_release() -> bool {
    std::env::var_os("ROOTBOUND_RELEASED").is_some()
}

#[test]
fn the_killed_run_is_shown_undone_and_brought_again_and_what_it_held_is_accepted() {
    check(
        r#"
        prints 4 eval 'rootbound history | wc -l'; [[ $(rootbound history) != *live* ]]
        shown=$(rootbound changes); for part in +half +more +new 'deleted file'; do contains "$shown" "$part"; done
        rootbound undo; is 4; rootbound undo; is now
        contains "$(rootbound held diff)" +held; rootbound held accept; holds .mcp.json held
        "#,
    );
}

#[test]
fn commits_and_an_undo_of_one_are_gone_back_over() {
    for (since, commit, branches) in [
        ("3", "third", "main topic"),
        ("2", "second", "main topic"),
        ("1", "first", "main"),
    ] {
        check(&format!(
            r#"
            rootbound undo --since {since}; is {since}; at {commit}
            same "$(git branch --format='%(refname:short)' | xargs)" '{branches}'
            rootbound undo; is now; at second
            "#
        ));
    }
}

#[test]
fn new_runs_go_on_top_and_are_taken_back_with_the_old_ones() {
    check(
        r#"
        agent 'echo later | tee -a a >>made; git add a; git commit -qm later'; later=$(tree)
        rootbound undo; is now; at second; rootbound undo; prints "$later" tree; at later
        rootbound undo --since 1; is 1; at first
        rootbound undo; prints "$later" tree; at later
        "#,
    );
}

#[test]
fn one_old_run_is_taken_back_alone() {
    if !is_release() {
        check(
            r#"
            rootbound undo --run 3; at third; prints more tail -1 b; holds made new
            rootbound undo --run 4; is 3
            "#,
        );
    }
}

#[test]
fn stores_that_no_root_has_adopted_are_listed_as_they_are_and_pruned_once_it_is_gone() {
    if !is_release() {
        check(
            r#"
            cd ..; state=~/.local/state/rootbound; all=$(find $state)
            exits 0 rootbound stores; contains "$output" "$SRC (awaits a review): "; contains "$output" /undo/src-; prints "$all" find $state
            rootbound stores prune --force; prints "$all" find $state
            mv src moved; exits 1 rootbound stores prune; rootbound stores prune --force
            prints '' find $state/{held,undo} -mindepth 1; test -d $state/homes/shell
            "#,
        );
    }
}
