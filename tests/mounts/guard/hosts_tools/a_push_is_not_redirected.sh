. "$SCRIPTS/prelude.sh"

clone_with_remote
git branch untracked
git remote add fork https://example.com/fork
git config --file "$OUT/more" remote.included.url https://example.com/included
git config include.path "$OUT/more"
for command in "remote add local $OUT/planted" "remote add local file://$OUT/planted" 'config remote.origin.mirror true' \
  'config remote.origin.push :colleague' 'config branch.main.remote fork' 'config branch.main.pushRemote fork' \
  'config remote.pushDefault fork' 'config branch.untracked.remote fork' 'config push.default matching' \
  'config remote.origin.fetch +refs/heads/x:refs/heads/untracked' 'config remote.included.url https://example.com/other'; do
  guarded .git/config "git $command"
done
git config extensions.worktreeConfig true
put .git/config.worktree ''
guarded .git/config.worktree 'git config --worktree remote.origin.pushurl https://example.com/other'
put fork "gitdir: $OUT/planted"
guarded .git/config 'git config --remove-section remote.fork'
