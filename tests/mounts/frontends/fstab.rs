//! `mount -t fuse.rootbound`, fstab, and the command line that they end in.

use super::{AS_INSTALLED, on_own_machine, with_copy_of};
use crate::support::{Mode, Scratch};

#[test]
fn the_fstab_example_mounts() {
    let script = r#"
        fstab=$SCRATCH/example/fstab
        touch /srv/project/{.env,data.sqlite}
        mkdir /mnt/project /mnt/review
        mount --all --fstab "$fstab"
        mount --all --fstab "$fstab"
        prints $'/srv/project /mnt/project\n/srv/project /mnt/review' \
            findmnt --types fuse.rootbound --raw --noheadings --output SOURCE,TARGET
        as_uid 1234 touch /mnt/project/f
        prints 1234 stat -c %u /srv/project/f
        prints f ls -A /mnt/project
        refused EROFS rm /mnt/review/f
        umount /mnt/project /mnt/review
    "#;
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
    let script = r#"
        mount -t fuse.rootbound "$SRC" "$MNT"
        contains "$(findmnt --noheadings --output OPTIONS "$MNT")" rw,nosuid,nodev
        umount "$MNT"
        mount -t fuse.rootbound -o defaults,suid,dev,noatime,_netdev,x-systemd.automount,comment=x "$SRC" "$MNT"
        contains "$(findmnt --noheadings --output OPTIONS "$MNT")" rw,nosuid,nodev
        fails mount -o remount,suid "$MNT"
        contains "$output" 'cannot be remounted'
        umount "$MNT"

        fails mount -t fuse.rootbound -o hied=secret "$SRC" "$MNT"
        contains "$output" "unknown mount option 'hied'"
        fails mounted "$MNT"

        # mount.fuse3 mounts the device itself, and starts a daemon without privileges.
        mount -t fuse.rootbound -o drop_privileges,nosuid,nodev,hide=secret "$SRC" "$MNT"
        put secret hidden
        put "$MNT/f" hello
        prints f ls "$MNT"
        umount "$MNT"
    "#;
    on_own_machine(&Scratch::new(Mode::ROOT), &[AS_INSTALLED, script].concat());
}

#[test]
fn option_words_go_through_the_parser_of_mount() {
    for mode in [Mode::ROOT, Mode::USER] {
        Scratch::new(mode).host(
            r#"
            touch a,b c d
            install /bin/true true
            rootbound "$SRC" "$MNT" -o 'ro,rw,hide=a\,b,hide=c,max_watches=10' -o noexec,user=someone
            prints $'d\ntrue' ls "$MNT"
            touch "$MNT/e"
            refused EACCES "$MNT/true"
            rootbound unmount "$MNT"

            for options in read-only,rw rw,ro ro,read_only; do
                rootbound "$SRC" "$MNT" -o $options
                refused EROFS touch "$MNT/e"
                rootbound unmount "$MNT"
            done

            for options in preset=nonsense hide=../x allow_other=no sync; do
                exits 2 rootbound "$SRC" "$MNT" -o $options
            done
            exits 2 rootbound mout "$SRC" "$MNT"
            contains "$output" "similar subcommand"
            fails mounted "$MNT"
            "#,
        );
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
