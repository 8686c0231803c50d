#!/usr/bin/env bash
# Two agents change one project side by side, each in an overlay. The project stays as it is until `apply`.
set -euo pipefail

demo=$(mktemp -d)
cleanup() {
  for agent in first second; do
    rootbound unmount "$demo/$agent" &>/dev/null || true
    rootbound discard "$demo/$agent.overlay" &>/dev/null || true
  done
  rm -rf --one-file-system "$demo"
}
trap cleanup EXIT

git init -q "$demo/project"
cd "$demo/project" || exit
echo "Hello" >greeting.txt
git add greeting.txt

for agent in first second; do
  rootbound mount --preset agent --overlay "$demo/$agent.overlay" "$demo/project" "$demo/$agent"
done
echo "Hello, world" >"$demo/first/greeting.txt"
echo "Good morning" >"$demo/second/greeting.txt"
mkdir "$demo/second/docs"
echo "How to greet" >"$demo/second/docs/guide.txt"
for agent in first second; do
  rootbound unmount "$demo/$agent"
done

echo "== The project is untouched: $(cat greeting.txt)"

echo "== Review and apply the first agent's work"
rootbound diff "$demo/first.overlay"
rootbound apply "$demo/first.overlay"

echo "== The second agent changed the same file, so nothing of its work is written"
rootbound diff --stat "$demo/second.overlay"
rootbound apply "$demo/second.overlay" || true

echo "== Drop that one change, and apply the rest"
rootbound discard "$demo/second.overlay" greeting.txt
rootbound apply "$demo/second.overlay"
git status --short
