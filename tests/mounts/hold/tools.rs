//! Real tools that write guarded files as part of their ordinary work.

use super::{as_user, host, work};
use crate::support::{Mode, Scratch, USER_ID, have};

#[test]
fn rsync_copies_a_repository() {
    if have("rsync") {
        as_user(
            r#"
            git init -q repo; cd repo; put .mcp.json 1; commit first; git config core.pager less; cd ..
            inside 'rsync -a repo/ copy; cmp {repo,copy}/.git/config; prints "" git -C copy status --porcelain'
            prints first git -C copy log --format=%s; fails git -C copy config core.pager
            "#,
        );
    }
}

#[test]
fn an_agents_own_sandbox_covers_its_settings() {
    as_user(
        r#"
        git init -q
        inside '
            bwrap --dev-bind / / --tmpfs "$PWD/.codex" --ro-bind /dev/null "$PWD/.claude/settings.json" \
              --ro-bind /dev/null "$PWD/.mcp.json" --ro-bind "$PWD/.git/config" "$PWD/.git/config" \
              sh -ec "sleep 0.3; if echo x >.git/config; then exit 1; fi; touch .codex/private made"
            absent .codex/private; rm -r .codex .claude .mcp.json'
        prints $'.git\nmade' ls -A; prints "" waiting
        "#,
    );
}

#[test]
fn an_empty_list_of_alternates_lands_and_no_other() {
    as_user(
        r#"
        git init -q; list=.git/objects/info/alternates
        inside "touch $list"; eventually holds $list ""; prints "" waiting
        inside "put $list /elsewhere"; holds $list ""; contains "$(waiting)" alternates
        rm $list; rootbound held drop
        inside "put $list /elsewhere"; absent $list
        "#,
    );
}

#[test]
fn npm_install_sets_up_husky() {
    if !have("husky") {
        return;
    }
    let scratch = Scratch::new(Mode::USER);
    // The tools may be where only root can read them.
    scratch.admin(&format!(
        r#"cp -r "$(dirname "$(realpath "$(command -v husky)")")" ../out/package
        tar -czf husky.tgz -C ../out package; chown {USER_ID} husky.tgz"#
    ));
    host(
        &scratch,
        r#"
        git init -q; mkdir .husky; put .husky/pre-commit 'echo ran >>ran'
        put package.json '{"scripts": {"prepare": "husky"}, "devDependencies": {"husky": "file:husky.tgz"}}'
        inside 'npm install --offline; git commit -q --allow-empty -m inside; holds ran ran'
        git commit -q --allow-empty -m host; holds ran ran
        rootbound held accept; git commit -q --allow-empty -m accepted; holds ran $'ran\nran'
        # Where it is set up already, it writes the same again.
        inside 'npm install --offline'; prints "" waiting
        "#,
    );
}

#[test]
fn pre_commit_installs_its_hook() {
    if !have("pre-commit") {
        return;
    }
    let scratch = Scratch::new(Mode::ROOT);
    host(
        &scratch,
        r#"
        hook='{id: mark, name: mark, entry: touch ../out/ran, language: system, always_run: true, pass_filenames: false}'
        git init -q; put .pre-commit-config.yaml "repos: [{repo: local, hooks: [$hook]}]"; commit first
        "#,
    );
    work(
        &scratch,
        "pre-commit install; git commit -q --allow-empty -m inside; rm ../out/ran",
    );
    host(
        &scratch,
        "git commit -q --allow-empty -m host; absent ../out/ran; prints .git/hooks/pre-commit waiting",
    );
}
