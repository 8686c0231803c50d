. "$SCRIPTS/prelude.sh"

start_plugin
touch .env data.sqlite
export PROJECT=$SRC
cd "$SCRATCH/example"
compose=(docker-compose)
if docker compose version &>/dev/null; then compose=(docker compose); fi
prints $'hello.txt\nlink' "${compose[@]}" run --rm -T agent
"${compose[@]}" down --volumes
prints '' docker volume ls --quiet
holds "$SRC/link" hello
prints 1234 stat -c %u "$SRC/hello.txt"
