//! `mount -t fuse.rootbound`, fstab, and the command line that they end in.

use super::{AS_INSTALLED, on_own_machine, with_copy_of};
use crate::support::{Mode, Scratch};

#[test]
fn the_fstab_example_mounts() {
    let script = include_str!("fstab/the_fstab_example_mounts.sh");
    on_own_machine(
        &with_copy_of("mount-examples/fstab", Mode::ROOT),
        &[AS_INSTALLED, script].concat(),
    );
}

#[test]
fn a_user_mounts_an_entry_that_allows_it() {
    let script = r#"
        put /run/fstab "$SRC $MNT fuse.rootbound noauto,user,hide=secret 0 0"
        mount --bind /run/fstab /etc/fstab
        touch secret
        as_uid 65534 sh -ec 'mount "$MNT"; touch "$MNT/f"; ls "$MNT" >../listing; rootbound unmount "$MNT"'
        holds ../listing f
        prints 65534 stat -c %u f
    "#;
    on_own_machine(&Scratch::new(Mode::USER), &[AS_INSTALLED, script].concat());
}

#[test]
fn mount_cannot_turn_on_suid_or_dev() {
    let script = include_str!("fstab/mount_cannot_turn_on_suid_or_dev.sh");
    on_own_machine(&Scratch::new(Mode::ROOT), &[AS_INSTALLED, script].concat());
}

#[test]
fn option_words_go_through_the_parser_of_mount() {
    for mode in [Mode::ROOT, Mode::USER] {
        Scratch::new(mode).host(include_str!("fstab/option_words_go_through_the_parser_of_mount.sh"));
    }
}

#[test]
fn a_policy_behind_a_link_in_the_root_is_refused() {
    Scratch::new(Mode::ROOT).host(
        r#"
        mkdir lax
        put lax/policy.toml 'version = 1'
        ln -s lax conf
        exits 2 rootbound "$SRC" "$MNT" -o "policy=$SRC/conf/policy.toml"
        contains "$output" 'is a symlink inside the root'
        "#,
    );
}
