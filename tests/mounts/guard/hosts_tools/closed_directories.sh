. "$SCRIPTS/prelude.sh"

repository .
program .git/hooks/pre-commit
program tools/hooks/pre-commit
program .husky/pre-commit
git config core.hooksPath tools/hooks
for dir in .git/hooks tools/hooks .husky; do
  for mode in 600 700 777; do guarded $dir "chmod $mode $dir"; done
  fails inside "setfacl -m u:1:rwx $dir"
  fails inside "setfacl -d -m u:1:rwx $dir"
done
for dir in .git tools; do guarded $dir "chmod 600 $dir"; done
guarded .git/hooks 'setfacl -m u::rw .git/hooks'
lands 'chmod 700 tools .git; chmod 600 .git/logs; chmod 755 .git/logs .git/hooks
  git init -q made; chmod -R go-rx made/.git/hooks'
if is_holding; then lands 'cp -a made copied'; fi
