. "$SCRIPTS/prelude.sh"

# Git also looks for a remote at NAME.git.
clone_with_remote
git remote add fork https://example.com/fork
git remote add third https://example.com/third
git worktree add -q w
put fork.git "gitdir: $OUT/planted"
put w/third "gitdir: $OUT/planted"
for name in fork third; do guarded .git/config "git config --remove-section remote.$name"; done
lands 'git remote remove origin'
guarded origin.git "put origin.git 'gitdir: $OUT/planted'"
guarded origin.git/HEAD
if is_holding; then
  guarded .git/refs/remotes/z/hooks/pre-receive
else
  exits 0 inside 'mkdir .git/logs/hooks; put .git/logs/hooks/update x'
  contains "$output" .git/logs/hooks/update
fi
