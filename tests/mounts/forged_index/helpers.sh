. "$SCRIPTS/prelude.sh"

# project [OPTION...]: enters a new repository that has no hidden file.
# shellcheck disable=SC2120 # Some tests pass options.
project() {
    cd "$(mktemp -d "$SRC/XXXXXX")"
    git init -q "$@"
    mkdir dir other; echo public | tee file dir/{a,b,c} other/file >/dev/null
    git add -A; git commit -qm first
}

# As text, because a sandbox does not see the file.
FORGE=$(<"$SCRIPTS/forge.py")

# forge NAME [TRICK]: replaces the index by one that names NAME, with the content of `file`.
forge() {
    python3 -c "$FORGE" "$(git rev-parse --git-path index)" "$(git rev-parse HEAD:file)" "$@"
}

# finds [KIND: PATH]...: check reports exactly these.
finds() {
    exits $(($# > 0)) rootbound check --preset agent .
    same "$(grep -v '^ \|^rootbound:' <<<"$output" || true)" "$(printf '%s\n' "$@")"
}

# warns SCRIPT [PATH...]: after running the script, run names exactly these. The preset would refuse a forgery.
warns() {
    exits 0 rootbound run --preset none --hide unused -- bash -ec "$(declare -p FORGE; declare -f forge); $1"
    same "$(sed -n '/rootbound: warning/,$s/^  \([^ :]*\): .*/\1/p' <<<"$output" | xargs)" "${*:2}"
}

# Gives the repository a submodule, a nested repository, and a linked worktree that lies outside it.
add_repositories() {
    local top=$PWD origin
    project; origin=file://$PWD; cd "$top"
    git -c protocol.file.allow=always submodule -q add "$origin" module
    git clone -q "$origin" dir/nested
    git worktree add -q --detach "$OUT/linked"
}
