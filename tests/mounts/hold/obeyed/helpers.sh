. "$SCRIPTS/prelude.sh"

git init -q; put f f; commit first
agent() { inside "$1" --no-network "${@:2}"; }
# shellcheck disable=SC2028 # The escapes are for the `printf` that it prints.
program() { echo "mkdir -p $(dirname "$1"); printf '#!/bin/sh\n: $2\n' >$1; chmod +x $1"; }
shows() { exits 0 rootbound held diff; contains "$output" "$1: it is in the root already"; contains "$output" "$2"; }
declines() { exits 1 rootbound held accept --force; contains "$output" "refused: $1: your tools would come to"; }
