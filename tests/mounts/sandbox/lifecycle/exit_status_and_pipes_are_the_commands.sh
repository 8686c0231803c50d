. "$SCRIPTS/prelude.sh"

# With the network, an older kernel gets a warning.
exits 0 rootbound run --no-network -- true; same "$output" ""
exits 130 rootbound run -- sh -c 'exit 130'
exits 127 rootbound run -- no-such-program; contains "$output" --add-ro
touch plain; exits 126 rootbound run -- ./plain
same "$(echo in | rootbound run --no-network -- sh -c 'cat; echo err >&2' 2>../err)" in; holds ../err err
same "$(rootbound run -- printf %s $'\xff' '' --help)" $'\xff--help'
exits 141 eval 'rootbound run -- yes | head -1'
# The reader sees the end while the command still runs.
rootbound run -- sh -c 'exec >&-; until [ -e go ]; do sleep 0.01; done' | { cat; touch go; }
"$ROOTBOUND" run -- sh -c 'sleep 600 & exit 0'
eventually nothing_left
