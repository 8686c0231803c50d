. "$SCRIPTS/prelude.sh"

# Helpers for the sandbox's tests.

# inside [ARGUMENT...] SCRIPT: runs bash under `rootbound run`, with the prelude and the test's variables.
# The array `home` has the arguments that choose a home.
home=()
inside() {
  rootbound run "${home[@]}" "${@:1:$#-1}" --env SCRATCH --env SRC --env OUT -- \
    bash -c "$(<"$SCRATCH/scripts/prelude.sh")"$'\n'"${!#}"
}

# nothing_left: no mount, no daemon and no file of theirs.
nothing_left() {
  exits 0 findmnt --list --noheadings --output FSTYPE,SOURCE
  exits 1 grep "^fuse.rootbound .*$SCRATCH" <<<"$output"
  exits 1 pgrep --full "^$ROOTBOUND run"
  prints "" ls -A "$ROOTBOUND_RUNTIME_DIR"
}

# repository DIR: a git repository with one commit.
repository() {
  git init -q "$1"
  git -C "$1" commit -q --allow-empty -m first
}
