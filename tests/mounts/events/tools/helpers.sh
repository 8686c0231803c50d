. "$SCRIPTS/prelude.sh"

in_place() { echo "$2" >"$SRC/$1"; }
by_rename() { echo "$2" >"$SRC/$1.tmp"; mv "$SRC/$1.tmp" "$SRC/$1"; }
anew() { rm "$SRC/$1"; echo "$2" >"$SRC/$1"; }
# saves: the ways in which a test saves, in their order.
saves() { echo in_place by_rename by_rename anew in_place; }
trap 'kill $(jobs -p)' EXIT
