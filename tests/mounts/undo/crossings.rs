//! What `undo` writes is judged where it lands, by who can have written it.

use super::check;

/// `live` is a mount that holds and records, as an agent's does. `other` is a run beside it that records nothing.
const TWO_CALLERS: &str = include_str!("crossings/helpers.sh");

fn with_two_callers(script: &str) {
    check(&format!("{TWO_CALLERS}\n{script}\nrootbound unmount \"$MNT\""));
}

#[test]
fn a_directory_that_is_skipped_only_outside_git_hides_no_change() {
    with_two_callers(
        r#"
        mkdir data; put data/precious kept; before=$(tree)
        live "mkdir -p a/.git; mv .git/hooks a/.git/target; mv a/.git a/b; $(hook a/b/target/pre-commit)
            mv a/b a/.git; rm a/.git/target/pre-commit; mv a/.git/target .git/hooks
            mv data a/.git/target; mv a/.git a/b; rm a/b/target/precious; mv a/b a/.git; mv a/.git/target data"
        contains "$(changes)" 'deleted file data/precious'
        undoes "$before"; nothing_runs
        "#,
    );
}

#[test]
fn what_another_caller_wrote_does_not_come_back_at_a_guarded_path() {
    with_two_callers(
        r#"
        mkdir .vscode sub; before=$(tree)
        live 'mv .git/hooks h; mv .vscode v; mv sub x.git; rm f'
        other "$(hook h/pre-commit); $(hook h/post-commit); $(hook linked); ln linked h/prepare-commit-msg
            put v/tasks.json evil; put x.git/HEAD 'ref: refs/heads/main'; ln -s linked h/commit-msg"
        live 'rm h/pre-commit h/commit-msg v/tasks.json x.git/HEAD; put linked changed; rm h/prepare-commit-msg
            put h/post-commit changed; rm h/post-commit; mv h .git/hooks; mv v .vscode; mv x.git sub'
        exits 0 rootbound undo --force; contains "$output" 'left out: .git/hooks/pre-commit: it was at h/pre-commit'
        grep -q ran "$(grep -oP 'left out: .git/hooks/pre-commit: .* copy it from \K.*' <<<"$output")"
        rm linked; is "$before"
        rootbound undo --force; rootbound undo --force --since 1; rm -f linked; is "$before"; nothing_runs
        "#,
    );
}

#[test]
fn another_callers_file_does_not_come_back_as_an_escaping_link_or_under_a_rule() {
    check(
        r#"
        mkdir -p top a/b vault; before=$(tree)
        rootbound mount . "$MNT" --undo --protect '/vault/*.db'
        (cd "$MNT"; mv top a/b/top; mv vault open); inside --no-undo 'ln -s ../../../x a/b/top/up; put open/planted.db x'
        (cd "$MNT"; rm a/b/top/up open/planted.db); rootbound unmount "$MNT"
        exits 0 rootbound undo; is "$before"
        contains "$output" 'left out: top/up'; contains "$output" 'left out: vault/planted.db'
        "#,
    );
}

#[test]
fn a_clones_settings_do_not_become_the_roots() {
    with_two_callers(
        r#"
        git init -q up; mkdir up/.vscode .vscode; put up/.vscode/pre-commit evil; git -C up add .; git -C up commit -qm evil
        for guarded in .vscode .git/hooks; do
            rm -rf .git/hooks/*; id=$(rootbound checkpoint "$MNT")
            live "mkdir c; mv $guarded c/.vscode"; rmdir c/.vscode; other 'git clone -q up c'; rm -rf c/.git
            declines 'moving c/.vscode/pre-commit back would carry it across' --force --since $id
            rm -r c; mkdir $guarded
        done
        "#,
    );
}

#[test]
fn a_repository_comes_back_that_was_destroyed_under_another_name() {
    check(
        r#"
        git init -q app; put app/f f; git -C app add f; git -C app commit -qm first; git -C app branch target/x; before=$(tree)
        for script in 'mv app/.git app/old.git; rm -rf app' 'mv app old; rm -rf old'; do
            for flags in '' --hold; do inside $flags "$script"; absent app; undoes "$before"; done
        done
        inside --preset none 'mv app/.git x; rm -rf x'; undoes "$before"; git -C app fsck --strict
        "#,
    );
}

#[test]
fn no_change_escapes_the_record_by_a_name_that_is_held() {
    check(
        r#"
        put f precious; put g precious; ln g h; before=$(tree)
        inside --hold 'ln f .envrc; mv h .mcp.json'; inside --hold 'put .envrc lost; truncate -s 0 .mcp.json'
        rootbound undo --since 1; holds f precious; holds g precious; holds h precious
        "#,
    );
}

#[test]
fn no_caller_reaches_what_an_undo_has_put_aside() {
    check(
        r#"
        mkdir .rootbound-parked-1; put .rootbound-parked-1/0 settings; put .rootbound-undo-1 settings
        inside 'fails put .rootbound-parked-1/0 evil; fails put .rootbound-undo-1 evil'
        "#,
    );
}

/// The log of a version that did not see the directory become a skipped one, and so took the hook for the host's.
#[test]
fn an_older_history_plants_no_hook() {
    let log = include_str!("log-v1-hook.jsonl");
    check(&format!(
        r#"
        git init -q --template=; mkdir .git/hooks; inside 'put f x'; rm f
        printf %s '{log}' >"$(store)/1/log"; printf 'evil\n' >"$(store)/1/1"; printf 'kept\n' >"$(store)/1/2"
        contains "$(changes)" 'deleted file notes'
        exits 0 rootbound undo --force; contains "$output" 'left out: .git/hooks/pre-commit'
        absent .git/hooks/pre-commit; holds notes kept
        "#
    ));
}
