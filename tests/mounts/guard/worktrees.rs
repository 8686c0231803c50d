//! Git takes a linked worktree that it cannot see for deleted.

use crate::support::{Mode, Scratch, have};

/// A tmpfs lists the newest name first, so git meets `HEAD` and the index before a file that has a rule.
fn repository_on_tmpfs(mode: Mode) -> Scratch {
    let scratch = Scratch::new(mode);
    scratch.admin(r#"mount -t tmpfs -o "mode=755,uid=$(stat -c %u .),gid=$(stat -c %g .)" tmpfs "$SRC""#);
    scratch.host("git init -q; put f 1; git add f; git commit -qm first");
    scratch
}

#[test]
fn pruning_in_a_sandbox_leaves_the_hosts_worktree_whole() {
    if !have("bwrap") {
        return;
    }
    for mode in [Mode::ROOT, Mode::USER] {
        repository_on_tmpfs(mode).host(
            r#"
            git worktree add -q "$OUT/linked"
            (cd "$OUT/linked"; put f 2; git commit -qam second; git reset -q HEAD~; put g staged; git add g)
            touch -d '1 year ago' .git/worktrees/linked/{index,gitdir}
            before=$(find .git/worktrees | sort)
            rootbound run -- sh -ec 'git worktree prune; git -c gc.worktreePruneExpire=now gc -q --prune=now'
            same "$(find .git/worktrees | sort)" "$before"
            prints $' M f\nA  g' git -C "$OUT/linked" status --porcelain
            git -C "$OUT/linked" fsck
            "#,
        );
    }
}

#[test]
fn a_worktree_in_the_root_merges_and_keeps_its_head() {
    let scratch = repository_on_tmpfs(Mode::USER);
    scratch.host("git worktree add -q linked; put f 2; git commit -qam second");
    scratch.host(
        r#"
        rootbound run -- sh -ec 'cd linked; echo 1 >g; git add g; git commit -qm g; git merge -q --no-commit main
            git commit -qm merged; git gc -q' 2>"$OUT/said"
        exits 1 grep refus "$OUT/said"
        absent .git/worktrees/linked/MERGE_HEAD
        "#,
    );
    scratch.mount("--preset agent").sh("
        for file in .git/worktrees/linked/{HEAD,index}; do
            refused EPERM rm -f $file
            refused EPERM rename2 $file aside
        done
    ");
    scratch
        .mount("--preset agent --protect '!/.git/worktrees/linked'")
        .sh("rm -r .git/worktrees/linked");
}
