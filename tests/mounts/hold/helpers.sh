. "$SCRIPTS/prelude.sh"

# For the scripts that the tests of holding run on the host.

# waiting: the path of each held change, on one line.
waiting() {
  rootbound held --json --root "$SRC" 2>/dev/null |
    python3 -c 'import json, sys; print(*(change["path"] for change in json.load(sys.stdin)))'
}

# inside SCRIPT [FLAG...]: runs it in a sandbox that holds changes.
inside() { rootbound run --hold "${@:2}" -- bash -c "$(<"$SCRATCH/scripts/prelude.sh"); $1"; }

# commit MESSAGE
commit() { git add -A && git commit -qm "$1"; }

# held_store: the directory of the one store that there is.
held_store() { echo "$HOME"/.local/state/rootbound/held/*; }
