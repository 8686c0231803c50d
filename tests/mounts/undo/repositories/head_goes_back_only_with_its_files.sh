. "$SCRIPTS/prelude.sh"
declare output said # The helpers set these.

git switch -qc other; put a other; git commit -qam other; git switch -q main

# The host has switched to a branch of its own.
inside 'put a two; git rm -q c; put d new; git add -A; git commit -qm agent'; git switch -q other
takes_back; contains "$said" 'the files of main are left alone'
prints '' status; holds a other; prints first subjects main; git switch -q main

# It has committed on the run's branch.
inside 'git switch -qc feature; put a two; git commit -qam agent'; put b two; git commit -qam host
takes_back; prints feature git branch --show-current; prints 'host agent first' subjects; prints ' M a,' status
git switch -qf main

# It has checked out a branch that the run has made, here or in a worktree.
inside 'git branch new; git branch newer'; git switch -q new; git worktree add -q ../linked newer
exits 0 rootbound undo; contains "$output" 'new stays, as it is in use; newer stays'; git switch -q main

# The branch that the run came from is gone. The one that HEAD is left on is not deleted.
git switch -qc start; inside 'git switch -qc end; put a two; git commit -qam agent'; git branch -qD start
takes_back; prints end git branch --show-current; prints first subjects; prints '' status

before=$(state); inside 'git switch -q --detach other; git branch -m end renamed'; takes_back; has_state "$before"

# The run has gone on editing after the host's switch.
git switch -q main; rootbound mount . "$MNT" --undo
(cd "$MNT"; put a two; git commit -qam agent); git switch -q other; put "$MNT/a" three; rootbound unmount "$MNT"
takes_back; holds a other
