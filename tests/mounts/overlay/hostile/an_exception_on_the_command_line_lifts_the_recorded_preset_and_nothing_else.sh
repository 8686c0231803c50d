. "$SCRIPTS/prelude.sh"

# As if a release whose preset lacked these names had made the overlay.
(cd "$OVER/upper"; mkdir .zed; touch mise.toml .env .zed/tasks.json mine/mise.toml)
declines "--protect '!/mise.toml'"
contains "$output" "--hide '!/.env'"; contains "$output" "may be newer than the overlay"
declines "refused: mise.toml" --hide '!/mise.toml' mise.toml
declines "because of 1 refusal" --protect '!mise.toml' --protect '!/.zed' --hide '!/.env'
contains "$output" "refused: mine/mise.toml: it is under the rule --protect /mine/mise.toml"

# An exception that the directory records does not lift the command line's preset.
mkdir -m 700 "$SCRATCH/edited"; cp -a "$OVER"/{overlay.json,ledger,upper} "$SCRATCH/edited"
sed -i 's|"/mine/mise.toml"|"!/mise.toml"|' "$SCRATCH/edited/overlay.json"
rootbound apply "$SCRATCH/edited" --dry-run mise.toml
OVER=$SCRATCH/edited declines "refused: mise.toml" --preset agent mise.toml

rootbound discard "$OVER" mine
rootbound apply "$OVER" --protect '!/mise.toml' --protect '!/.zed' --hide '!/.env'
ls mise.toml .env .zed/tasks.json
