. "$SCRIPTS/prelude.sh"

same "$(echo *)" "absolute climbing d directory interior"
refused EACCES cat directory/canary
for link in absolute climbing directory interior; do
    refused EACCES readlink -v $link
    refused EACCES cat $link
    refused EACCES put $link overwritten
    fails chmod 600 $link
    prints "$(stat -c '%F %i %s %y %z' "$SRC/$link")" stat -c '%F %i %s %y %z' $link
    rm $link
    absent $link
    test ! -L "$STORE/$link"
done
