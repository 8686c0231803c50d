. "$SCRIPTS/prelude.sh"

cd "$OUT"
mkdir disk
for flags in "" "--preset agent --audit-log disk/audit" "--overlay disk/overlay"; do
    for _ in {1..10}; do
        mount -t tmpfs tmpfs disk
        mkdir disk/root
        # shellcheck disable=SC2086 # It is a list of flags.
        rootbound mount disk/root "$MNT" $flags
        mkdir "$MNT"/{1..20}
        head -c 1M /dev/zero >"$MNT/f"
        rootbound unmount "$MNT"
        umount disk
    done
done
