. "$SCRIPTS/prelude.sh"

diverge
start=$(git rev-parse HEAD)
stop() { git reset -q --hard "$start"; fails git rebase "$@" main; put f solved; git add f; }
host_stops() {
  fails host "$1" --continue
  absent "$OUT/ran"
}

stop -x "echo >>$OUT/ran"
host_stops rebase
contains "$output" "finish it in the sandbox"
git rebase --continue
same "$(wc -l <"$OUT/ran")" 3
rm "$OUT/ran"

stop
echo "exec touch $OUT/ran" >>.git/rebase-merge/git-rebase-todo
host_stops rebase
host rebase --abort
eventually absent .git/rebase-merge

# With a slash in its name, a strategy is a program in the work tree.
mkdir git-merge-x
printf '#!/bin/sh\ntouch %s\n' "$OUT/ran" >git-merge-x/y
chmod +x git-merge-x/y
stop
put .git/rebase-merge/strategy x/y
host_stops rebase
holds .git/rebase-merge/strategy x/y
host rebase --abort
eventually absent .git/rebase-merge

git reset -q --hard main
fails git cherry-pick "main..$start"
put f solved; git add f
git config --file .git/sequencer/opts options.strategy x/y
host_stops cherry-pick
git cherry-pick --abort

# The user's own commands stay, although a caller has taken a step.
git reset -q --hard "$start"
GIT_SEQUENCE_EDITOR="sed -i '1i break\nbreak'" host rebase -qi -x "touch $OUT/ran" HEAD~1
eventually test -e .git/rebase-merge/git-rebase-todo
git rebase --continue
host rebase --continue
test -e "$OUT/ran"
