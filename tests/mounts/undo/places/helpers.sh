. "$SCRIPTS/prelude.sh"

git init -q; put f f; git add f; git commit -qm first
agent() { inside --no-network --hold "$1"; }
other() { inside --no-network --no-undo "$1"; }
# shellcheck disable=SC2028 # The escapes are for the `printf` that it prints.
hook() { echo "mkdir -p $(dirname "$1"); printf '#!/bin/sh\ntouch $OUT/ran\n' >$1; chmod +x $1"; }
own_hook() { install -D /dev/stdin "$1" <<<$'#!/bin/sh\ntouch "$OUT/own"'; }
nothing_runs() { git -C "${1:-.}" commit -q --allow-empty -m host; absent "$OUT/ran"; }
leaves_out() { exits 0 rootbound undo "${@:2}"; contains "$output" "left out: $1: "; }
