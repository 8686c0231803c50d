. "$SCRIPTS/prelude.sh"

mkdir -p src/deep; put src/deep/a one; put src/b two; put gone three; put same same; ln -s /usr/bin/env tool
before=$(tree)
exits 2 rootbound undo; contains "$output" 'no change to'
exits 0 inside 'echo more >>src/b; mv src/deep src/moved; rm gone tool; put new four; touch same; put same same'
same "$output" "rootbound: 6 changes (1 added, 1 changed, 2 renamed, 2 deleted) in $SRC; to see: rootbound changes; to take back: rootbound undo"
prints 'deleted file gone
added file new
changed file src/b
renamed directory src/deep to src/moved
renamed file src/deep/a to src/moved/a
deleted symlink tool' changes
prints 'changed file src/b' changes src/b
contains "$(rootbound changes --json | tr -d ' \n')" '{"path":"src/moved/a","status":"renamed","from":"src/deep/a"'

# The patch leads from then to now.
after=$(tree); rootbound changes >"$OUT/patch"
exits 0 rootbound undo --dry-run; contains "$output" 'would take back 6 changes'; is "$after"
inode=$(stat -c %i src/moved/a)
cd src; undoes "$before"; cd ..
prints "$inode" stat -c %i src/deep/a
git apply "$OUT/patch"; is "$after"

# A run that changes nothing says nothing, and leaves nothing.
listed=$(rootbound history)
exits 0 inside 'cat same >/dev/null'; same "$output" ''
prints "$listed" rootbound history
contains "$listed" 'run bash -c '; contains "$listed" ': 7 paths touched ('; contains "$listed" 'undo --run 1'
