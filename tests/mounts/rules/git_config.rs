//! Which git configs may land, with git itself as the judge of what they say.

use crate::support::{Mode, Scratch, seed, with_and_without_overlay};

#[test]
fn only_harmless_keys_change() {
    with_and_without_overlay(|scratch| {
        scratch.host("git init -q; git config core.pager less");
        scratch
            .mount("--preset agent")
            .sh(include_str!("git_config/only_harmless_keys_change.sh"));
        scratch.host(
            r#"
            stored() { git config --file "$STORE/.git/config" "$1"; }
            prints "A B" stored user.name; prints less stored core.pager; exits 1 stored alias.st
            "#,
        );
    });
}

#[test]
fn nothing_left_open_alters_a_config_that_has_landed() {
    with_and_without_overlay(|scratch| {
        scratch.host("git init -q");
        scratch.mount("--preset agent").py(include_str!(
            "git_config/nothing_left_open_alters_a_config_that_has_landed.py"
        ));
    });
}

/// Builds configs from fragments that parsers tend to disagree on. Git must find nothing new in one that landed.
#[test]
fn git_reads_nothing_harmful_in_a_config_that_lands() {
    let scratch = Scratch::new(Mode::ROOT);
    scratch.host(r#"git init -q; printf '[core]\npager = less "-R"\n[user]\nname = a' >.git/config"#);
    let script = include_str!("git_config/git_reads_nothing_harmful_in_a_config_that_lands.py");
    scratch.export("SEED", seed());
    scratch.export("ROUNDS", crate::support::setting("ROOTBOUND_CONFIGS", 3000));
    scratch.mount("--preset agent").py(script);
}
