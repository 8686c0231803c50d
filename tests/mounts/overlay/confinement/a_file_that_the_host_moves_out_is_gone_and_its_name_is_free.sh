. "$SCRIPTS/prelude.sh"

cat f replaced
mv "$SRC"/{f,replaced} "$OUT"
echo other >"$SRC/replaced"
echo secret | tee "$OUT"/{f,replaced}
for name in f replaced; do
  refused ENOENT,ESTALE cat $name
  refused ENOENT,ESTALE ln $name link
  refused ENOENT,ESTALE rename2 $name moved
  refused ENOENT,ESTALE chmod 600 $name
done
echo mine >>f
holds f mine
exits 1 grep -r secret "$OVER/upper"
