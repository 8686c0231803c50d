. "$SCRIPTS/prelude.sh"

cd d
stat f sub/g >/dev/null
mv "$SRC/d" "$OUT/d"
describe() (cd "$OUT/d"; find . -printf '%p %m %s %T@ %C@\n' | sort)
before=$(describe)
gone() { refused ESTALE,ENOENT,EIO "$@"; }
gone put new x
gone chmod 600 f
gone chmod 700 .
gone chmod 600 sub/g
gone cat f
gone cat sub/g
gone put f overwritten
gone touch -h -d yesterday f
gone setfattr -n user.a -v b f
gone mkdir new
gone mkfifo sub/new
gone ln -s f new
gone ln f "$MNT/stolen"
gone rename2 f "$MNT/stolen"
gone unlink f
same "$(describe)" "$before"
absent "$STORE/stolen"
