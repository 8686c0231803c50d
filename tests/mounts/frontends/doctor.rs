//! `rootbound doctor`, on machines that lack one thing or another.

use super::on_own_machine;
use crate::support::{Mode, Scratch};

/// `doctor CODE [PREFIX...]` runs it as the ordinary user, and `says NAME VERDICT [REMEDY]` looks at one check.
const HELPERS: &str = include_str!("doctor/helpers.sh");

#[test]
fn a_sound_machine_passes_and_nothing_is_left_behind() {
    for mode in [Mode::ROOT, Mode::USER] {
        Scratch::new(mode).host(
            r#"
            TMPDIR=$SRC exits 0 rootbound doctor
            for name in kernel fuse-device fusermount3 mount user-namespaces bubblewrap; do
                grep -q "^ok *$name " <<<"$output"
            done
            prints '' ls -A
            prints 'no mounts' rootbound status
            "#,
        );
    }
}

#[test]
fn a_missing_option_is_noted_with_its_remedy() {
    let script = include_str!("doctor/a_missing_option_is_noted_with_its_remedy.sh");
    on_own_machine(&Scratch::new(Mode::USER), &[HELPERS, script].concat());
}

#[test]
fn ubuntus_restriction_of_user_namespaces_is_named_with_the_profile_that_lifts_it() {
    let script =
        include_str!("doctor/ubuntus_restriction_of_user_namespaces_is_named_with_the_profile_that_lifts_it.sh");
    on_own_machine(&Scratch::new(Mode::USER), &[HELPERS, script].concat());
}

#[test]
fn what_stops_mounting_fails_with_its_remedy() {
    let script = r#"
        doctor 1 env PATH=/nowhere
        says fusermount3 fail 'install the fuse3'

        doctor 1 --no-new-privs
        says mount fail SYS_ADMIN

        touch closed
        chmod 600 closed
        mount --bind closed /dev/fuse
        doctor 1
        says fuse-device fail 'chmod 666'
    "#;
    on_own_machine(&Scratch::new(Mode::USER), &[HELPERS, script].concat());
}
