//! Two daemons on one root, and on nested roots.

use super::mount_with;
use crate::support::{Mode, in_coherent_modes, with_and_without_overlay, with_and_without_overlay_in};

#[test]
fn two_daemons_share_a_root() {
    in_coherent_modes(|scratch| {
        let first = scratch.mount("");
        let second = scratch.mount_at(&scratch.src, &scratch.dir.join("second"), "");
        first.sh("mkdir -p m/n m/plain; put x inside; ln -s ../../x m/n/l");
        second.sh("refused EPERM rename2 m/n n; holds m/n/l inside; rename2 m/plain plain; put x changed");
        first.sh("eventually holds m/n/l changed; eventually prints n ls m");
        first.unmount();
        second.sh("mkdir m/again; rename2 m/again again");
    });
}

#[test]
fn each_of_two_nested_roots_has_its_own_boundary() {
    with_and_without_overlay(|scratch| {
        scratch.host("mkdir -p inner/a/d; put f outer; put inner/f inner");
        let outer = mount_with(scratch, "ln -s ../f inner/up; ln -s ../../f inner/a/d/l");
        outer.sh("holds inner/up outer");
        let inner = scratch.mount_at(&scratch.src.join("inner"), &scratch.dir.join("second"), "");
        inner.sh("
            refused EACCES cat up
            refused EPERM ln -s ../f new
            refused EPERM rename2 a/d d
            holds a/d/l inner
        ");
    });
}

#[test]
fn a_killed_daemon_does_not_keep_the_other_waiting() {
    with_and_without_overlay_in(Mode::is_coherent, |scratch| {
        let mut first = scratch.mount_at(&scratch.src, &scratch.dir.join("first"), "");
        let second = scratch.mount("");
        first.sh("
            mkdir -p a/d
            while rename2 a/d d && rename2 d a/d; do touch $OUT/lifting; done &
            eventually test -e $OUT/lifting
            kill -KILL $DAEMON
        ");
        first.wait();
        second.sh(r#"mkdir -p x/y; ln -s ../f x/y/l; rename2 x/y y; prints ../f readlink "$STORE/y/l""#);
    });
}
