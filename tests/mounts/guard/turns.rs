//! Daemons take turns to make and to move names, and wait for nothing else.

use crate::support::{Mode, Scratch, with_and_without_overlay};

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
            def flag(mode): fcntl.fcntl(other, fcntl.F_OFD_SETLK, struct.pack("hhqqi4x", mode, 0, 0, 1, 0))
            flag(fcntl.F_RDLCK)
            write("f")
            renamer = fork(lambda: os.rename("d", "e"))
            time.sleep(0.3)
            assert os.path.isdir(f"{SRC}/d")
            os.mkdir("made-meanwhile", dir_fd=aside)
            flag(fcntl.F_UNLCK)
            join(renamer)
        "#;
        Scratch::new(Mode::USER)
            .mount("--preset agent")
            .py(&script.replace("PLACE", place));
    }
}

/// The test plays another daemon in the middle of a rename: on the same root, on one below it, and on one above it.
#[test]
fn renames_and_new_links_wait_for_another_daemons() {
    for (place, byte) in [("SRC", 4), ("SRC", 5), ("SCRATCH", 4)] {
        Scratch::new(Mode::USER).mount("").py(&format!(
            r#"
            os.makedirs("a/d")
            os.mkdir("b")
            other = os.open({place}, os.O_RDONLY)
            def flag(mode): fcntl.fcntl(other, fcntl.F_OFD_SETLK, struct.pack("hhqqi4x", mode, 0, {byte}, 1, 0))
            flag(fcntl.F_RDLCK)
            waiting = fork(lambda: os.rename("a/d", "a/e")), fork(lambda: os.symlink("x", "b/l"))
            time.sleep(0.3)
            same((os.listdir(SRC + "/a"), os.listdir(SRC + "/b")), (["d"], []))
            flag(fcntl.F_UNLCK)
            join(*waiting)
            "#
        ));
    }
}
