. "$SCRIPTS/prelude.sh"
declare said # The helpers set it.

git config user.email host@example.com; git config pull.ff only
inside 'git config user.name Agent; git config user.email agent@example.com; git config --unset pull.ff; git config gc.auto 5'
git config gc.auto 7; git config tag.sort refname
takes_back; prints 'gc.auto=7 pull.ff=only tag.sort=refname user.email=host@example.com' \
  eval 'git config --local --list | grep -v "^core\|^extensions" | sort | xargs'

git branch gone "$(git commit-tree -m gone 'HEAD^{tree}')"; put b staged; git add b; git show HEAD:b >b
inside 'git branch -qD gone; git reset -q; git commit -q --amend -m amended; put d new'
git reflog expire --expire=now --all; git gc -q --prune=now
takes_back; contains "$said" 'gone stays, as git has pruned'; prints amended subjects; prints '' status

# What the run itself has pruned comes back.
git branch kept "$(git commit-tree -m kept 'HEAD^{tree}')"; git gc -q; before=$(state)
inside 'git branch -qD kept; git reflog expire --expire=now --all; git gc -q --prune=now'
git commit-graph write --reachable; takes_back; has_state "$before"

# So does a commit of the host's, with the run's own that it has built on.
rootbound mount . "$MNT" --undo
for packs in false true; do
  put "$MNT/a" "$packs"; git -C "$MNT" commit -qam agent
  if $packs; then git -C "$MNT" gc -q; fi
done
put c host; git commit -qam host
(cd "$MNT"; git reset -q --hard HEAD~3; git reflog expire --expire=now --all; git gc -q --prune=now); rootbound unmount "$MNT"
takes_back; prints 'host agent agent amended' subjects; holds c host; git checkout -q a

# A fetch goes back, and history that it has cut off stays cut off only where it must.
git commit -q --allow-empty -m more; git clone -q . "$OUT/remote"; git remote add origin "file://$OUT/remote"
git -C "$OUT/remote" commit -q --allow-empty -m news; git -C "$OUT/remote" commit -q --allow-empty -m later
before=$(state); inside --add-ro "$OUT/remote" 'git fetch -q --depth 1'
takes_back; has_state "$before"; contains "$said" 'deletes origin/main (only here'
