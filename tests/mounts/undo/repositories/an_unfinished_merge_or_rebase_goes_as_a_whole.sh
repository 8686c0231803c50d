. "$SCRIPTS/prelude.sh"
declare said # The helpers set it.

git switch -qc other; put a other; git commit -qam other; git switch -q main
put b two; git commit -qam second; put a main; git commit -qam third; before=$(state)
for command in merge rebase; do
  inside "! git $command other"; takes_back; contains "$said" 'aborts the unfinished'; has_state "$before"
done

# The host's own comes back, and can be finished.
exits 1 git rebase other; stopped=$(state)
inside 'git rebase --abort'; takes_back; has_state "$stopped"
put a both; git add a; GIT_EDITOR=true git rebase --continue; prints 'third second other first' subjects
