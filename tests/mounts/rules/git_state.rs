//! Git's index, its refs and its unfinished commands, which reach the host only as checked copies.

use crate::support::{Cache, Mode, Scratch, have, in_every_mode, in_modes};

const PRESETS: [&str; 2] = ["--preset agent", "--preset agent --hold"];
const FIRST_COMMIT: &str = "git init -q -b main; echo 1 >f; git add f; git commit -qm first";

/// Runs `script` as the ordinary user in a fresh repository, with and without holding. `$HOLDS` is empty without.
fn with_and_without_hold(prepare: impl Fn(&Scratch) -> bool, script: &str) {
    for flags in PRESETS {
        let scratch = Scratch::new(Mode::USER);
        if !prepare(&scratch) {
            return;
        }
        scratch.export("HOLDS", if flags.contains("hold") { "yes" } else { "" });
        scratch.host(FIRST_COMMIT);
        let helpers = include_str!("git_state/helpers.sh");
        scratch.mount(flags).sh(&format!("{helpers}\n{script}"));
    }
}

#[test]
fn no_way_of_writing_gets_past_the_check() {
    in_every_mode(|scratch| {
        scratch.host(FIRST_COMMIT);
        let flags = PRESETS[usize::from(scratch.mode.cache == Cache::None)];
        scratch
            .mount(flags)
            .py(include_str!("git_state/no_way_of_writing_gets_past_the_check.py"));
    });
}

#[test]
fn tools_that_write_in_place_work() {
    in_modes(
        |mode| mode.user || mode.cache == Cache::Auto,
        |scratch| {
            scratch.host(FIRST_COMMIT);
            let mount = scratch.mount(PRESETS[usize::from(scratch.mode.cache == Cache::None)]);
            mount.sh(include_str!("git_state/tools_that_write_in_place_work.sh"));
            scratch.host(r#"prints "" rootbound log "$MNT""#);
        },
    );
}

#[test]
fn the_host_and_a_caller_lose_no_update_of_one_ref_or_index() {
    let script = include_str!("git_state/the_host_and_a_caller_lose_no_update_of_one_ref_or_index.sh");
    with_and_without_hold(|_| true, script);
}

#[test]
fn the_host_finishes_an_ordinary_command() {
    let script = include_str!("git_state/the_host_finishes_an_ordinary_command.sh");
    with_and_without_hold(|_| true, script);
}

#[test]
fn commands_and_strategies_work_only_in_the_mount() {
    let script = include_str!("git_state/commands_and_strategies_work_only_in_the_mount.sh");
    with_and_without_hold(|_| true, script);
}

#[test]
fn the_host_writes_no_guarded_file_from_a_stash_or_a_pick() {
    let script = include_str!("git_state/the_host_writes_no_guarded_file_from_a_stash_or_a_pick.sh");
    with_and_without_hold(|_| true, script);
}

#[test]
fn no_replacement_reaches_the_host() {
    let script = include_str!("git_state/no_replacement_reaches_the_host.sh");
    with_and_without_hold(|_| true, script);
}

#[test]
fn a_reftable_brings_no_replacement() {
    let script = include_str!("git_state/a_reftable_brings_no_replacement.sh");
    with_and_without_hold(Scratch::use_reftables, script);
}

#[test]
fn a_run_says_what_the_host_cannot_finish_and_the_next_run_can() {
    if have("bwrap") {
        let scratch = Scratch::new(Mode::USER);
        scratch.host(FIRST_COMMIT);
        let script = include_str!("git_state/a_run_says_what_the_host_cannot_finish_and_the_next_run_can.sh");
        crate::sandbox::sh(&scratch, script);
    }
}

#[test]
fn apply_lands_no_command_and_no_replacement() {
    let planted = [
        "mkdir .git/rebase-merge; echo 'exec true' >.git/rebase-merge/git-rebase-todo",
        r#"id=$(git rev-parse HEAD); echo "$id refs/replace/$id" >.git/packed-refs"#,
        "echo 'ref: refs/replace/1' >.git/refs/heads/link",
    ];
    for script in planted {
        let scratch = Scratch::new(Mode {
            overlay: true,
            ..Mode::USER
        });
        scratch.host(FIRST_COMMIT);
        let mount = scratch.mount(PRESETS[0]);
        mount.sh(script);
        mount.unmount();
        scratch.host(
            r#"
            exits 1 rootbound apply "$MNT.overlay"
            contains "$output" "refused: .git/"
            absent .git/{rebase-merge,packed-refs,refs/replace,refs/heads/link}
            "#,
        );
    }
}

#[test]
fn undo_brings_no_command_from_another_path() {
    let scratch = Scratch::new(Mode::USER);
    scratch.host(&format!("{FIRST_COMMIT}; mkdir .git/rebase-merge"));
    let mount = scratch.mount("--preset agent --undo");
    mount.sh(r#"
        mv .git/rebase-merge aside
        # This stands for the caller of another mount.
        put "$SRC/aside/git-rebase-todo" "exec true"
        rm aside/git-rebase-todo
        mv aside .git/rebase-merge
    "#);
    mount.unmount();
    scratch.host(r#"output=$(rootbound undo 2>&1) || true; contains "$output" "git state"; absent .git/rebase-merge/git-rebase-todo"#);
}
