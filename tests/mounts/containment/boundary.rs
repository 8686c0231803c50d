//! The daemon stays beneath the root: directories that the host moves, and mounts that it nests.

use super::{is_default_or_overlay, mount_with};
use crate::support::{Mode, Scratch, in_every_mode, with_and_without_overlay, with_and_without_overlay_in};

#[test]
fn a_directory_moved_out_of_the_root_is_closed_at_once() {
    with_and_without_overlay(|scratch| {
        scratch.host("mkdir -p d/sub; put d/f old; put d/sub/g old");
        scratch.mount("").sh(include_str!(
            "boundary/a_directory_moved_out_of_the_root_is_closed_at_once.sh"
        ));
    });
}

#[test]
fn a_cached_file_cannot_be_reopened_once_it_is_outside() {
    with_and_without_overlay_in(Mode::is_coherent, |scratch| {
        scratch.host("mkdir d; put d/f old");
        scratch.mount("").sh(r#"
            cd d
            holds f old
            mv "$SRC/d" "$OUT/d"
            refused ESTALE,ENOENT,EIO cat f
        "#);
    });
}

#[test]
fn an_open_file_stays_usable_after_the_host_moves_it_out() {
    with_and_without_overlay_in(Mode::is_coherent, |scratch| {
        mount_with(scratch, "mkdir d; put d/old kept").sh(r#"
            exec {file}>d/f {old}<d/old
            mv "$SRC/d" "$OUT/d"
            echo late >&$file
            if [[ $STORE == "$SRC" ]]; then holds "$OUT/d/f" late; else holds "$STORE/d/f" late; absent "$OUT/d/f"; fi
            read -ru $old line
            same "$line" kept
        "#);
    });
}

#[test]
fn a_name_that_the_host_swaps_for_an_outward_link_is_not_followed() {
    with_and_without_overlay(|scratch| {
        scratch.host("mkdir d; touch d/canary f");
        scratch.mount("").sh(include_str!(
            "boundary/a_name_that_the_host_swaps_for_an_outward_link_is_not_followed.sh"
        ));
    });
}

/// Two tmpfs mounts, whose inode numbers collide, and binds of `$OUT` and of the canary.
fn nest_mounts(scratch: &Scratch) {
    scratch.host("mkdir one two bound; touch bound-file plain");
    scratch.admin(
        r#"
        for name in one two; do
            mount -t tmpfs tmpfs $name
            put $name/f $name
        done
        mount --bind "$OUT" bound
        mount --bind "$OUT/canary" bound-file
        "#,
    );
}

#[test]
fn nested_mounts_are_listed_but_not_entered() {
    // The kernel gives an ordinary user no overlay of such a root.
    with_and_without_overlay_in(
        |mode| !(mode.user && mode.overlay),
        |scratch| {
            nest_mounts(scratch);
            scratch.mount("").sh(r#"
            same "$(echo *)" "bound bound-file one plain two"
            for path in one/f bound/canary bound-file; do
                refused EACCES cat $path
                refused EACCES put $path overwritten
            done
            refused EACCES stat one
            refused EACCES put bound/new x
            absent "$OUT/new"
        "#);
        },
    );
}

#[test]
fn a_mount_nested_after_the_lookup_is_not_entered() {
    with_and_without_overlay(|scratch| {
        let mount = mount_with(scratch, "mkdir d");
        mount.sh("ls d");
        scratch.admin(r#"mount --bind "$OUT" d"#);
        mount.sh(r#"fails cat d/canary; touch d/new || true; absent "$OUT/new""#);
    });
}

#[test]
fn cross_mounts_enters_them_with_distinct_inode_numbers() {
    in_every_mode(|scratch| {
        nest_mounts(scratch);
        scratch.mount("--cross-mounts").sh(r#"
            holds one/f one
            holds two/f two
            put one/new made
            holds "$SRC/one/new" made
            prints '' eval 'stat -c %i . plain one one/* two two/* | sort | uniq -d'
            refused EXDEV rename2 one/new two/new
            ln -s ../two/f one/across
            holds one/across two
            refused EPERM ln -s ../../out/canary one/l
        "#);
    });
}

#[test]
fn a_root_that_is_a_bind_mount_is_contained_too() {
    with_and_without_overlay_in(is_default_or_overlay, |scratch| {
        scratch.host(r#"mkdir -p "$SCRATCH/real/d""#);
        scratch.admin(r#"mount --bind "$SCRATCH/real" "$SRC""#);
        mount_with(scratch, "put d/f inside").sh(r#"
            cd d
            holds f inside
            mv "$SCRATCH/real/d" "$OUT/d"
            refused ESTALE,ENOENT,EIO put new x
            refused ESTALE,ENOENT,EIO chmod 600 f
            absent "$OUT/d/new"
        "#);
    });
}

#[test]
fn a_file_whose_only_name_is_now_outside_cannot_be_reopened() {
    with_and_without_overlay(|scratch| {
        scratch.host("put f old");
        scratch.mount("").sh(include_str!(
            "boundary/a_file_whose_only_name_is_now_outside_cannot_be_reopened.sh"
        ));
    });
}
