. "$SCRIPTS/prelude.sh"

git config --global core.hooksPath hk
git config --global core.fsmonitor ./fsm
for top in . inner; do
  git init -q $top
  program $top/s/check
  mkdir $top/hk
  ln -s ../s/check $top/hk/pre-commit
done
lands 'mv .git x.git; mv inner/.git inner/x.git'
for path in s/check fsm src/fsm; do guarded $path; done
lands 'mv x.git .git; put inner/s/check planted'
for command in 'rename inner/x.git inner/.git' 'git init -q inner'; do
  fails inside "$command"
  contains "$output" "inner/"
  absent inner/.git
done
lands 'mkdir plain; put plain/f x; git init -q plain'
