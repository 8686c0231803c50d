//! Guards that normally stand behind another one, each in a case that it alone decides.

use super::is_roots_default;
use crate::support::{Mode, Scratch, cannot_run, with_and_without_overlay_in};

/// The daemon reopens a deleted file for whoever holds it, without asking where it was deleted.
#[test]
fn landlock_keeps_the_daemon_from_opening_files_outside_the_root() {
    for (flags, expectation) in [("--without landlock", ""), ("", "refused EACCES")] {
        let scratch = Scratch::new(Mode::ROOT);
        let mount = scratch.mount(flags);
        if flags.is_empty() && mount.status()["features"]["landlock"] != true {
            return cannot_run("the kernel offers no Landlock");
        }
        mount.sh(&format!(
            r#"
            exec {{file}}>f
            mv "$SRC/f" "$OUT/f"
            rm "$OUT/f"
            {expectation} put /dev/fd/$file reopened
            "#
        ));
    }
}

/// The scan goes from directory to directory without a lookup, so no mount id is compared.
#[test]
fn the_scan_of_a_lift_enters_no_nested_mount() {
    with_and_without_overlay_in(is_roots_default, |scratch| {
        scratch.admin(r#"mkdir -p m/n/bound; mount --bind "$OUT" m/n/bound"#);
        scratch
            .mount("")
            .sh(r#"refused EPERM,EXDEV rename2 m/n n; absent "$STORE/n""#);
    });
}
