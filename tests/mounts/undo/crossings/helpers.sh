. "$SCRIPTS/prelude.sh"

git init -q; put f f; git add f; git commit -qm first
rootbound mount . "$MNT" --preset agent --hold --undo
live() { (cd "$MNT"; eval "$1"); }
other() { inside --no-undo "$@"; }
# shellcheck disable=SC2028 # The escapes are for the `printf` that it prints.
hook() { echo "printf '#!/bin/sh\ntouch $OUT/ran\n' >$1; chmod +x $1"; }
nothing_runs() { git commit -q --allow-empty -m host; absent "$OUT/ran"; }
