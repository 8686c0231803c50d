. "$SCRIPTS/prelude.sh"

exec 3<f
ln "$SRC/f" "$OUT/f"
rm "$SRC/f"
# The kernel's path for the old name ends like this, and must not be taken for this file's.
put "$SRC/f (deleted)" decoy
for _ in 1 2; do
    fails put /proc/self/fd/3 new
    fails truncate -s 0 /proc/self/fd/3
    fails ln -L /proc/self/fd/3 back
done
holds "$OUT/f" old
