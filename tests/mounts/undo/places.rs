//! `undo` at the places that the host's config and links point at, which are not guarded at all times.

use super::check;

const PROJECT: &str = r#"
    git init -q; put f f; git add f; git commit -qm first
    agent() { inside --no-network --hold "$1"; }
    other() { inside --no-network --no-undo "$1"; }
    hook() { echo "mkdir -p $(dirname $1); printf '#!/bin/sh\ntouch $OUT/ran\n' >$1; chmod +x $1"; }
    own_hook() { install -D /dev/stdin "$1" <<<$'#!/bin/sh\ntouch "$OUT/own"'; }
    nothing_runs() { git -C "${1:-.}" commit -q --allow-empty -m host; absent "$OUT/ran"; }
    leaves_out() { exits 0 rootbound undo "${@:2}"; contains "$output" "left out: $1: "; }
"#;

fn in_project(script: &str) {
    check(&format!("{PROJECT}\n{script}"));
}

#[test]
fn a_callers_file_does_not_come_back_where_the_host_has_pointed_since() {
    in_project(
        r#"
        own_hook h/pre-commit
        agent "$(hook h/pre-commit); put other x"; rootbound undo; git config core.hooksPath h
        leaves_out h/pre-commit; holds other x; nothing_runs; rm "$OUT/own"
        git config --unset core.hooksPath

        agent "$(hook s/pc)"; agent 'rm s/pc'; ln -s ../../s/pc .git/hooks/pre-commit
        contains "$(changes)" 'deleted file s/pc'; leaves_out s/pc --force; nothing_runs; rm .git/hooks/pre-commit

        other "$(hook m/pre-commit)"; agent 'chmod -x m/pre-commit'; git config core.hooksPath m
        leaves_out m/pre-commit; nothing_runs

        other 'put team "[core]"; ln -s s way'; agent 'rm team way'; git config include.path ../team
        git config core.hooksPath way/h; leaves_out team; absent team way
        "#,
    );
}

#[test]
fn a_worktree_is_not_tied_again_to_hooks_that_were_written_meanwhile() {
    in_project(
        r#"
        git config core.hooksPath h; git worktree add -q w
        agent 'rm w/.git; put f changed'; other "$(hook w/h/pre-commit)"
        declines 'refused: w/h/pre-commit: any caller may have written it' --force
        # Nor if the run has touched, overwritten or deleted the hook.
        agent 'touch -d yesterday w/h/pre-commit'; declines 'refused: w/h/pre-commit' --force --since 1
        agent 'echo : >>w/h/pre-commit'; declines 'refused: w/h/pre-commit' --force --since 1
        agent 'rm w/h/pre-commit'; leaves_out w/h/pre-commit --force --since 1
        holds f f; test -f w/.git; nothing_runs w
        "#,
    );
}

#[test]
fn a_link_into_packages_comes_back_only_without_settings_behind_it() {
    in_project(
        r#"
        mkdir -p node_modules/app deep/er; ln -s ../../node_modules/app deep/er/app
        agent 'rm deep/er/app'; other 'put node_modules/app/.envrc evil'
        declines 'refused: node_modules/app/.envrc' --force
        rm node_modules/app/.envrc; rootbound undo; test -L deep/er/app
        other 'fails put node_modules/app/.envrc evil'
        "#,
    );
}

#[test]
fn a_guarded_directory_does_not_get_a_callers_mode() {
    in_project(
        r#"
        other 'mkdir -m 777 gone open'; agent 'rmdir gone; chmod 755 open'
        git config core.hooksPath gone; git config init.templateDir open
        leaves_out gone; contains "$output" 'left out: open: '; prints $'775\n755' stat -c %a gone open

        mkdir -m 755 h; agent 'chmod 600 h'; rootbound undo; git config core.hooksPath h
        leaves_out h; prints 755 stat -c %a h

        chmod 755 .git/hooks; agent 'mv .git/hooks aside'; other 'chmod 777 aside'
        leaves_out .git/hooks --force; prints 775 stat -c %a .git/hooks
        "#,
    );
}

#[test]
fn what_the_user_has_set_up_still_comes_back() {
    in_project(
        r#"
        own_hook .husky/_/pre-commit; own_hook scripts/check; ln -s ../../scripts/check .git/hooks/pre-push
        git config core.hooksPath .husky/_; git worktree add -q w; own_hook w/.husky/_/pre-commit
        git init -q --separate-git-dir "$PWD/.bare" app; chmod 777 .git/objects; before=$(tree)
        agent 'rm -rf w .git .husky scripts f; git -C app config user.name other'; rootbound held drop; undoes "$before"
        inside --preset none 'rm -rf .git .husky scripts w f'; undoes "$before"

        # A run with the preset in the same span changes nothing about that.
        inside --preset none --name wreck 'rm -rf .git .husky scripts w'; agent 'rm f'; undoes "$before" --since wreck
        git commit -q --allow-empty -m host; rm "$OUT/own"

        # Nor is the user's own hook lost by a forced undo.
        agent 'mkdir h'; own_hook h/pre-commit; git config core.hooksPath h; before=$(tree)
        rootbound undo --force; absent h; rootbound undo; is "$before"
        "#,
    );
}
