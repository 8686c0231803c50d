//! Kept homes, and what `rootbound agent` adds to `run`.

use super::{check, sh};
use crate::support::{Mode, Scratch, have};

#[test]
fn a_home_lasts_until_it_is_removed() {
    check(include_str!("homes/a_home_lasts_until_it_is_removed.sh"));
}

#[test]
fn links_in_a_home_steer_nothing_on_the_host() {
    check(include_str!("homes/links_in_a_home_steer_nothing_on_the_host.sh"));
}

#[test]
fn a_home_of_an_unknown_format_is_refused_untouched() {
    check(
        r#"
        kept=~/.local/state/rootbound/homes/h
        mkdir -p "$kept/files"; put "$kept/version" 1; put "$kept/files/login" me
        inside --home h 'holds ~/login me'
        put "$kept/version" 2
        exits 2 rootbound run --home h -- true
        exits 2 rootbound homes remove h
        contains "$output" 'unknown format'; holds "$kept/files/login" me
        "#,
    );
}

#[test]
fn a_venv_may_use_an_interpreter_from_the_kept_home() {
    check(
        r#"inside --home h 'cp /bin/echo ~/python; ln -s ~/python python; prints works ./python works'; fails ./python"#,
    );
}

#[test]
fn a_second_install_downloads_nothing() {
    if !have("bwrap") || !have("npm") || !have("pre-commit") {
        return;
    }
    let scratch = Scratch::new(Mode::USER);
    scratch.lend_tools("pre-commit", "venv");
    sh(&scratch, include_str!("homes/a_second_install_downloads_nothing.sh"));
}

#[test]
fn agent_is_run_with_the_policy_that_it_shows() {
    check(include_str!("homes/agent_is_run_with_the_policy_that_it_shows.sh"));
}

#[test]
fn agent_in_a_subdirectory_has_the_whole_repository() {
    check(include_str!(
        "homes/agent_in_a_subdirectory_has_the_whole_repository.sh"
    ));
}
