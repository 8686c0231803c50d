. "$SCRIPTS/prelude.sh"

# upstream_changes VERSION: the sandbox can pull that from a bundle.
upstream_changes() (
    bundle=$PWD/.git/upstream.bundle
    cd "$OUT/upstream"; put .devcontainer/devcontainer.json "$1"
    git add -A; git commit -qm upstream; git bundle create -q "$bundle" main
)

project; git clone -q . "$OUT/upstream"
upstream_changes 2; plain 'git pull -q .git/upstream.bundle main' --hold
prints "" git status --porcelain
echo more >>README; git commit -qam readme
prints 2 git show HEAD:.devcontainer/devcontainer.json; holds .devcontainer/devcontainer.json 1
rootbound held accept; prints "" bits; prints "" git status --porcelain; holds .devcontainer/devcontainer.json 2

# The host finishes a merge that has stopped at another file.
(cd "$OUT/upstream"; put README theirs)
upstream_changes 3; plain 'fails git pull -q --no-rebase .git/upstream.bundle main' --hold
put README both; git commit -qam merged
prints 3 git show HEAD:.devcontainer/devcontainer.json; holds .devcontainer/devcontainer.json 2
everyday; holds .devcontainer/devcontainer.json 2
