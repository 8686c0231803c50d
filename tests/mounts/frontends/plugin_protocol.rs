//! The volume plugin, asked directly: bad input, its state on disk, and orders of events that an engine rarely makes.

use super::on_own_machine;
use crate::support::{Mode, Scratch, have};

const HELPERS: &str = include_str!("plugin_protocol/helpers.sh");

#[track_caller]
fn check(script: &str) {
    let scratch = Scratch::new(Mode::ROOT);
    std::fs::write(scratch.dir.join("fixture.json"), include_str!("volumes-v1.json")).unwrap();
    if have("curl") {
        on_own_machine(&scratch, &[HELPERS, script].concat());
    }
}

#[test]
fn roots_stay_beneath_the_allowed_ones() {
    check(include_str!("plugin_protocol/roots_stay_beneath_the_allowed_ones.sh"));
}

#[test]
fn bad_names_options_and_requests_are_rejected() {
    check(include_str!(
        "plugin_protocol/bad_names_options_and_requests_are_rejected.sh"
    ));
}

#[test]
fn large_requests_and_idle_clients_are_cut_off_and_delay_nobody() {
    let scratch = Scratch::new(Mode::ROOT);
    scratch.add_script(
        "clients.py",
        include_str!("plugin_protocol/large_requests_and_idle_clients_are_cut_off_and_delay_nobody.py"),
    );
    if have("curl") {
        on_own_machine(&scratch, r#"start_plugin; python3 "$SCRIPTS/clients.py" "$SOCKET""#);
    }
}

#[test]
fn a_volume_takes_no_exec_and_guards_a_bare_repository() {
    if !have("git") {
        return;
    }
    check(
        r#"
        git init -q --bare store; install /bin/true store/program
        start_plugin
        accepted create v "$SRC/store" '"preset": "agent", "no-exec": "true"'
        accepted use Mount v
        refused EACCES "$STATE/mounts/v/program"
        refused EPERM put "$STATE/mounts/v/hooks/post-receive" planted
        "#,
    );
}

#[test]
fn a_mount_point_that_lost_its_mount_takes_no_writes() {
    check(include_str!(
        "plugin_protocol/a_mount_point_that_lost_its_mount_takes_no_writes.sh"
    ));
}

#[test]
fn the_state_file_keeps_its_format() {
    check(include_str!("plugin_protocol/the_state_file_keeps_its_format.sh"));
}

#[test]
fn the_plugin_refuses_to_start_unsafely() {
    check(include_str!("plugin_protocol/the_plugin_refuses_to_start_unsafely.sh"));
}
