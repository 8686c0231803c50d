. "$SCRIPTS/prelude.sh"

touch a,b c d
install /bin/true true
rootbound "$SRC" "$MNT" -o 'ro,rw,hide=a\,b,hide=c,max_watches=10' -o noexec,user=someone
prints $'d\ntrue' ls "$MNT"
touch "$MNT/e"
refused EACCES "$MNT/true"
rootbound unmount "$MNT"

for options in read-only,rw rw,ro ro,read_only; do
    rootbound "$SRC" "$MNT" -o $options
    refused EROFS touch "$MNT/e"
    rootbound unmount "$MNT"
done

for options in preset=nonsense hide=../x allow_other=no sync; do
    exits 2 rootbound "$SRC" "$MNT" -o $options
done
exits 2 rootbound mout "$SRC" "$MNT"
contains "$output" "similar subcommand"
fails mounted "$MNT"
