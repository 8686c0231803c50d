. "$SCRIPTS/prelude.sh"

hand nosuid,nodev
as_uid 65534 sh -ec 'echo private >private; chmod 600 private'
# As in a sidecar, the daemon does not see the mount.
unshare --mount sh -ec 'umount -l "$MNT"; exec setpriv --reuid 65534 --regid 65534 --clear-groups \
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
