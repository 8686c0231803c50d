. "$SCRIPTS/prelude.sh"

while [[ ! -e $OUT/done ]]; do touch f{1..300}; rm f*; done &
trap 'touch "$OUT/done"' EXIT
for _ in {1..10}; do
    rootbound mount "$SRC" "$MNT"
    sleep 0.03
    fusermount3 -u "$MNT"
    eventually prints '[]' rootbound status --json
done
eventually fails pgrep --full "^rootbound mount $SRC"
touch "$OUT/done"
wait $!
