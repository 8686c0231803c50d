. "$SCRIPTS/prelude.sh"

put a staged; git add a
inside 'git commit -qm agent; put b two; put d new; git add -A'
put c host; git add c
takes_back; prints 'M  a,M  c,' status; prints first subjects

# What the host had staged comes back after a reset. What it has committed since is not staged in reverse.
inside 'git reset -q --hard; put b two; git add b'; git commit -qm host
takes_back; prints 'M  a, M b,M  c,' status; git reset -q --hard

stashes() { git stash list --format=%gs | sed 's/On main: //' | xargs; }
for name in h1 h2 h3; do put a $name; git stash -qm $name; done
inside 'git stash drop -q "stash@{1}"; git stash pop -q; put b agent; git stash -qm agent'
put c later; git stash -qm h4; prints 'h4 agent h1' stashes
takes_back; prints 'h4 h3 h2 h1' stashes; prints '' status; prints h2 git show 'stash@{2}:a'
inside 'git stash clear; git reflog expire --expire=now --all; git gc -q --prune=now'
takes_back; prints 'h4 h3 h2 h1' stashes
