. "$SCRIPTS/prelude.sh"

mkdir d
put a first
put b second
put d/f nested
refused EEXIST rename2 a b NOREPLACE
rename2 a c NOREPLACE
refused ENOENT rename2 c missing EXCHANGE
rename2 b c EXCHANGE
rename2 c d EXCHANGE
for root in . "$SRC"; do
    absent "$root/a"
    holds "$root/b" first
    holds "$root/d" second
    holds "$root/c/f" nested
done
