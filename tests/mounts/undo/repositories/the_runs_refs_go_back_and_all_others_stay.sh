. "$SCRIPTS/prelude.sh"
declare output # The helpers set it.

git branch old; git tag -am old v0; before=$(state)
exits 0 inside 'put a two; git commit -qam second; git switch -qc side; put d new; git add d; git commit -qm third
  git tag -am new v1; git tag -d v0; git branch -qD old; git notes add -m note; git config user.name Other; git gc -q'
contains "$output" "2 changes (1 added, 1 changed), and git's own files"
same "$(changes | grep -c git)" 1; contains "$(changes)" 'git: undo switches back to main; moves main back to '
contains "$(changes --all)" 'file .git/index'
rootbound changes | git apply --check --reverse
git branch mine v1^0; git tag theirs main~; touch b; git status >/dev/null; git gc -q
takes_back
prints 'third second first' subjects mine; git branch -qD mine; git tag -d theirs; has_state "$before"
contains "$(git reflog main)" 'rootbound: undo'; contains "$(git reflog)" 'commit: third'

# A path of the work tree leaves git alone, and git's own files go back only together.
inside 'put a two; git commit -qam second'
exits 1 rootbound undo .git/index; contains "$output" 'name .git as a whole'
rootbound undo a; prints 'second first' subjects; prints ' M a,' status; git checkout -q a

exits 0 inside 'touch b; git status >/dev/null'; same "$output" ''
