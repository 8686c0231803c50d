. "$SCRIPTS/prelude.sh"

# Helpers for the tests of undo.

# shellcheck disable=SC2034 # `inside` reads it.
home=(--undo)

# tree: the names, types, modes, link counts, link texts and content in the root.
tree() (
  cd "$SRC" || exit
  find . \( -type d -printf '%p d %m\n' -o -printf '%p %y %m %n %l\n' \) | sort
  find . -type f -readable -print0 | sort -z | xargs -0r cksum
)

# is TREE: the root is as `tree` once printed it.
is() { diff <(echo "$1") <(tree) >&2; }

# undoes BEFORE [ARGUMENT...]: `undo` gives that tree, a second gives the present one, and a third that tree again.
undoes() {
  local after
  after=$(tree)
  rootbound undo "${@:2}" && is "$1" && rootbound undo && is "$after" && rootbound undo && is "$1"
}

# declines TEXT [ARGUMENT...]: `undo` says TEXT, and writes nothing.
declines() {
  local before
  before=$(tree)
  exits 1 rootbound undo "${@:2}"
  contains "$output" "$1" && is "$before"
}

# changes [ARGUMENT...]: the entries of `changes --stat`, without the counts.
changes() { rootbound changes --stat "$@" | sed '$d; s/ | .*//'; }

store() { echo "${XDG_STATE_HOME:-$HOME/.local/state}"/rootbound/undo/src-*; }
