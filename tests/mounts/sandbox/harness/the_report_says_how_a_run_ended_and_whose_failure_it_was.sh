. "$SCRIPTS/prelude.sh"

ends() {
    exits "$1" rootbound run --quiet --report ../report "${@:3}"
    same "$(field 'r["exit_code"], r["ending"], r["failure"]')" "$1 $2"
}
ends 0 'exited None' -- true
ends 3 'exited command' -- sh -c 'exit 3'
ends 127 'exited command' -- sh -c 'exit 127'
ends 127 'not-started command' -- missing
ends 137 'killed command' -- sh -c 'kill -9 $$'
ends 2 'not-started rootbound' --add ../missing -- true
contains "$output" missing
put ../policy 'nonsense'
ends 2 'not-started rootbound' --policy ../policy -- true
contains "$(field 'r["errors"]')" 'line 1'

exits 0 rootbound run --quiet --hold --report /dev/fd/3 -- sh -c 'echo {} >.mcp.json; ln -s /etc/passwd l 2>&-; :' 3>../report
same "$output" ""
prints "1 l added .mcp.json $SRC" field 'r["refused"], r["refusals"][0]["path"], *(r["held"][0][key] for key in ("status", "path", "root"))'
contains "$(field 'r["notes"]')" 'rootbound held diff'

node -e 'const run = child_process.spawnSync("rootbound", ["run", "--report", "/dev/fd/3", "--", "true"], {stdio: Array(4).fill("pipe")})
    assert.equal(JSON.parse(run.output[3]).ending, "exited")'

start --quiet 2>../said
kill -KILL "$(rootbound status --json | python3 -c 'import json, sys; print(json.load(sys.stdin)[0]["pid"])')"
rootbound stop job
prints rootbound field 'r["failure"]'
grep -q unknown ../said
