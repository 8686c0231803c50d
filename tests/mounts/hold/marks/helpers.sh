. "$SCRIPTS/prelude.sh"

# project: enters a new repository with a tracked hook.
project() {
    cd "$(mktemp -d "$SRC/XXXXXX")" || exit
    git init -q --template=; mkdir .husky .devcontainer
    printf '#!/bin/sh\n' >.husky/pre-commit; chmod +x .husky/pre-commit
    put .devcontainer/devcontainer.json 1; put README "$PWD"
    git config core.hooksPath .husky; git add -A; git commit -qm first
}

# stage PATH: stages a hook that leaves a trace, and does not touch the file.
stage() {
    git update-index --add --cacheinfo "100755,$(printf '#!/bin/sh\ntouch ran\n' | git hash-object -w --stdin),$1"
}

# commit_of PATH: prints a new commit on HEAD that has such a hook, and that no ref leads to.
commit_of() (
    export GIT_INDEX_FILE=/tmp/index
    git read-tree HEAD; stage "$1"; git commit-tree -p HEAD -m hook "$(git write-tree)"
)

# plain SCRIPT [FLAG...]: runs it in a sandbox, which holds nothing unless a flag says so.
plain() { rootbound run "${@:2}" -- bash -c "$(<"$SCRIPTS/prelude.sh"); $(declare -f stage commit_of); $1"; }

# bits: the paths that have skip-worktree.
bits() { git ls-files -v | sed -n 's/^S //p' | xargs; }

# everyday: each of the host's commands works, and none makes a hook of the caller's run.
everyday() {
    echo more >>README; git stash -q; git stash pop -q; git add -A; git commit -qam host
    git reset -q --hard; git checkout -q .; git commit -q --allow-empty -m host
    absent ran; prints "" git status --porcelain
}
