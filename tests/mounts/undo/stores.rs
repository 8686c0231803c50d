//! `rootbound stores`.

use super::check;

#[test]
fn all_is_listed_by_root_and_only_what_is_gone_and_unused_is_pruned() {
    check(include_str!(
        "stores/all_is_listed_by_root_and_only_what_is_gone_and_unused_is_pruned.sh"
    ));
}

#[test]
fn held_work_is_pruned_only_on_the_users_word() {
    check(include_str!("stores/held_work_is_pruned_only_on_the_users_word.sh"));
}

#[test]
fn runs_are_forgotten_by_their_numbers_unless_one_is_live_or_missing() {
    check(
        r#"
        put a old; put b old; inside 'rm a'; inside 'rm b'; rootbound mount . "$MNT" --undo
        exits 4 rootbound stores forget 1 3; exits 2 rootbound stores forget 1 9; rootbound unmount "$MNT"
        exits 0 rootbound stores forget 2 2; contains "$output" 'forgot run 2 (run bash'
        rootbound undo; holds a old; absent b
        "#,
    );
}
