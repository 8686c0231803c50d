. "$SCRIPTS/prelude.sh"

cd "$OUT"
mkdir -p tree/{bin,lib,closed}
seq 50000 >tree/lib/big
truncate -s 8M tree/lib/sparse
setfattr -n user.note -v kept tree/lib/big
ln tree/lib/big tree/twin
ln -s .././lib/big tree/bin/l
ln -s ../missing tree/bin/dangling
mkfifo tree/pipe
install -m 444 /dev/null tree/closed/f
chmod 555 tree/closed
tar --format=posix --xattrs --sparse -cf tree.tar tree
