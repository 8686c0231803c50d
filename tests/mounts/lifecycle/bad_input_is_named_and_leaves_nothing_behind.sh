. "$SCRIPTS/prelude.sh"

touch "$OUT/file"
exits 2 rootbound mount "$OUT/missing" "$SCRATCH/new"
contains "$output" "$OUT/missing"
exits 2 rootbound mount "$OUT/file" "$SCRATCH/new"
contains "$output" "$OUT/file"
exits 2 rootbound mount "$SRC" "$OUT/file"
contains "$output" "$OUT/file"
for flags in --no-such-flag "--cache sometimes" "--alias relative" "--as-user 1:2:3" "--without nothing"; do
    # shellcheck disable=SC2086 # It is a list of flags.
    exits 2 rootbound mount "$SRC" "$SCRATCH/new" $flags
done
exits 2 rootbound mount "$SRC"
absent "$SCRATCH/new"
