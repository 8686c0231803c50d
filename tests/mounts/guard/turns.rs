//! Daemons take turns to make and to move names, and wait for nothing else.

use crate::support::{Mode, Scratch, with_and_without_overlay};

/// Python helpers to play another daemon. Its flags are locks on single bytes of `other`, which the script opens.
const FLAGS: &str = r#"
    ADDING, RENAMING = 0, 2
    def lock(command, mode, byte):
        return struct.unpack("hhqqi4x", fcntl.fcntl(other, command, struct.pack("hhqqi4x", mode, 0, byte, 1, 0)))[0]
    def raise_flag(byte): lock(fcntl.F_OFD_SETLK, fcntl.F_RDLCK, byte)
    def lower_flag(byte): lock(fcntl.F_OFD_SETLK, fcntl.F_UNLCK, byte)
    def is_down(byte): return lock(fcntl.F_OFD_GETLK, fcntl.F_WRLCK, byte) == fcntl.F_UNLCK
"#;

/// The `if` starts a block, so that `script` need not be indented like the helpers.
#[track_caller]
fn run_with_flags(options: &str, script: &str) {
    Scratch::new(Mode::USER)
        .mount(options)
        .py(&format!("{FLAGS}\nif True:\n {script}"));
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

/// The test plays another daemon that is stuck in the middle of making a name.
#[test]
fn names_are_made_side_by_side_and_a_rename_waits_for_them() {
    for place in ["SRC", "SCRATCH"] {
        let script = r#"
            os.mkdir("d")
            os.mkdir("aside")
            aside = os.open("aside", os.O_PATH)
            other = os.open(PLACE, os.O_RDONLY)
            raise_flag(ADDING)
            write("f")
            renamer = fork(lambda: os.rename("d", "e"))
            time.sleep(0.3)
            assert os.path.isdir(f"{SRC}/d")
            os.mkdir("made-meanwhile", dir_fd=aside)
            lower_flag(ADDING)
            join(renamer)
        "#;
        run_with_flags("--preset agent", &script.replace("PLACE", place));
    }
}

/// The test plays another daemon that wants to rename while names are made without a pause.
#[test]
fn a_burst_of_new_names_gives_way_to_another_daemons_rename() {
    let script = r#"
        other = os.open(SRC, os.O_RDONLY)
        def make_names():
            number = 0
            while not os.path.exists(f"{SRC}/enough"):
                write(str(number := number + 1))
        def wait_until(condition):
            deadline = time.monotonic() + 10
            while not condition():
                assert time.monotonic() < deadline
        for name in "abcd":
            os.mkdir(name)
        aside = [os.open(name, os.O_PATH) for name in "abcd"]
        maker, count = fork(make_names), 0
        for turn in range(5):
            wait_until(lambda: len(os.listdir(SRC)) > count)
            raise_flag(RENAMING)
            wait_until(lambda: is_down(ADDING))
            count = len(os.listdir(SRC))
            # One that has to step back must not clear the way for the next.
            late = [fork(lambda: os.mkdir(str(turn), dir_fd=fd)) for fd in aside]
            time.sleep(0.05)
            same(len(os.listdir(SRC)), count)
            same([len(os.listdir(f"{SRC}/{name}")) for name in "abcd"], [turn] * 4)
            lower_flag(RENAMING)
            join(*late)
        write(f"{SRC}/enough")
        join(maker)
    "#;
    run_with_flags("--preset agent", script);
}

/// The test plays another daemon in the middle of a rename: on the same root, on one below it, and on one above it.
#[test]
fn renames_and_new_links_wait_for_another_daemons() {
    for (place, byte) in [("SRC", 4), ("SRC", 5), ("SCRATCH", 4)] {
        let script = format!(
            r#"
            os.makedirs("a/d")
            os.mkdir("b")
            other = os.open({place}, os.O_RDONLY)
            raise_flag({byte})
            waiting = fork(lambda: os.rename("a/d", "a/e")), fork(lambda: os.symlink("x", "b/l"))
            time.sleep(0.3)
            same((os.listdir(SRC + "/a"), os.listdir(SRC + "/b")), (["d"], []))
            lower_flag({byte})
            join(*waiting)
            "#
        );
        run_with_flags("", &script);
    }
}
