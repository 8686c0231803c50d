//! A file that the host makes setuid while a caller has it open for writing.

use crate::support::{Mode, Scratch};

#[test]
fn a_write_takes_off_a_setuid_bit_that_came_after_the_open() {
    for flags in ["", "--without passthrough"] {
        Scratch::new(Mode::ROOT).mount(flags).py(r#"
            for attempt in range(20):
                fd = os.open(f"f{attempt}", os.O_CREAT | os.O_WRONLY)
                os.write(fd, b"first")
                os.chmod(f"{SRC}/f{attempt}", 0o4755)
                os.write(fd, b"second")
                same(oct(os.stat(f"{SRC}/f{attempt}").st_mode), "0o100755")
        "#);
    }
}

/// The backing store leaves this bit to a member of the file's group, so only the daemon takes it off.
#[test]
fn a_write_takes_off_a_late_setgid_bit_of_a_file_that_the_group_cannot_run() {
    Scratch::new(Mode::USER).mount("").sh(r#"
        exec {file}>f
        chmod 2644 "$SRC/f"
        echo late >&$file
        prints 644 stat -c %a "$SRC/f"
    "#);
}

#[test]
fn in_an_overlay_the_write_and_the_bit_go_to_different_files() {
    for mode in [Mode::ROOT, Mode::USER] {
        let scratch = Scratch::new(Mode { overlay: true, ..mode });
        scratch.host("put f program");
        scratch.mount("").sh(r#"
            exec {file}>>f
            chmod 4755 "$SRC/f"
            echo more >&$file
            holds "$SRC/f" program
            holds "$STORE/f" $'program\nmore'
            test ! -u "$STORE/f"
        "#);
    }
}
