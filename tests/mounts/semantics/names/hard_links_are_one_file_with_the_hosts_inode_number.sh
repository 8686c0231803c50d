. "$SCRIPTS/prelude.sh"

mkdir d
put h one
ln h g
holds g one
echo two >>h
for name in h g; do prints "8 2 $(stat -c %i "$SRC/h")" stat -c '%s %h %i' $name; done
mv g d/g
rm h
prints 1 stat -c %h d/g
chmod 600 d/g
holds d/g $'one\ntwo'
