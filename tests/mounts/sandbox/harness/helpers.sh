. "$SCRIPTS/prelude.sh"

start() {
    rootbound run --name job --report ../report "$@" -- sleep infinity &
    # shellcheck disable=SC2034 # It is for the tests.
    run=$!
    eventually rootbound exec job -- true
}
field() { python3 -c "import json; r = json.load(open('${2:-../report}')); print($1)"; }
trap 'rootbound stop job --timeout 0 2>/dev/null || true' EXIT
