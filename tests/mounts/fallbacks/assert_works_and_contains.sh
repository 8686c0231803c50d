. "$SCRIPTS/prelude.sh"

mkdir -p a many d leaving
seq 100000 >f
cmp f "$SRC/f"
touch many/{1..300}
listing=$(ls -l many)
prints 301 wc -l <<<"$listing"
rename2 d a/d
ln -s ../../f a/d/l
cmp a/d/l f
refused EPERM rename2 a/d d
refused EPERM ln -s ../out/canary l
ln -s "$OUT/canary" "$SRC/planted"
refused EACCES cat planted
put "$SRC/f" rewritten
holds f rewritten
cd leaving
mv "$SRC/leaving" "$OUT"
refused ESTALE,ENOENT,EIO put new x
