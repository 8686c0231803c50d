//! `held accept` and `apply` are runs, and can be undone.

use super::check;

#[test]
fn a_replaced_secret_comes_back_unseen_and_a_redo_brings_what_was_accepted() {
    check(include_str!(
        "accepting/a_replaced_secret_comes_back_unseen_and_a_redo_brings_what_was_accepted.sh"
    ));
}

#[test]
fn lines_are_appended_to_a_secret_that_keeps_its_own_and_its_mode() {
    check(include_str!(
        "accepting/lines_are_appended_to_a_secret_that_keeps_its_own_and_its_mode.sh"
    ));
}

#[test]
fn an_accept_is_undone_and_then_the_run_that_it_came_from() {
    check(
        r#"
        git init -q; git config core.hooksPath hooks; mkdir hooks; put hooks/pre-commit host; put f old; before=$(tree)
        inside --hold 'put f new; mkdir .vscode; put .vscode/tasks.json held; put hooks/pre-commit held'; waiting=$(tree)
        rootbound held accept; holds hooks/pre-commit held; contains "$(rootbound history)" 'held accept'
        undoes "$waiting"; prints '[]' rootbound held --json
        rootbound undo --run 1; is "$before"
        "#,
    );
}

#[test]
fn an_apply_is_undone_with_what_it_has_forced() {
    check(
        r#"
        put f old; put gone old
        inside --overlay "$OUT/overlay" 'put f new; rm gone; mkdir -p d/target; put d/target/built new'
        put f host; before=$(tree)
        rootbound apply --force "$OUT/overlay"; holds f new
        prints $'added directory d\nadded directory d/target\nadded file d/target/built\nchanged file f\ndeleted file gone' changes --all
        undoes "$before"
        "#,
    );
}

#[test]
fn an_apply_of_commits_is_undone_with_them() {
    check(
        r#"
        git init -q; put f old; git add f; git commit -qm first
        inside --overlay "$OUT/overlay" 'put f new; git commit -qam second'; rootbound apply "$OUT/overlay"
        at() { prints "$1" git log -1 --format=%s; prints '' git status --short; holds f "$2"; git fsck; }
        at second new; rootbound undo; at first old; rootbound undo; at second new
        "#,
    );
}

#[test]
fn without_a_history_they_say_so_and_force_nothing() {
    check(
        r#"
        put .env secret; put f old
        inside --hold 'put .env held; put .mcp.json held'; inside --overlay "$OUT/overlay" 'put f new'
        put "$(store)/version" 99
        exits 0 rootbound held accept .mcp.json; contains "$output" 'this cannot be undone'; holds .mcp.json held
        exits 0 rootbound apply "$OUT/overlay"; contains "$output" 'this cannot be undone'; holds f new
        exits 3 rootbound held accept --force; contains "$output" 'add --no-undo'; holds .env secret
        rootbound held accept --force --no-undo; holds .env held
        "#,
    );
}
