. "$SCRIPTS/prelude.sh"

repository .
program tools/hooks/post-commit
program scripts/check
program scripts/clean.py
ln -s ../../scripts/check .git/hooks/pre-push
ln -s real middle
git config core.hooksPath tools/hooks
git config include.path ../team
git config includeIf.onbranch:other.path ../middle/branch
git config filter.x.clean 'python3 scripts/clean.py %f'
git init -q --bare backup
git remote add backup "$PWD/backup"
put team $'[include]\npath = "conf/sec"ond'
for path in tools/hooks/{pre-commit,post-commit,lib.sh} scripts/{check,clean.py} team conf/second real/branch \
  backup/hooks/pre-receive; do
  guarded "$path"
done
guarded middle 'ln -sfn scripts middle'
guarded tools/hooks/post-commit 'mv tools aside'
rm -rf conf aside
guarded conf 'mkdir own; put own/second x; ln -s own conf'
guarded conf/second 'mv own conf'
lands 'put tools/other x; put scripts/other x; git -c core.hooksPath=/dev/null push -q backup main'
exits 0 inside --protect '!/tools/hooks' 'put tools/hooks/pre-commit lifted'
holds tools/hooks/pre-commit lifted

# With the top as the directory of hooks, only they are guarded.
git config core.hooksPath .
guarded pre-commit
lands 'put README x; put tools/hooks/pre-commit free'
