. "$SCRIPTS/prelude.sh"

PATH=~/tools/bin:$PATH; mkdir -p package own; printf 'audit=false\nupdate-notifier=false\n' >~/.npmrc
put package/package.json '{"name": "dep", "version": "1.0.0"}'; put package/index.js 'exports.n = 1'
tar -czf dep.tgz package; rm -r package
put own/package.json '{"name": "own", "version": "1.0.0"}'; put own/index.js 'exports.n = 2'
put package.json '{"dependencies": {"dep": "file:dep.tgz", "own": "file:own"}}'
put pyproject.toml $'[project]\nname = "p"\nversion = "1"\nrequires-python = ">=3"'
inside --no-network --scratch node_modules --scratch .venv '
    works() { prints 3 node -p "require(\"dep\").n + require(\"own\").n"; }
    npm install; works; npm ci; works
    fails rm -rf node_modules; contains "$output" "resource busy"; prints "" ls -A node_modules
    pnpm install; works; pnpm install --force; works
    uv venv; uv venv --clear; uv sync --offline; uv run --offline python -c pass'
absent node_modules .venv
