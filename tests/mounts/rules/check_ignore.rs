//! Random patterns hide what `git check-ignore` says they ignore.

use std::time::Duration;

use crate::support::{Mode, Scratch, seed, setting};

#[test]
fn patterns_hide_what_git_ignores() {
    let rounds = setting("ROOTBOUND_PATTERNS", 300);
    let scratch = Scratch::new(Mode::ROOT);
    scratch.allow(Duration::from_secs(300 + rounds));
    scratch.export("SEED", seed());
    scratch.export("ROUNDS", rounds);
    scratch.host(r#"put "$OUT/policy.toml" "version = 1""#);
    scratch
        .mount(r#"--policy "$OUT/policy.toml""#)
        .py(include_str!("check_ignore/patterns_hide_what_git_ignores.py"));
}
