. "$SCRIPTS/prelude.sh"

project; add_repositories
warns 'touch new; git add new; git -C module commit -q --allow-empty -m more'; same "$output" ""
warns 'cd module; forge ../f' .git/modules/module/index; contains "$output" 'git may be unsafe'
warns 'cd dir/nested; forge .git/hooks/x; touch -d 2001-01-01 .git/index' dir/nested/.git/index
warns 'forge ../f offsets' .

# An index that has not changed is not read again.
sleep 0.05; warns 'touch newer'
cd "$OUT/linked"; warns 'forge ../f' .

project; git update-index --split-index; sleep 0.05
warns 'shared=$(echo .git/sharedindex.*); sed s,dir/a,../aa, $shared >copy; cat copy >$shared' .git/index
contains "$(git ls-files)" ../aa

git init -q "$OUT/plain/deep/svc"; cd "$OUT/plain"; warns 'chmod 111 deep' deep; chmod 755 deep

project; git clone -q --bare . "$OUT/bare"; cd "$OUT/bare"
for name in one two; do git worktree add -q --detach "$OUT/$name"; done
cd "$OUT/one"; warns "GIT_INDEX_FILE=$OUT/bare/worktrees/two/index forge ../f" worktrees/two/index
