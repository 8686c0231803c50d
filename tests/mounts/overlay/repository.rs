//! Overlays of a git repository, in which both sides commit.

use super::{as_both, with_helpers};
use crate::support::{Mode, Scratch};

const REPOSITORY: &str = include_str!("repository/helpers.sh");

/// As root and as an ordinary user. Each overlay is also applied as one without a snapshot would be.
fn check(script: &str) {
    check_as_is(script);
    check_as_is(&format!(
        r#"apply() {{ rm -rf "$SCRATCH/$1/snapshot"; exits 0 rootbound apply "$SCRATCH/$1" "${{@:2}}"; }}; {script}"#
    ));
}

fn check_as_is(script: &str) {
    as_both(|scratch| drop(scratch.host(&with_helpers(&format!("{REPOSITORY}\n{script}")))));
}

#[test]
fn commits_on_different_branches_both_land() {
    check(
        r#"
        over a 'git checkout -qb a; commit a; git config branch.a.remote origin'
        over b 'git checkout -qb topic/b; commit b; git config branch.topic/b.remote origin'
        apply a; prints a git branch --show-current; clean
        apply b; contains "$output" 'the commits are on topic/b; the host stays on a'
        prints 'a first' log; prints 'b first' log topic/b; prints first log main
        prints '?? b' git status --porcelain
        prints origin git config branch.a.remote; prints origin git config branch.topic/b.remote
        contains "$(git reflog topic/b)" 'commit: b'
        sound; empty a; empty b
        "#,
    );
}

#[test]
fn a_second_commit_on_one_branch_lands_on_a_new_branch() {
    check_as_is(
        r#"
        over a 'commit a'
        over over 'git rm -q d/f; sed -i 2s/2/two/ long; git add long; mkdir new; commit new/b; put draft uncommitted'
        apply a
        declines 'conflict: .git/refs/heads/main: the host has changed it'
        contains "$output" '--branch NAME'; contains "$output" 'because of 1 conflict'
        declines 'that branch exists' --branch old
        exits 2 rootbound apply "$OVER" --branch a..b
        apply over --branch second; contains "$output" 'git merge second'
        prints 'a first' log; prints 'new/b first' log second; prints '?? draft' git status --porcelain
        empty over; git merge -q --no-edit second; holds new/b new/b; absent d; sound
        "#,
    );
}

#[test]
fn force_keeps_the_commits_that_it_displaces() {
    check(
        r#"
        over a 'commit a'; over b 'commit b; git gc -q'
        apply a; displaced=$(git rev-parse HEAD); git pack-refs --all
        apply b --force; contains "$output" "kept as refs/displaced/$displaced"
        prints 'b first' log; contains "$(git reflog main)" 'commit: a'
        git reflog expire --expire=now --all; git gc -q --prune=now
        prints 'a first' log "refs/displaced/$displaced"; holds a a; holds b b; sound
        "#,
    );
}

#[test]
fn a_branch_or_a_tag_moves_only_forward() {
    check_as_is(
        r#"
        git checkout -qb unmerged; commit u; git checkout -q main; git pack-refs --all; git branch loose unmerged~
        for work in 'git commit -q --amend -m other' 'git branch -qD unmerged' 'git tag -fam again v1' \
            'put .git/refs/heads/unmerged "ref: refs/heads/main"' ': >.git/packed-refs'; do
            over over "$work"; declines 'it would lose commits that the host has'; rootbound discard "$OVER"
        done
        over over 'rm .git/packed-refs'; apply over; prints 'u first' log unmerged
        over over 'git branch -qD unmerged'; apply over --force; prints 'u first' log --glob=refs/displaced
        over over 'git branch -qd old loose; git branch old/new; put long x; git stash -q'; apply over
        prints $'main\nold/new' git branch --format='%(refname:short)'; contains "$(git stash list)" 'WIP on main'
        prints tag git tag --format='%(subject)'; clean; sound; empty over
        "#,
    );
}

#[test]
fn other_branches_and_detached_commits_are_not_lost() {
    check_as_is(
        r#"
        over over 'git checkout -q old; commit o; git branch x/y; git checkout -q --detach main; commit loose'
        git branch x; git checkout -q old; commit h
        declines 'git cannot have it beside x' --force
        apply over --branch new
        prints 'loose first' log new; prints 'o first' log new-old; prints 'o first' log new-x/y; prints 'h first' log; clean

        over over 'git checkout -q --detach; commit again'; commit i
        declines 'conflict: .git/HEAD'; rootbound discard "$OVER"

        # The host's next commit would take the overlay's back.
        over over 'git checkout -q main; commit m; git checkout -q old'; git checkout -q main
        declines 'conflict: .git/refs/heads/main'; sound
        "#,
    );
}

