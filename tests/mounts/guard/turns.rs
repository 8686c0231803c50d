//! Daemons take turns to make and to move names, and wait for nothing else.

use crate::support::{Mode, Scratch, with_and_without_overlay};

/// Runs Python in a new mount, with the helpers of `flags.py`. Its flags are on the directory that the variable `place` names.
#[track_caller]
fn run_with_flags(options: &str, place: &str, script: &str) {
    let scratch = Scratch::new(Mode::USER);
    scratch.export("PLACE", place);
    scratch
        .mount(options)
        .py_with("flags", include_str!("turns/flags.py"), script);
}

#[test]
fn a_flock_of_the_host_holds_up_nothing() {
    with_and_without_overlay(|scratch| {
        scratch.mount("--preset agent").sh(r#"
            exec {above}<"$SCRATCH" {root}<"$SRC"
            flock $above
            flock $root
            timeout 10 sh -c 'touch f && mkdir -p d/.git && mkfifo p && ln f g && true >d/.git/config'
            timeout 10 sh -c 'mv f d/f && ln -s d/f l && mkdir e && mv l e/l'
        "#);
    });
}

/// The test stands in for another daemon that is stuck in the middle of making a name.
#[test]
fn names_are_made_side_by_side_and_a_rename_waits_for_them() {
    for place in ["SRC", "SCRATCH"] {
        let script = include_str!("turns/names_are_made_side_by_side_and_a_rename_waits_for_them.py");
        run_with_flags("--preset agent", place, script);
    }
}

/// The test stands in for another daemon that wants to rename while names are made without a pause.
#[test]
fn a_burst_of_new_names_gives_way_to_another_daemons_rename() {
    let script = include_str!("turns/a_burst_of_new_names_gives_way_to_another_daemons_rename.py");
    run_with_flags("--preset agent", "SRC", script);
}

/// The test stands in for another daemon in the middle of a rename: on the same root, on one below it, and on one above it.
#[test]
fn renames_and_new_links_wait_for_another_daemons() {
    for (place, byte) in [("SRC", 4), ("SRC", 5), ("SCRATCH", 4)] {
        let script = format!(
            r#"
            os.makedirs("a/d")
            os.mkdir("b")
            raise_flag({byte})
            waiting = fork(lambda: os.rename("a/d", "a/e")), fork(lambda: os.symlink("x", "b/l"))
            time.sleep(0.3)
            same((os.listdir(SRC + "/a"), os.listdir(SRC + "/b")), (["d"], []))
            lower_flag({byte})
            join(*waiting)
            "#
        );
        run_with_flags("", place, &script);
    }
}
