. "$SCRIPTS/prelude.sh"

mkdir -p app deep/er
guarded vendor/app/.envrc 'mkdir vendor; mv app vendor; ln -s vendor/app app; echo x >app/.envrc'
lands 'mkdir -p node_modules/{a,b}; ln -s ../../node_modules/a deep/er/a; put node_modules/b/.envrc x
  put node_modules/a/index.js x; ln -s b node_modules/c; ln -s ../node_modules/b node_modules/d'
guarded node_modules/a/.envrc
for command in 'ln -s node_modules/b b' 'ln -s node_modules/c b' 'rename node_modules/d deep/b' \
  'ln -P node_modules/d deep/b' 'ln -s node_modules/e later; ln -s b node_modules/e'; do
  fails inside "$command"
  contains "$output" node_modules/b/.envrc
done
absent b deep/b later/.envrc
fails inside 'mkdir vendor/outer; ln -s ../../node_modules/b vendor/outer/src; ln -s vendor/outer outer'
contains "$output" node_modules/b/.envrc
lands 'mkdir node_modules/f; ln -sfn ../../node_modules/f vendor/outer/src; ln -s vendor/outer outer'
guarded node_modules/f/.envrc
