. "$SCRIPTS/prelude.sh"

git clone -q "$OUT/origin" work
cd work
fails git config core.symlinks
test -L lib/pkg/bin/tool
git checkout -qb lifted
git mv lib/pkg pkg
git commit -qm lift
git checkout -q main
git merge -q lifted
git gc -q --prune=now
git fsck --full --strict
prints "" git status --porcelain
holds pkg/bin/tool "$(seq 3)"
