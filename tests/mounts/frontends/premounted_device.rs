//! `/dev/fd/N` as the mount point.

use crate::support::{Mode, Scratch};

/// `hand FLAGS` mounts descriptor 9 on `$MNT`, as a privileged helper would.
const HAND: &str = r#"
    hand() {
        exec 9<>/dev/fuse
        mount -i -t fuse.rootbound -o "fd=9,rootmode=40000,user_id=0,group_id=0,allow_other,$1" "$SRC" "$MNT"
    }
"#;

#[test]
fn a_daemon_without_privileges_serves_a_handed_device() {
    let script = r#"
        hand nosuid,nodev
        as_uid 65534 sh -c 'echo private >private; chmod 600 private'
        # As in a sidecar, the daemon does not see the mount.
        unshare --mount sh -c 'umount -l "$MNT"; exec setpriv --reuid 65534 --regid 65534 --clear-groups \
            rootbound mount --foreground "$SRC" /dev/fd/9' 2>"$SCRATCH/log" &
        exec 9<&-
        as_uid 65534 sh -c 'echo hello >"$MNT/f"'
        holds f hello
        refused EPERM ln -s "$OUT/canary" "$MNT/l"
        # The mount lacks default_permissions, and they hold all the same.
        refused EACCES as_uid 4321 cat "$MNT/private"
        contains "$(cat "$SCRATCH/log")" 'must have set nosuid,nodev'
        umount "$MNT"
        wait $!
    "#;
    Scratch::new(Mode::USER).admin(&[HAND, script].concat());
}

#[test]
fn the_daemon_enforces_its_own_options_and_leaves_the_mount_to_its_maker() {
    let script = r#"
        put f hello
        ln -s f l
        for cache in auto exclusive; do
            hand nosuid,nodev
            rootbound mount --foreground --read-only --no-follow --cache $cache "$SRC" /dev/fd/9 &
            exec 9<&-
            holds "$MNT/f" hello
            fails dd if=/dev/zero of="$MNT/f" count=1 conv=notrunc,fsync
            refused EROFS rm "$MNT/f"
            holds f hello
            fails cat "$MNT/l"
            kill $!
            wait $!
            refused ENOTCONN ls "$MNT"
            rootbound unmount "$MNT"
        done

        chmod 777 .
        hand nosuid,nodev
        rootbound mount "$SRC" /dev/fd/9
        exec 9<&-
        as_uid 4321 touch "$MNT/theirs"
        prints 4321 stat -c %u theirs
        umount "$MNT"
    "#;
    Scratch::new(Mode::ROOT).admin(&[HAND, script].concat());
}

#[test]
fn an_unusable_descriptor_is_refused() {
    let script = r#"
        exits 2 rootbound mount "$SRC" /dev/fd/9
        contains "$output" 'was not passed'
        exits 2 rootbound mount "$SRC" /dev/fd/9 9</dev/null
        contains "$output" 'not the FUSE device'
        exits 2 rootbound mount "$SRC" /dev/fd/9 9<>/dev/fuse
        contains "$output" 'not mounted'

        hand suid,nodev
        if grep -q fuse_connection /proc/self/fdinfo/9; then
            exits 2 rootbound mount "$SRC" /dev/fd/9
            contains "$output" 'without nosuid,nodev'
        else
            rootbound mount --log-file "$SCRATCH/log" "$SRC" /dev/fd/9
            contains "$(cat "$SCRATCH/log")" 'must have set nosuid,nodev'
        fi
    "#;
    Scratch::new(Mode::ROOT).admin(&[HAND, script].concat());
}
