. "$SCRIPTS/prelude.sh"

export SHELL=/bin/sh
git init -q; mkdir web api; put web/.env.production tracked; put api/f 1; git add -A; git commit -qm first
put api/.env secret; put .git/info/exclude .env
cd web
exits 0 rootbound agent shell --no-undo -- -ec 'pwd; git status --porcelain; test ! -e ../api/.env; echo 1 >new; git add -A; git commit -qm new'
same "$output" "rootbound: the root is the whole repository, $SRC"$'\n'"$SRC/web"
prints web/new git show --format= --name-only

exits 2 rootbound agent shell --hide /new -- -c true
contains "$output" "name the root"
rootbound agent shell --root . --hide /new -- -c 'test ! -e new -a ! -e ../api'

# A repository of dotfiles is not the project's.
git init -q ~; mkdir ~/project; cd ~/project
rootbound agent shell -- -c 'test ! -e ../.git'
