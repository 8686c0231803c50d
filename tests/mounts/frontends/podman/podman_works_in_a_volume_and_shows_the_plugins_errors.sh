. "$SCRIPTS/prelude.sh"

chown 1234:1234 .
put .env secret
start_plugin
fails podman volume create --driver rootbound -o root="$SRC" -o colour=red ws
contains "$output" 'not a volume option'
fails podman volume create --driver rootbound -o root="$OUT" ws
contains "$output" 'not at or beneath an --allow-root'
prints '' podman volume ls --quiet

podman volume create --driver rootbound -o root="$SRC" -o alias=/workspace -o preset=agent ws
keep_running worker --pull never -v ws:/workspace
prints hello contained --pull never -v ws:/workspace --user 4321 'echo hello >f; ln -s /workspace/f l; cat l'
holds l hello
prints $'1234\n1234' stat -c %u . f
refused ENOENT podman exec worker cat .env
refused EPERM podman exec worker ln -s "$OUT/canary" out
stop_plugin KILL
start_plugin
prints hello podman exec worker cat f
podman rm --force worker
eventually absent "$STATE/mounts/ws"

mkdir gone
podman volume create --driver rootbound -o root="$SRC/gone" gone
rmdir gone
fails contained --pull never -v gone:/workspace true
contains "$output" "$SRC/gone"

podman volume rm ws gone
prints '{"Err":"","Volumes":[]}' call VolumeDriver.List '{}'
holds f hello