#[test]
fn looking_is_no_conflict() {
    check_as_is(
        r#"
        over over 'true'; empty over; commit h; git gc -q; empty over
        over over 'touch -d 2001-01-01 long; git status >/dev/null'
        touch -d 2002-02-02 d/f; git status >/dev/null
        [[ $(rootbound diff --json "$OVER") == *'.git/index'* ]]
        listed=$(rootbound diff --stat --all "$OVER"); [[ $listed != *conflict* ]]
        apply over; clean; empty over
        "#,
    );
}

#[test]
fn what_each_side_has_staged_stays_staged() {
    check_as_is(
        r#"
        put early x; git add early; git update-index --split-index
        over over 'commit early y; put mine x; git add mine; put later x; git add -N later'
        put hosts x; git add hosts
        apply over; prints $'A  hosts\n A later\nA  mine' git status --porcelain; prints 'early first' log

        over over 'sed -i 2s/2/two/ long; git add long'; sed -i 39s/39/host/ long; git commit -qam host
        apply over --merge; prints ' M long' git status --porcelain; sound
        "#,
    );
}

#[test]
fn merge_joins_edits_to_different_lines() {
    check_as_is(include_str!("repository/merge_joins_edits_to_different_lines.sh"));
}

#[test]
fn git_works_on_while_the_host_collects_garbage() {
    for flags in ["", "--preset agent --hold", "--cache none", "--cache exclusive"] {
        check_as_is(&format!(
            r#"
            git checkout -qb topic/x; for n in $(seq 30); do commit f$n; done
            over over {flags} '
                git log --all --stat >/dev/null; for n in $(seq 30); do commit g$n; done
                git -C "$SRC" gc -q --prune=now
                same "$(git rev-list --count HEAD)" 61; clean; sound
                prints "main old topic/x" eval "git branch --format=\"%(refname:short)\" | xargs"
                for n in $(seq 30); do commit h$n; done; git checkout -q old; git checkout -q topic/x; git gc -q; sound'
            apply over; same "$(git rev-list --count HEAD)" 91; clean; sound
            "#
        ));
    }
}

#[test]
fn a_commit_never_takes_back_the_hosts() {
    check_as_is(include_str!("repository/a_commit_never_takes_back_the_hosts.sh"));
}

#[test]
fn a_mount_finds_the_hosts_commit_whichever_directory_it_lies_in() {
    // Git names an object's directory after the first byte of its id, so each of these can happen by chance.
    let make_all = "mkdir -p .git/objects/{{0..9},{a..f}}{{0..9},{a..f}}";
    for (on_host, inside) in [
        ("true", make_all),
        (make_all, "git gc -q"),
        (make_all, &format!("git gc -q; {make_all}")),
    ] {
        check_as_is(&format!(
            r#"
            {on_host}; over over 'put staged x; git add staged; {inside}'; commit h
            over over 'git commit -qm staged; prints "staged h first" log; clean; sound'
            apply over; clean; sound
            "#
        ));
    }
}

#[test]
fn a_directory_that_both_sides_have_made_shows_the_files_of_both() {
    check_as_is(
        r#"
        over over 'mkdir -p new/deep; put new/deep/own x; rm -r d; mkdir d'; mkdir -p new/deep; commit new/deep/hosts
        over over 'holds new/deep/own x; absent d/f; git add new; git commit -qm own; prints new/deep/own git show --format= --name-only'
        apply over; holds new/deep/own x; holds new/deep/hosts new/deep/hosts; absent d/f
        "#,
    );
}

#[test]
fn rules_hold_for_refs_wherever_they_are_stored() {
    check_as_is(
        r#"
        git branch secret
        over over --hide .git/refs/heads/secret 'exits 1 grep -r secret .git/packed-refs .git/refs; git branch free'
        apply over; git rev-parse secret free
        over over 'commit a; git gc -q'; declines 'refused: .git/refs/heads/main' --protect .git/refs/heads/main
        for name in hooks/pre-commit refs/../hooks/pre-commit; do echo "$(git rev-parse HEAD) $name"; done >>"$OVER/upper/.git/packed-refs"
        apply over; absent .git/hooks/pre-commit; prints 'a first' log
        "#,
    );
}

#[test]
fn a_submodule_and_a_repository_with_sha256_are_git_too() {
    check_as_is(
        r#"
        git init -qb main --object-format=sha256 inner; (cd inner; commit first)
        git clone -q . "$OUT/up"; git -c protocol.file.allow=always submodule -q add "$OUT/up" sub
        over over '(cd inner; commit mine); (cd sub; git checkout -qb mine; commit mine)'
        (cd inner; put hosts x; git add hosts); (cd sub; commit hosts)
        apply over
        prints 'mine first' eval 'cd inner; log'; prints 'A  hosts' git -C inner status --porcelain
        cd "$SRC/sub"; prints 'hosts first' log; prints 'mine first' log mine; sound
        "#,
    );
}

