//! Real watchers in a mount, with no setting for polling.

use crate::support::{Mode, Scratch, have};

/// The ways in which the host saves `$1` with the content `$2`: in place, and as editors and git do.
const SAVES: &str = include_str!("tools/helpers.sh");

#[track_caller]
fn with(tool: &str, script: &str) {
    if have(tool) {
        let scratch = Scratch::new(Mode::USER);
        scratch.lend_tools("", "tools");
        scratch.mount("").sh(&format!("{SAVES}{script}"));
    }
}

#[test]
fn vite_serves_each_edit() {
    with("vite", include_str!("tools/vite_serves_each_edit.sh"));
}

#[test]
fn tsc_compiles_each_edit_and_each_new_file() {
    with("tsc", include_str!("tools/tsc_compiles_each_edit_and_each_new_file.sh"));
}

#[test]
fn watchfiles_runs_its_command_again_for_each_edit() {
    with(
        "watchfiles",
        r#"
        echo first >app.py
        ~/tools/watchfiles/bin/python -m watchfiles --filter python "cp app.py $OUT/seen" . &
        eventually holds "$OUT/seen" first
        sleep 0.3; n=0
        for save in $(saves); do
            $save app.py "edit $((++n))"
            eventually holds "$OUT/seen" "edit $n"
        done
        "#,
    );
}
