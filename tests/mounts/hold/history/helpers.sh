. "$SCRIPTS/prelude.sh"
# A repository of the user's, and ways to work in it.

# agent SCRIPT: a run with holding and undo. It leaves what it printed in $output.
agent() { exits 0 rootbound run --hold --undo -- bash -ec "$1"; }

# plain SCRIPT: the same without either.
plain() { exits 0 rootbound run -- bash -ec "$1"; }

# quiet SCRIPT: a run with holding says nothing, nothing waits, and the host's git finds nothing changed.
quiet() {
  exits 0 rootbound run --hold -- bash -ec "$1"
  # shellcheck disable=SC2154 # `exits` sets it.
  same "$output" ""
  same "$(waiting)$(git status --porcelain)" ""
}

# in_git: each unreviewed version, with what has it.
in_git() { rootbound held --in-git 2>/dev/null; }

# stage PATH TEXT: gives PATH that content in the index alone.
stage() { echo "git update-index --add --cacheinfo 100644,\$(echo $2 | git hash-object -w --stdin),$1"; }

git init -q -b main
git config user.name User
git config user.email user@example.invalid
put f 0; commit bare; git tag bare
mkdir .vscode; put .vscode/settings.json 1; put .env.production A=1; commit first
git switch -qc other
put .vscode/settings.json 2; put .env.production A=2; put .mcp.json 2; commit second
git switch -q main
