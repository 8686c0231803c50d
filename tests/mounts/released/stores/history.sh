#!/usr/bin/env bash
# What the release was made to do for history.jsonl, in the same way as work.sh: commits, an undo of one, and a killed run.
set -euo pipefail
# shellcheck source=tests/mounts/released/stores/helpers.sh
. "$(dirname "$0")/helpers.sh"
export HOME=$SCRATCH/home SRC=$SCRATCH/src OUT=$SCRATCH/out
mkdir "$HOME" "$SRC" "$OUT" "$SCRATCH/mnt"
printf '[user]\nname = Test\nemail = test@example.com\n[gc]\nautoDetach = false\n' >"$HOME/.gitconfig"
cd "$SRC"

git init -q --template= --initial-branch=main
for file in a b c open deleted; do seq 9 >$file; done
git add .
git commit -qm first
tree >"$OUT/1"

# Run 1 commits and makes a branch, with a package that is skipped. Run 2 commits too, and run 3 takes that back.
agent 'sed -i s/1/one/ a; git commit -qam second; git branch topic; mkdir -p app/node_modules; echo m >app/node_modules/m'
tree >"$OUT/2"
agent 'echo more >>b; git commit -qam third'
tree >"$OUT/3"
rootbound undo
tree >"$OUT/4"

# Run 4 is killed while a file of the root and a held one are open.
rootbound mount --foreground . "$SCRATCH/mnt" --undo --preset agent --hold &
until [[ -e $SCRATCH/mnt/a ]]; do sleep 0.1; done
(cd "$SCRATCH/mnt"; rm deleted; echo more >>c; echo new >made)
exec 3>"$SCRATCH/mnt/open" 4>"$SCRATCH/mnt/.mcp.json"
echo half >&3
echo held >&4
kill -KILL $!
exec 3>&- 4>&-
rootbound unmount "$SCRATCH/mnt"
tree >"$OUT/now"
