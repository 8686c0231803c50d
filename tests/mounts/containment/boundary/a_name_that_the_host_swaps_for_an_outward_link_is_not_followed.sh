. "$SCRIPTS/prelude.sh"

stat d/canary f
rm -r "$SRC"/{d,f}
ln -s "$OUT" "$SRC/d"
ln -s "$OUT/canary" "$SRC/f"
fails put d/new x
for path in d/canary f; do
    fails chmod 600 $path
    # An overlay may make a file of its own there.
    if put $path overwritten; then [[ $STORE != "$SRC" ]]; fi
    [[ $(cat $path 2>&1) != outside ]]
done
prints canary ls "$OUT"
