. "$SCRIPTS/prelude.sh"
declare said # The helpers set it.

inside 'put a two; put d new; git add -A; git commit -qm agent'
put b two; git commit -qam host; git gc -q
takes_back --force; contains "$said" 'main stays, as it has moved since the run; so history stays'
prints 'host agent first' subjects; prints ' M a, D d,' status; holds a one; holds b two
git reset -q --hard

# On another branch, or by a push.
inside 'put a three; git commit -qam again'
git branch more "$(git commit-tree -p HEAD -m more 'HEAD^{tree}')"
takes_back; contains "$said" 'main stays, as more has built on'; prints ' M a,' status; git reset -q --hard
git init -q --bare "$OUT/remote"; git remote add origin "$OUT/remote"
inside 'put a four; git commit -qam pushed'; git push -q origin main
takes_back; contains "$said" 'main stays, as origin/main'; git reset -q --hard

# Another run counts as the host does, until it has been taken back itself.
before=$(state)
inside --name one 'put b three; git commit -qam one'; inside --name two 'put c two; git commit -qam two'
rootbound undo --run one; prints ' M b,' status; prints two git log -1 --format=%s
rootbound undo --run two; prints one git log -1 --format=%s
rootbound undo --run one; has_state "$before"
