. "$SCRIPTS/prelude.sh"

refuses() { keeps exits 2 rootbound mount --overlay "$2" "${3:-$SRC}" "$MNT"; contains "$output" "$1"; }
ln -s src "$SCRATCH/alias"
refuses "is inside the root" "$SRC/over"
refuses "is inside the root" "$SCRATCH/alias/deep/over"
refuses "is a symlink" "$SCRATCH/alias"
refuses "is not a directory" "$OUT/canary"
refuses "holds unrelated files, such as canary" "$OUT"
prints 755 stat -c %a "$OUT"
refuses "was made for another root, $SRC" "$OVER" "$OUT"
sed -i 's/"format": 1/"format": 2/' "$OVER/overlay.json"
refuses "has format 2" "$OVER"
