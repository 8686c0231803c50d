. "$SCRIPTS/prelude.sh"

export OVER=$SCRATCH/over

# tree DIR: the names, types, modes, link counts, link texts and content beneath DIR.
tree() (
  cd "$1" || exit
  find . -mindepth 1 \( -type d -printf '%p d %m\n' -o -printf '%p %y %m %n %l\n' \) | sort
  find . -type f -readable -print0 | sort -z | xargs -0r cksum
)

# keeps COMMAND...: the command changes nothing in the root, not even a time.
keeps() {
  local before
  before=$(find "$SRC" -printf '%p %i %C@\n')
  "$@"
  same "$(find "$SRC" -printf '%p %i %C@\n')" "$before"
}

# changes [PATH...]: the entries of `diff --stat`, without the counts.
changes() { rootbound diff --stat "$OVER" "$@" | sed '$d; s/ | .*//'; }

# declines TEXT [ARGUMENT...]: apply says TEXT, and writes nothing.
declines() {
  keeps exits 1 rootbound apply "$OVER" "${@:2}"
  contains "$output" "$1"
}
