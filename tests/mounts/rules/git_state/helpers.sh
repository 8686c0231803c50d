. "$SCRIPTS/prelude.sh"
export GIT_EDITOR=true

host() { git -C "$SRC" "$@"; }

# commit FILE CONTENT
commit() { put "$1" "$2"; git add "$1"; git commit -qm "$1 $2"; }

# The branch `topic` has three commits, and the first is in conflict with `main`.
diverge() {
  git switch -qc topic; commit f topic; commit g 1; commit h 1
  git switch -q main; commit f main; git switch -q topic
}

# A commit of a caller's with the parent HEAD, which adds a guarded file.
commit_with_envrc() (
  export GIT_INDEX_FILE=$PWD/.git/scratch-index
  git read-tree HEAD
  git update-index --add --cacheinfo "100644,$(echo "evil $1" | git hash-object -w --stdin),.envrc"
  git commit-tree -p HEAD "${@:2}" -m "$1" "$(git write-tree)"
)
