. "$SCRIPTS/prelude.sh"
put .gitignore .env; put .env SECRET; commit ignore
warning=".env: it is hidden, but not ignored"
resolve() { git checkout -q .gitignore; plain true; same "$output" ""; }

rootbound run -- sh -c ': >.gitignore; sleep 60' &
eventually holds .gitignore ""
kill -KILL $!
wait $! || true
exits 0 rootbound held; contains "$output" "$warning"
plain true; contains "$output" "$warning"
resolve

agent ': >.gitignore'
exits 0 rootbound undo; [[ $output != *warning* ]]
exits 0 rootbound undo; contains "$output" "$warning"
resolve

rootbound run --overlay "$OUT/overlay" -- sh -c ': >.gitignore'
exits 0 rootbound apply "$OUT/overlay"; contains "$output" "$warning"
plain true; contains "$output" "$warning"
