//! Renames and hard links that bring a link closer to the root.

use super::mount_with;
use crate::support::{Mode, with_and_without_overlay, with_and_without_overlay_in};

#[test]
fn a_link_cannot_be_lifted_until_it_escapes() {
    with_and_without_overlay(|scratch| {
        scratch
            .mount("")
            .sh(include_str!("lifts/a_link_cannot_be_lifted_until_it_escapes.sh"));
    });
}

#[test]
fn an_offender_that_was_never_looked_up_is_found_and_named() {
    with_and_without_overlay(|scratch| {
        scratch.host("mkdir -p m/n/a/b/c; ln -s ../../../../../x m/n/a/b/c/offender");
        scratch
            .mount("")
            .sh(r#"refused EPERM rename2 m/n n; absent "$STORE/n"; logged a/b/c/offender"#);
    });
}

#[test]
fn an_offender_with_an_interior_dotdot_is_found() {
    with_and_without_overlay(|scratch| {
        scratch.host("mkdir -p m/n/d; ln -s d/../../../x m/n/l");
        scratch
            .mount("")
            .sh(r#"refused EPERM rename2 m/n n; refused EPERM rename2 m/n/l m/l; absent "$STORE"/{n,m/l}"#);
    });
}

#[test]
fn an_offender_that_the_host_has_just_added_is_found() {
    with_and_without_overlay(|scratch| {
        // An overlay passes on the listing of `n`, and merges that of `changed` from its layers.
        mount_with(scratch, "mkdir -p m/{n,changed}").sh(r#"
            touch m/changed/f
            for dir in n changed; do
                exec {held}<m/$dir
                ls m/$dir
                ln -s ../../x "$SRC/m/$dir/l"
                refused EPERM rename2 m/$dir $dir
            done
        "#);
    });
}

#[test]
fn a_subtree_that_cannot_be_scanned_is_not_lifted() {
    with_and_without_overlay_in(
        |mode| mode.user,
        |scratch| {
            scratch.host("mkdir -p m/n/closed; ln -s ../../../x m/n/closed/l; chmod 0 m/n/closed");
            scratch
                .mount("")
                .sh(r#"refused EPERM,EACCES,EXDEV rename2 m/n n; absent "$STORE/n""#);
        },
    );
}

#[test]
fn a_leftover_floor_gives_exdev_so_that_mv_copies() {
    with_and_without_overlay(|scratch| {
        scratch.mount("").sh(r#"
            mkdir -p m/n
            exec {held}<m/n
            put m/n/f kept
            ln -s ../../x m/n/l
            readlink m/n/l
            rm m/n/l
            refused EXDEV rename2 m/n n
            mv m/n n
            holds "$STORE/n/f" kept
            absent "$STORE/m/n"
        "#);
    });
}

#[test]
fn harmless_moves_are_real_renames() {
    with_and_without_overlay(|scratch| {
        scratch
            .mount("")
            .sh(include_str!("lifts/harmless_moves_are_real_renames.sh"));
    });
}

#[test]
fn a_deepened_directory_takes_links_for_its_new_depth_at_once() {
    with_and_without_overlay(|scratch| {
        scratch.mount("").py(r#"
            os.mkdir("a")
            write("f", b"inside")
            for cycle in range(50):
                os.mkdir(f"d{cycle}")
                os.rename(f"d{cycle}", f"a/d{cycle}")
                os.symlink("../../f", f"a/d{cycle}/l")
                same(read(f"a/d{cycle}/l"), b"inside")
                with refused(EPERM):
                    os.rename(f"a/d{cycle}", f"d{cycle}")
        "#);
    });
}

#[test]
fn a_move_pushes_the_floor_onto_the_new_ancestors() {
    with_and_without_overlay(|scratch| {
        scratch.mount("").sh("
            mkdir -p a/d x/y
            mkdir a/d/e
            ln -s ../../../f a/d/e/l
            rename2 a/d/e x/y/e
            refused EPERM rename2 x/y y
            rm x/y/e/l
            exec {held}<x/y/e
            refused EXDEV rename2 x/y y
        ");
    });
}

#[test]
fn depth_is_measured_on_the_backing_store_after_a_host_lift() {
    with_and_without_overlay(|scratch| {
        scratch.host("mkdir -p a/b/d");
        scratch.mount("").sh(r#"
            cd a/b/d
            mv "$SRC/a/b/d" "$SRC/d"
            fails ln -s ../../out/canary l
            absent "$STORE"/{,a/b/}d/l
        "#);
    });
}

#[test]
fn a_link_that_the_host_lifts_is_denied_at_its_new_place() {
    with_and_without_overlay_in(Mode::is_coherent, |scratch| {
        mount_with(
            scratch,
            "mkdir -p a/d out; put out/canary inside; ln -s ../../out/canary a/d/l",
        )
        .sh(r#"
            exec {held}<a/d
            holds a/d/l inside
            mv "$SRC/a/d" "$SRC/d"
            eventually refused EACCES cat d/l
            [[ $(cat /dev/fd/$held/l 2>&1) != outside ]]
        "#);
    });
}
