//! A descriptor outlives the rules that let it be opened.

use crate::support::{Cache, with_and_without_overlay};

#[test]
fn reload_stops_or_names_what_is_open_against_the_new_rules() {
    with_and_without_overlay(|scratch| {
        scratch.host(r#"touch written read secret other; put "$OUT/policy" 'version = 1'"#);
        let check = if scratch.mode.cache == Cache::Exclusive {
            // The kernel opens files without asking, so each write is judged.
            r#"rootbound reload "$MNT"; fails eval 'echo late >&3'; holds written early"#
        } else {
            r#"
            exits 1 rootbound reload "$MNT"
            contains "$output" "written is still open"
            contains "$output" "secret is still open"
            [[ $output != *"read is"* && $output != *"other is"* ]]
            exec 3>&- 5<&-
            refused EPERM put written x
            eventually rootbound reload "$MNT"
            "#
        };
        scratch.mount(r#"--policy "$OUT/policy""#).sh(&format!(
            r#"
            exec 3>>written 4<read 5<secret 6>>other
            echo early >&3
            printf 'version = 1\nprotect = ["written", "read"]\nhide = "secret"\n' >"$OUT/policy"
            {check}
            "#
        ));
    });
}
