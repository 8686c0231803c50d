. "$SCRIPTS/prelude.sh"

mkdir /run/project
touch /run/project/{a.db,f}
start_plugin --allow-root /run/project
accepted create ws /run/project '"hide": "*.db"'
accepted use Mount ws
accepted use Mount ws
diff "$STATE/volumes.json" "$SCRATCH/fixture.json"
stop_plugin
absent "$SOCKET"

# As after a reboot: users are on record, and nothing is mounted.
STATE=$SCRATCH/rebooted
install -D "$SCRATCH/fixture.json" "$STATE/volumes.json"
start_plugin --allow-root /run/project
accepted use Mount ws second
prints f ls "$STATE/mounts/ws"
accepted use Unmount ws second
absent "$STATE/mounts/ws"
stop_plugin

for content in '{"version": 2, "volumes": []}' '{"version": 1, "volu'; do
    put "$STATE/volumes.json" "$content"
    exits 2 rootbound docker-plugin --allow-root "$SRC" --state-dir "$STATE"
    contains "$output" volumes.json
    holds "$STATE/volumes.json" "$content"
done
