//! Git's own files under `--hold`, and git at work on histories with guarded files.

use super::{HOLD, as_user, host, work};
use crate::support::{Mode, Scratch, in_coherent_modes, with_and_without_overlay};

/// `main` and `other` differ in guarded files.
const HISTORY: &str = r#"
    git init -q; mkdir -p .vscode .devcontainer app/.vscode
    put .vscode/settings.json 1; put .pre-commit-config.yaml 1; put .devcontainer/devcontainer.json 1; put f 1
    put app/.vscode/a 1; put app/.env 1; put app/code 1
    commit first; git checkout -qb other
    put .vscode/settings.json 2; put .pre-commit-config.yaml 2; git rm -qr .devcontainer; put g 2
    commit second; git checkout -q main
    put f 3; commit third
"#;

#[test]
fn checkout_rebase_pull_stash_and_mv_work() {
    with_and_without_overlay(|scratch| {
        host(
            scratch,
            &format!("{HISTORY} mkdir .claude; put .claude/settings.local.json mine"),
        );
        work(
            scratch,
            r#"
            git stash -qu; absent .claude
            git checkout -q other; holds .vscode/settings.json 2; prints "" git status --porcelain
            git checkout -q main; holds .devcontainer/devcontainer.json 1; prints "" git status --porcelain
            git rebase -q other; holds .pre-commit-config.yaml 2; holds f 3; absent .devcontainer
            git reset -q --hard ORIG_HEAD; git pull -q --no-rebase --no-edit . other; holds .vscode/settings.json 2
            git mv app web; git commit -qm moved; holds web/.env 1; prints "" git status --porcelain
            git stash pop -q; holds .claude/settings.local.json mine
            "#,
        );
        host(
            scratch,
            r#"
            rootbound held accept --force; prints "?? .claude/" git status --porcelain
            holds .vscode/settings.json 2; absent .devcontainer; holds .claude/settings.local.json mine
            "#,
        );
    });
}

#[test]
fn a_hook_runs_inside_and_never_on_the_host() {
    with_and_without_overlay(|scratch| {
        scratch.host("git init -q");
        work(
            scratch,
            r#"
            printf '#!/bin/sh\necho $0 >>"$OUT/ran"\n' >hook; chmod +x hook
            cp hook .git/hooks/pre-commit; git commit -q --allow-empty -m one
            mkdir hooks; cp hook hooks/post-commit; git config core.hooksPath hooks; git commit -q --allow-empty -m two
            holds "$OUT/ran" $'.git/hooks/pre-commit\nhooks/post-commit'; rm "$OUT/ran"
            "#,
        );
        host(
            scratch,
            r#"git commit -q --allow-empty -m host; absent "$OUT/ran"; prints ".git/config .git/hooks/pre-commit" waiting"#,
        );
    });
}

#[test]
fn a_config_is_held_key_by_key() {
    in_coherent_modes(|scratch| {
        scratch.host("git init -q; git remote add origin https://example.com/a");
        let mount = scratch.mount(HOLD);
        mount.sh(r#"
            git config core.fsmonitor ./evil; git config user.name Inside; git remote set-url origin https://example.com/b
            prints Inside git -C "$SRC" config user.name; fails git -C "$SRC" config core.fsmonitor
            prints https://example.com/a git -C "$SRC" remote get-url origin
            git -C "$SRC" config core.editor vi
            eventually prints vi git config core.editor; prints ./evil git config core.fsmonitor
            printf '[user]\nemail = in@example.com\n[core]\npager = evil\n' >>.git/config
            eventually prints in@example.com git -C "$SRC" config user.email; fails git -C "$SRC" config core.pager
        "#);
        host(
            scratch,
            "rootbound held accept; prints ./evil git config core.fsmonitor; prints vi git config core.editor",
        );
    });
}

#[test]
fn a_stray_head_is_held() {
    with_and_without_overlay(|scratch| {
        work(
            scratch,
            "git init -q --bare --template= bare; git -C bare config core.pager evil; git -C bare rev-parse",
        );
        host(scratch, "fails git -C bare rev-parse; prints bare/HEAD waiting");
    });
}

#[test]
fn no_place_in_a_git_directory_makes_a_repository_with_a_config_of_the_callers() {
    let scratch = Scratch::new(Mode::USER);
    let places = "a.git/x a.git/logs a.git/refs/remotes/origin a.git/refs/x";
    work(
        &scratch,
        &format!(
            r#"git init -q --bare --template= made; git -C made config core.pager evil
            for place in {places}; do mkdir -p $place; cp -r made/* $place; prints evil git -C $place config core.pager; done"#
        ),
    );
    scratch.host(&format!(
        "for place in {places}; do fails git -C $place config core.pager; done"
    ));
}

#[test]
fn a_directory_with_a_stray_head_of_the_hosts_moves() {
    as_user(
        "mkdir -p node_modules/p; put node_modules/p/HEAD x; inside 'mv node_modules/p node_modules/q; holds node_modules/q/HEAD x'",
    );
}

#[test]
fn copies_of_a_repository_work() {
    with_and_without_overlay(|scratch| {
        host(
            scratch,
            &format!("mkdir repo; cd repo; {HISTORY} git remote add origin https://example.com/a"),
        );
        work(
            scratch,
            r#"
            cp -a repo copied; mkdir unpacked; tar -cC repo . | tar -xC unpacked; git clone -q repo cloned
            for copy in copied unpacked cloned; do prints "" git -C $copy status --porcelain; done
            cmp {repo,copied}/.git/config; cmp {repo,unpacked}/.git/config
            "#,
        );
        scratch.host("for copy in copied unpacked; do prints origin git -C $copy remote; absent $copy/.vscode/*; done");
    });
}

#[test]
fn worktrees_and_submodules_work_inside_and_on_the_host() {
    as_user(
        &[
            HISTORY,
            include_str!("git/worktrees_and_submodules_work_inside_and_on_the_host.sh"),
        ]
        .concat(),
    );
}

#[test]
fn a_redirection_to_an_unguarded_directory_stays_held() {
    as_user(
        r#"
        git init -q
        inside 'git init -q --separate-git-dir "$PWD/elsewhere" sub; git -C sub config core.fsmonitor evil
            git worktree add -q --orphan wt || mkdir -p .git/worktrees/wt; put .git/worktrees/wt/commondir ../../../elsewhere'
        absent sub/.git; contains "$(waiting)" sub/.git; contains "$(waiting)" .git/worktrees/wt/commondir
        exits 1 grep -rs elsewhere .git
        "#,
    );
}

#[test]
fn a_directory_with_a_redirection_of_the_hosts_does_not_move() {
    with_and_without_overlay(|scratch| {
        scratch.host("git init -q; git commit -q --allow-empty -m first; git worktree add -q deep/wt");
        scratch
            .mount(HOLD)
            .sh(r#"refused EPERM rename2 deep moved; logged "git directory or redirection""#);
    });
}

#[test]
fn a_committed_change_is_named_since_the_hosts_git_would_write_it() {
    as_user(&format!(
        r#"
        {HISTORY} put .gitignore .env.local; put .env.local secret; commit ignore
        exits 0 inside 'put .vscode/settings.json evil; : >.gitignore; git commit -qam evil'
        contains "$output" "unreviewed versions of .vscode/settings.json"; contains "$output" ".env.local: it is hidden"
        for action in list drop; do
          exits 0 rootbound held $action
          contains "$output" "unreviewed versions of .vscode/settings.json"; contains "$output" ".env.local: it is hidden"
        done
        exits 1 rootbound check .; contains "$output" "guarded-in-git: .vscode/settings.json"
        "#
    ));
}
