. "$SCRIPTS/prelude.sh"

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
