. "$SCRIPTS/prelude.sh"

start
contains "$(rootbound status --json)" '"run": "job"'
exits 4 rootbound run --name job --report ../report -- touch second
absent second
# shellcheck disable=SC2154 # `start` sets `run`.
kill -STOP "$run"
rootbound stop job
prints stopped field 'r["ending"]'
start
kill -KILL "$run"
eventually fails rootbound exec job -- true
rootbound run --name job -- true
eventually nothing_left
exits 2 rootbound run --name ../job -- true
