. "$SCRIPTS/prelude.sh"

# Helpers for the tests of whose a store is.

agent() { rootbound agent shell --root "$1" --scratch built "${@:3}" -- -ec "$2"; }

# project DIR: a new repository.
project() { git init -q "$1" && put "$1/old" "of $1"; }

# fill DIR: gives it a store of each kind. The host that is reached is a server that this starts on the loopback.
fill() {
  local port server
  exec {server}< <(python3 -c 'import socket
with socket.create_server(("127.0.0.1", 0)) as server:
    print(server.getsockname()[1], flush=True)
    server.settimeout(60)
    server.accept()[0].sendall(b"hello\n")')
  read -r -u "$server" port
  agent "$1" "echo T=1 >.env; echo hook >.git/hooks/pre-commit; rm old; echo x >built/f
    bash -c 'read -r _ </dev/tcp/127.0.0.1/$port'" --host-port "$port"
}

# has_nothing DIR: nothing of `fill` shows there.
has_nothing() (
  cd "$1" || exit
  prints '[]' rootbound held --json
  prints '[]' rootbound history --json
  exits 2 rootbound undo
  exits 2 rootbound hosts
  agent . '[ ! -e .env ] && [ ! -e .git/hooks/pre-commit ] && [ ! -e built/f ]'
)

# has_all DIR: all of `fill` shows there.
has_all() (
  cd "$1" || exit
  contains "$(rootbound held)" .git/hooks/pre-commit
  contains "$(rootbound changes)" '-of '
  contains "$(rootbound hosts)" localhost:
  contains "$(rootbound scratch)" "$PWD/built"$'\n'
  prints $'T=1\nhook\nx' agent . 'cat .env .git/hooks/pre-commit built/f'
)
