. "$SCRIPTS/prelude.sh"

git commit -q --allow-empty -m second
git worktree add -q ../tree
for top in "$SRC" "$SCRATCH/tree"; do
  cd "$top"
  exits 1 rootbound run -- git rebase -q -x false -x "touch ran" HEAD~1
  contains "$output" "your own git will not go on with it"
  contains "$output" rebase-merge/git-rebase-todo
  fails git rebase --continue
  absent ran
  exits 0 rootbound run -- git rebase --continue
  [[ -e ran && $output != *warning* ]]
done
