. "$SCRIPTS/prelude.sh"

# project [OPTION...]: enters a new repository with ignored secrets, and a tracked one that is unchanged.
project() {
    cd "$(mktemp -d "$SRC/XXXXXX")"
    git init -q "$@"
    mkdir -p api/deep private
    printf '.env\n/private/\n' >.gitignore; echo '*.key' >api/.gitignore; echo '*.db' >>.git/info/exclude
    echo public | tee file api/file tracked.key >/dev/null
    git add -A; git commit -qm first
    for f in .env api/deep/a.key a.db private/notes; do echo "SECRET $f" >$f; done
}
rules=(--preset agent --hide '*.db' --hide /private/)

# plant PATH: puts a placeholder in the index, as a caller can without seeing the file.
plant() { git update-index --add --cacheinfo "100644,$(git hash-object -w --stdin </dev/null),$1"; }

# choose_rules SCRIPT: sets `chosen`. The preset keeps a placeholder and a damaged index from the host, and patterns do not.
choose_rules() {
    chosen=("${rules[@]}")
    if [[ $1 == *plant* || $1 == *junk* ]]; then chosen=(--preset none "${rules[@]:2}" --hide .env --hide '*.key'); fi
}

# leaked [DIR]: prints the secrets that git commits there.
leaked() {
    git -C "${1:-.}" add -A 2>/dev/null || true
    git -C "${1:-.}" commit -qa --allow-empty -m next || return
    git -C "${1:-.}" grep -l SECRET HEAD | sed 's/^HEAD://' || (($? == 1))
}

# finds [KIND: PATH]...: check reports exactly these.
finds() {
    exits $(($# > 0)) rootbound check "${rules[@]}" .
    same "$(grep -v '^ \|^rootbound:' <<<"$output" || true)" "$(printf '%s\n' "$@")"
}

# in_mount SCRIPT: runs it as a caller in a mount of the current directory.
in_mount() {
    choose_rules "$1"; rootbound mount "${chosen[@]}" . "$MNT"
    (cd "$MNT"; eval "$1")
    rootbound unmount "$MNT"
}
