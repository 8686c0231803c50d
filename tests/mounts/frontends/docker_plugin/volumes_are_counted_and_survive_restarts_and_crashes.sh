. "$SCRIPTS/prelude.sh"

start_plugin
put f hello
docker volume create -d rootbound -o root="$SRC" ws
point=$STATE/mounts/ws
absent "$point"
keep_running first -v ws:/workspace &
keep_running second -v ws:/workspace
wait $!
prints 2 docker volume inspect --format '{{.Status.containers}}' ws
daemon=$(daemon_of "$point")

for signal in TERM KILL; do
    stop_plugin $signal
    prints hello docker exec first cat f
    start_plugin
done
docker stop second
docker cp first:/workspace/f "$SCRATCH/copy"
holds "$SCRATCH/copy" hello
prints "$daemon" daemon_of "$point"
docker stop first
eventually absent "$point"
eventually prints 'no mounts' rootbound status

# The next container replaces a dead mount, and those that held it do not take the new one along.
docker start first
kill -KILL "$(daemon_of "$point")"
eventually refused ENOTCONN ls "$point"
docker start second
docker stop first
prints hello docker exec second cat f
holds "$point/f" hello

stop_engine
stop_plugin
start_plugin
start_engine
prints ws docker volume ls --quiet
prints hello contained -v ws:/workspace 'cat f'
eventually absent "$point"

docker start first
stop_engine KILL
start_engine
prints hello contained -v ws:/workspace 'cat f'
docker rm first second
docker volume rm ws
absent "$point"
holds f hello
