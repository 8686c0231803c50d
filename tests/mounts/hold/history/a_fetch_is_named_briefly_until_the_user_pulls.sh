. "$SCRIPTS/prelude.sh"
git clone -q . upstream
put .git/info/exclude upstream
git remote add origin "$PWD/upstream"
git fetch -q origin
(
  cd upstream
  git config user.name Other; git config user.email other@example.invalid
  put .vscode/settings.json upstream; commit newer
  seq -f 'create refs/heads/topic%g HEAD' 200 | git update-ref --stdin
)
agent 'git -c fetch.unpackLimit=1 fetch -q origin'
contains "$output" "of .vscode/settings.json in $PWD, in origin/main, origin/topic1, origin/topic10 and 198 more"
prints 3 wc -l <<<"$output"

git merge -q origin/main
plain true; same "$output" ""
git switch -q other
quiet 'git switch -q main'
holds .vscode/settings.json upstream
