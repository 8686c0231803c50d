//! Making names waits for renames, and for nothing else.

use crate::support::{Mode, Scratch, with_and_without_overlay};

#[test]
fn a_flock_of_the_host_holds_up_no_new_file() {
    with_and_without_overlay(|scratch| {
        scratch.mount("--preset agent").sh(r#"
            exec {above}<"$SCRATCH" {root}<"$SRC"
            flock $above
            flock $root
            timeout 10 sh -c 'touch f && mkdir -p d/.git && mkfifo p && ln f g && true >d/.git/config'
        "#);
    });
}

/// The test plays another daemon that is stuck in the middle of making a name.
#[test]
fn names_are_made_side_by_side_and_a_rename_waits_for_them() {
    for place in ["SRC", "SCRATCH"] {
        let script = r#"
            os.mkdir("d")
            other = os.open(PLACE, os.O_RDONLY)
            def flag(mode): fcntl.fcntl(other, fcntl.F_OFD_SETLK, struct.pack("hhqqi4x", mode, 0, 0, 1, 0))
            flag(fcntl.F_RDLCK)
            write("f")
            renamer = fork(lambda: os.rename("d", "e"))
            time.sleep(0.3)
            assert os.path.isdir(f"{SRC}/d")
            flag(fcntl.F_UNLCK)
            join(renamer)
        "#;
        Scratch::new(Mode::USER)
            .mount("--preset agent")
            .py(&script.replace("PLACE", place));
    }
}
