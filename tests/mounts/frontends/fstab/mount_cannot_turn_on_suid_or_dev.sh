. "$SCRIPTS/prelude.sh"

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