#[test]
fn an_apply_that_is_killed_at_any_step_is_finished_by_the_next() {
    for (on_host, flags, result) in [
        (
            "put hosts x; git add hosts",
            "",
            "prints 'b a first' log; prints side git branch --show-current; prints 'A  hosts' git status --porcelain",
        ),
        (
            "commit h",
            "--branch new",
            "prints 'b a first' log new; prints 'h first' log; clean",
        ),
        (
            "commit h",
            "--force",
            "prints 'a first' log main; prints 'h first' log --glob=refs/displaced",
        ),
    ] {
        let scratch = Scratch::new(Mode::USER);
        scratch.export("ON_HOST", on_host);
        scratch.export("FLAGS", flags);
        scratch.export("RESULT", result);
        scratch.host(&with_helpers(
            &[
                REPOSITORY,
                include_str!("repository/an_apply_that_is_killed_at_any_step_is_finished_by_the_next.sh"),
            ]
            .concat(),
        ));
    }
}

#[test]
fn diff_shows_the_source_and_folds_the_rest() {
    check_as_is(
        r#"
        over over 'mkdir -p node_modules/x; seq 999 | tee node_modules/x/{a,b}.js >/dev/null; commit src'
        prints $'+src' eval 'rootbound diff "$OVER" | grep "^+[^+]"'
        output=$(rootbound diff "$OVER"); contains "$output" "ignored node_modules: 4 changes"; same "$(grep -c '\.git' <<<"$output")" 1
        contains "$(rootbound diff --all "$OVER")" +999; contains "$(rootbound diff --json "$OVER")" .git/refs/heads/main
        "#,
    );
}

#[test]
fn a_branch_stays_while_the_host_has_it_in_a_worktree_or_a_rebase() {
    check_as_is(
        r#"
        over over 'git checkout -q old; commit a'; git worktree add -q ../linked old
        declines 'conflict: .git/refs/heads/old'; apply over --branch new; prints first log old

        commit h; over over 'commit b'
        GIT_SEQUENCE_EDITOR='sed -i s/^pick/edit/' git rebase -qi HEAD~
        declines 'conflict: .git/refs/heads/main'; git rebase --continue; apply over; prints 'b h first' log
        "#,
    );
}

#[test]
fn no_stash_and_no_reflog_of_the_hosts_is_lost() {
    check_as_is(
        r#"
        stash() { put long "$1"; git stash -qm "$1"; }
        stash one; over over 'stash two; stash three'; stash four; apply over
        prints 'three two four one' eval 'git stash list | sed "s/.*: //" | xargs'
        reflog=$(git reflog); over over 'git stash clear; git reflog expire --expire=now --all'; apply over
        prints '' git stash list; prints 4 eval 'git for-each-ref refs/displaced | wc -l'; prints "$reflog" git reflog

        over over 'git branch same; git config branch.same.merge ours; git config branch.other.merge ours'
        git config branch.same.merge theirs; apply over
        prints theirs git config --get-all branch.same.merge; prints ours git config branch.other.merge
        "#,
    );
}

#[test]
fn commits_whose_history_the_host_has_pruned_are_refused() {
    check_as_is(
        r#"
        commit h; over over 'git checkout -qb x; commit a; chmod 0 d; chmod 755 d'
        git commit -q --amend -m other; git reflog expire --expire=now --all; git gc -q --prune=now
        declines 'which the host has pruned' --force; apply over a; sound
        "#,
    );
}

/// Git accepts each of these, and a caller can write the first.
#[test]
fn no_spelling_of_head_lets_an_overlays_gc_take_the_hosts_objects() {
    for respell in [
        "echo ref:refs/heads/$(git branch --show-current) >head; mv head .git/HEAD",
        "git -c core.preferSymlinkRefs=true symbolic-ref HEAD $(git symbolic-ref HEAD)",
    ] {
        check_as_is(&format!(
            r#"
            commit h; dropped=$(git rev-parse HEAD); git reset -q --hard HEAD~; {respell}
            over over 'git reflog expire --expire=now --all; git gc -q --prune=now'
            git branch keep $dropped; apply over
            git log keep; git fsck
            "#
        ));
    }
}

#[test]
fn a_reftable_is_copied_and_joined_as_files_are() {
    let scratch = Scratch::new(Mode::USER);
    if scratch.use_reftables() {
        let script = include_str!("repository/a_reftable_is_copied_and_joined_as_files_are.sh");
        scratch.host(&with_helpers(&format!("{REPOSITORY}\n{script}")));
    }
}
