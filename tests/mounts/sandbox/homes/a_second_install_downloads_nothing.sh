. "$SCRIPTS/prelude.sh"

mkdir ../out/{package,hooks}; cd ../out
put package/package.json '{"name": "dep", "version": "1.0.0"}'; tar -czf dep.tgz package
git -C hooks init -q; put hooks/.pre-commit-hooks.yaml '[{id: say, name: say, entry: echo, language: system}]'
git -C hooks add -A; git -C hooks commit -qm hook; git -C hooks tag v1; git -C hooks update-server-info
python3 -u -m http.server -b 127.0.0.1 0 >said 2>&1 &
trap 'kill $(jobs -p) || true' EXIT
eventually grep -q port said
url=$(grep -o 'http://[0-9.:]*' said)

cd "$SRC"; git init -q
put package.json "{\"dependencies\": {\"dep\": \"$url/dep.tgz\"}}"
put .pre-commit-config.yaml "repos: [{repo: '$url/hooks/.git', rev: v1, hooks: [{id: say}]}]"
git add -A; printf 'audit=false\nupdate-notifier=false\n' >~/.npmrc
PATH=~/venv/bin:$PATH SHELL=/bin/sh
export SHELL
rootbound agent shell --host-port "${url##*:}" -- -ec 'npm install; python -m pre_commit run --all-files'
kill $!; rm -r node_modules
rootbound agent shell --no-network -- -ec 'npm ci; python -m pre_commit run --all-files'
test -e node_modules/dep/package.json
