//! `rootbound doctor`, on machines that lack one thing or another.

use super::on_own_machine;
use crate::support::{Mode, Scratch};

/// `doctor CODE [PREFIX...]` runs it as the ordinary user, and `says NAME VERDICT [REMEDY]` looks at one check.
const HELPERS: &str = r#"
    export TMPDIR=$HOME
    doctor() { exits "$1" as_uid 65534 "${@:2}" "$ROOTBOUND" doctor --json; report=$output; }
    says() {
        python3 -c 'if True:
            import json, sys
            report, name, verdict, remedy = sys.argv[1:]
            [check] = [check for check in json.loads(report) if check["name"] == name]
            assert check["verdict"] == verdict and remedy in (check["remedy"] or ""), check
        ' "$report" "$1" "$2" "${3:-}"
    }
    # setting FILE CONTENT: only in this script's mount namespace.
    setting() { file=$(mktemp -p "$SCRATCH"); put "$file" "$2"; chmod 644 "$file"; mount --bind "$file" "$1"; }
"#;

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
    let script = r#"
        setting /etc/fuse.conf '#user_allow_other'
        setting /proc/sys/fs/inotify/max_user_watches 100
        mkdir few
        ln -s "$(command -v fusermount3)" few/
        doctor 0 env PATH="$SRC/few"
        says user_allow_other note /etc/fuse.conf
        says watch-limits note max_user_watches
        says passthrough note 'as root'
        says bubblewrap note 'install the bubblewrap'

        setting /etc/fuse.conf user_allow_other
        doctor 0
        says user_allow_other ok

        # This limit belongs to the new user namespace.
        doctor 0 unshare --map-root-user --mount sh -c 'echo 0 >/proc/sys/user/max_user_namespaces; exec "$@"' -
        says user-namespaces note user.max_user_namespaces
        says bubblewrap note 'user namespaces'
    "#;
    on_own_machine(&Scratch::new(Mode::USER), &[HELPERS, script].concat());
}

#[test]
fn ubuntus_restriction_of_user_namespaces_is_named_with_the_profile_that_lifts_it() {
    let script = r#"
        # A user namespace in which no further one can be made, and whose only sysctl of interest is Ubuntu's.
        restricted=(unshare --map-root-user --mount sh -ec '
            echo 0 >/proc/sys/user/max_user_namespaces
            mount -t tmpfs tmpfs /proc/sys; mkdir /proc/sys/kernel
            echo 65534 | tee /proc/sys/kernel/overflowuid >/proc/sys/kernel/overflowgid
            echo "$0" >/proc/sys/kernel/apparmor_restrict_unprivileged_userns
            exec "$@"')
        doctor 0 "${restricted[@]}" 1
        says user-namespaces note 'apparmor_parser -r /etc/apparmor.d/rootbound'
        says bubblewrap note 'apparmor_parser -r /etc/apparmor.d/rootbound'
        exits 3 as_uid 65534 "${restricted[@]}" 1 "$ROOTBOUND" run -- true
        contains "$output" 'AppArmor keeps user namespaces from programs without a profile'

        doctor 0 "${restricted[@]}" 0
        says user-namespaces note 'security profile of this container'
    "#;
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
