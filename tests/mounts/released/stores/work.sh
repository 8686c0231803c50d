#!/usr/bin/env bash
# What the release was made to do for stores.jsonl, by user 65534, with $SCRATCH on a tmpfs so that no inode number comes
# twice. `listing.py pack` then wrote down the root, the stores, and in $SCRATCH/out how the root was at each checkpoint.
# shellcheck disable=SC2016 # The scripts in quotes run in a sandbox.
set -euo pipefail
# shellcheck source=tests/mounts/released/stores/helpers.sh
. "$(dirname "$0")/helpers.sh"
export HOME=$SCRATCH/home SRC=$SCRATCH/src OUT=$SCRATCH/out
mkdir "$HOME" "$SRC" "$OUT"
printf '[user]\nname = Test\nemail = test@example.com\n[gc]\nautoDetach = false\n' >"$HOME/.gitconfig"
cd "$SRC"

git init -q --template= --initial-branch=main
mkdir -p .git/hooks .idea .vscode dir/sub app gone/deep
for file in edited deleted replaced moved mode left right twice linked tagged $'odd\n\xff' dir/sub/f gone/deep/f \
  .mcp.json .envrc .idea/f .env.production; do
  echo "base of $file" >"$file"
done
ln twice twice-too
mkdir target
ln linked target/name
ln -s edited link
python3 -c 'import os; os.setxattr("tagged", "user.tag", b"\xffvalue")'
printf '.env\nbuilt\n' >.gitignore
git add .env.production .gitignore edited
git commit -qm first
echo "the host's secret" | tee .env >.env.production
tree >"$OUT/1"

# Run 1 has a name, a checkpoint, a scratch directory, a host, and every kind of change.
python3 -c 'import socket; socket.create_server(("127.0.0.1", 5432)).accept()[0].sendall(b"hello\n")' &
agent 'sleep infinity' --name job --scratch built --scratch $'app/odd\xff' --host-port 5432 &
trap 'rootbound stop job 2>/dev/null || true' EXIT
until rootbound exec job -- true 2>/dev/null; do sleep 0.1; done
rootbound exec job -- bash -ec '
  read -r _ </dev/tcp/127.0.0.1/5432
  echo built >built/f; ln -s /nowhere built/link; (cd app/odd*; echo odd >f)
  mkdir ~/.tool; echo login >~/.tool/login; chmod 600 ~/.tool/login; ln -s .tool/login ~/link
  echo more | tee -a edited twice >>odd*
  rm -r deleted link tagged gone
  echo new >new; mv new replaced; mv moved dir/moved; mv dir renamed; chmod 755 mode
  mkdir made; echo new >made/f; ln -s f made/link; ln made/f made/same
  git add edited; git commit -qm second'
tree >"$OUT/1.1"
rootbound checkpoint "$SRC" half
rootbound exec job -- python3 -c '
import ctypes, os
assert ctypes.CDLL(None).renameat2(-100, b"left", -100, b"right", 2) == 0
open("target/name", "a").write("by a name that is skipped\n")
os.setxattr("edited", "user.tag", b"new")
open("edited", "a").write("later\n")'
rootbound stop job
tree >"$OUT/2"

# Run 2 changes guarded files, and runs 3 and 4 each take back a part of it.
agent '
  echo held | tee .mcp.json .envrc .vscode/tasks.json .vscode/$(printf "\377") app/.envrc .env >>.env.production
  printf "#!/bin/sh\n" >.git/hooks/pre-commit; chmod +x .git/hooks/pre-commit
  ln -s tasks.json .vscode/link; rm -r .idea
  git config user.name Agent; git config core.pager held
  mv app application; echo new | tee for-good taken-back >stays'
rootbound undo --no-redo for-good
tree >"$OUT/4"
rootbound undo --since 2 taken-back

# A review is under way.
rootbound held diff >/dev/null
rootbound held drop .envrc
rootbound held accept .vscode/tasks.json
rootbound held diff .mcp.json >/dev/null
tree >"$OUT/now"
