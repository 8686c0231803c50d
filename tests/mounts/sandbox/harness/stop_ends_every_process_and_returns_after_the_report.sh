. "$SCRIPTS/prelude.sh"

start
rootbound exec job -- sh -c 'trap "sleep 0.2; touch tidied; exit" TERM; touch ready; while :; do sleep 1; done' &
eventually test -e ready
rootbound stop job
prints 'stopped None job' field 'r["ending"], r["failure"], r["run"]'
test -e tidied
wait || true
eventually nothing_left
exits 2 rootbound stop job
exits 2 rootbound exec job -- true
contains "$output" "no run is named job"

rootbound run --name job --report ../report -- sh -c 'trap "" TERM; touch deaf; sleep infinity' &
eventually test -e deaf
rootbound stop job --timeout 1
prints 'stopped 9 137' field 'r["ending"], r["signal"], r["exit_code"]'
