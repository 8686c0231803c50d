. "$SCRIPTS/prelude.sh"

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
