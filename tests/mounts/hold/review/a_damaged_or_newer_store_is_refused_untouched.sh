. "$SCRIPTS/prelude.sh"

inside 'put .mcp.json one; put .envrc two'; store=$(held_store); cp -a "$store" ../good
refuses() {
  cp -a "$store" ../damaged
  for command in "held" "held accept" "held drop" "run --hold -- true" "mount . $MNT --preset agent --hold"; do
    # shellcheck disable=SC2086 # It is a command with its arguments.
    exits 2 rootbound $command; contains "$output" "$1"
  done
  diff -r "$store" ../damaged; rm -r "$store" ../damaged; cp -a ../good "$store"
}
sed -i '1s/:2,/:3,/' "$store/log"; refuses "newer rootbound"
sed -i '2s/^./?/' "$store/log"; refuses "move it away"
rm "$store/log"; refuses "its log is missing"
rm "$store"/files/*; refuses "is missing"
# A line that a kill has cut short was never acknowledged.
printf '[{"set":' >>"$store/log"; inside 'put .env three'; prints ".env .envrc .mcp.json" waiting
