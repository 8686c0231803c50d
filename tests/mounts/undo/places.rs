//! `undo` at the places that the host's config and links point at, which are not guarded at all times.

use super::check;

const PROJECT: &str = include_str!("places/helpers.sh");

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
fn a_worktree_does_not_come_back_with_hooks_that_were_written_meanwhile() {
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
    in_project(include_str!("places/what_the_user_has_set_up_still_comes_back.sh"));
}
