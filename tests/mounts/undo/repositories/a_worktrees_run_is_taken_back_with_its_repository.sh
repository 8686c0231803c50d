. "$SCRIPTS/prelude.sh"
declare output # The helpers set it.

git worktree add -q ../side; cd ../side; before=$(state)
exits 0 inside 'put a two; git commit -qam second'
same "$output" "rootbound: 1 change (1 changed), and git's own files, in $PWD; to see: rootbound changes; to take back: rootbound undo"
contains "$(changes)" 'git: undo moves side back to'
takes_back; has_state "$before"

# Nothing is written to either if one has a conflict.
inside 'put a two; git commit -qam second'; put a host; exits 1 rootbound undo; prints 'second first' subjects
takes_back --force; has_state "$before"

# A run that has changed only the repository is the latest all the same.
inside 'put a two'; exits 0 inside 'git commit -qam second; git tag t'; contains "$output" "git's own files in $PWD;"
takes_back; prints ' M a,' status; prints '' git tag; git checkout -q a

inside 'put a two; git commit -qam second'; git switch -q --detach main
takes_back; prints '' status; prints first subjects side; git switch -q side
inside 'put a two; git commit -qam second'; rootbound undo a; prints 'second first' subjects

listed=$(rootbound history); inside true; prints "$listed" rootbound history
