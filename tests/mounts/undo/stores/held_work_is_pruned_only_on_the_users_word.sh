. "$SCRIPTS/prelude.sh"

for root in one two; do mkdir $root; (cd $root; inside --hold 'put .mcp.json held'); done
mv one moved
exits 1 rootbound stores prune </dev/null
contains "$output" '(1 held change to review)'; contains "$output" 'add --force'
# answer TEXT: types that at the question of a prune on a terminal.
answer() {
  python3 -c 'import os, pty, sys
def read(terminal):
    text = os.read(terminal, 4096)
    if b"[y/N]" in text:
        os.write(terminal, sys.argv[1].encode() + b"\n")
    return text
pty.spawn(["rootbound", "stores", "prune"], read)' "$1" </dev/null
}
contains "$(answer n)" 'remove these for good?'
contains "$(rootbound held --root moved)" .mcp.json

rmdir moved; contains "$(answer y)" 'removed '
rmdir two; rootbound stores prune --force; prints '[]' rootbound stores --json
