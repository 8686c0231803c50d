//! Undo in a git repository.

use super::check;

const REPOSITORY: &str = r#"
    git init -q; mkdir src; put src/main.c one; put .gitignore $'.env\nout'; put .env TOP-SECRET; put out built
    git add -A; git commit -qm first; git branch target/x; sleep 0.1; before=$(tree)
"#;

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
fn commits_are_taken_back_although_the_host_has_refreshed_the_index() {
    check(
        &[
            REPOSITORY,
            include_str!("repositories/commits_are_taken_back_although_the_host_has_refreshed_the_index.sh"),
        ]
        .concat(),
    );
}

#[test]
fn objects_stay_for_a_branch_that_the_host_has_made() {
    check(&format!(
        r#"{REPOSITORY}
        inside 'put src/main.c two; git commit -qam second'
        git branch mine; git pack-refs --all --no-prune
        rootbound undo
        prints first git log -1 --format=%s; prints two git show mine:src/main.c; git fsck --strict
        "#
    ));
}

#[test]
fn a_linked_worktree_and_its_repository_each_have_a_history() {
    check(&format!(
        r#"{REPOSITORY}
        git worktree add -q ../side; cd ../side
        exits 0 inside 'put src/main.c two; git commit -qam second'
        contains "$output" "changes to git's own files in $SRC/.git; to see: rootbound changes --root $SRC/.git"
        rootbound undo; rootbound undo --root "$SRC/.git"
        prints first git log -1 --format=%s; prints '' git status --porcelain
        "#
    ));
}

#[test]
fn a_ref_that_the_hosts_git_has_packed_pruned_or_checked_out_is_a_conflict() {
    check(&format!(
        r#"{REPOSITORY}
        git gc -q; sleep 0.1; inside 'git commit -q --allow-empty -m second'; git pack-refs --all
        declines 'conflict: .git/refs/heads/main: your git has packed it'

        sleep 0.1; inside 'git branch new'; git worktree add -q ../linked new
        declines 'conflict: .git/refs/heads/new: you have checked it out'

        git branch gone "$(git commit-tree -m gone HEAD^{{tree}})"; sleep 0.1; inside 'git branch -qD gone'
        git reflog expire --expire=now --all; git prune --expire=now
        declines 'conflict: .git/refs/heads/gone: your git has pruned'

        sleep 0.1; inside 'git commit -q --allow-empty -m third'; git commit-graph write --reachable
        rootbound undo; git fsck --strict
        "#
    ));
}
