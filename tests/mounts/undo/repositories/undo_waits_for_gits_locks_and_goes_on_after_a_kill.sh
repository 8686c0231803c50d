. "$SCRIPTS/prelude.sh"
declare output # The helpers set it.

git branch old; put c stashed; git stash -q; before=$(state)
inside 'git stash pop -q; put a two; git commit -qam second; git switch -qc side; git branch -qD old'; after=$(state)
touch .git/index.lock; exits 3 rootbound undo; rm .git/index.lock
contains "$output" '.git/index.lock: git is at work'; has_state "$after"

for n in ${KILL_AT:-2 3 6}; do
  exits 137 strace -o /dev/null -e inject=renameat2:signal=KILL:when="$n" rootbound undo
  git fsck --no-dangling; rootbound undo; is_sound; has_state "$before"
  rootbound undo; has_state "$after"
done
