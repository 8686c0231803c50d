. "$SCRIPTS/prelude.sh"

git init -qb main; seq 40 >long; put .gitignore node_modules; mkdir d; put d/f base
git add -A; git commit -qm first; git branch old; git tag -am tag v1; sleep 0.05

# over NAME [FLAG...] SCRIPT: runs the script in the overlay $SCRATCH/NAME.
over() {
    rootbound mount "$SRC" "$MNT" --overlay "$SCRATCH/$1" "${@:2:$#-2}"
    (cd "$MNT"; eval "${!#}")
    rootbound unmount "$MNT"
}
commit() { put "$1" "${2:-$1}"; git add "$1"; git commit -qm "$1"; }
apply() { exits 0 rootbound apply "$SCRATCH/$1" "${@:2}"; }
log() { git log --format=%s "$@" -- | xargs; }
sound() { git fsck --strict --no-dangling; }
clean() { prints '' git status --porcelain; }
empty() { prints '[]' rootbound diff --json "$SCRATCH/$1"; }
