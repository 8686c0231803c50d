. "$SCRIPTS/prelude.sh"

plugin() { timeout 10 rootbound docker-plugin "$@"; }
exits 2 plugin --state-dir "$STATE"
exits 2 plugin --allow-root "$SRC" --state-dir "$SRC/state"
contains "$output" "own files"
absent state
mkdir -m 777 "$SCRATCH/open"
exits 2 plugin --allow-root "$SRC" --state-dir "$SCRATCH/open"
exits 2 as_uid 1234 rootbound docker-plugin --allow-root "$SRC" --state-dir "$STATE"
contains "$output" 'as root'

start_plugin
exits 4 plugin --allow-root "$SRC" --state-dir "$STATE" --socket /run/other.sock
exits 4 plugin --allow-root "$SRC" --state-dir "$SCRATCH/other"
accepted create v "$SRC"
