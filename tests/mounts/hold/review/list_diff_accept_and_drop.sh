. "$SCRIPTS/prelude.sh"

exits 0 rootbound held; contains "$output" "nothing is held"; prints "[]" rootbound held --json
mkdir .vscode sub; put .vscode/a old; put .vscode/b old
exits 0 inside 'put .vscode/a new; rm .vscode/b; put .mcp.json {}'
contains "$output" "3 changes (1 added, 1 changed, 1 deleted)"; contains "$output" "rootbound held diff --root $SRC"
cd sub; exits 0 rootbound held; contains "$output" ".vscode/a | +1 -1"; cd ..
rootbound held --json | python3 -c 'if 1:
    import json, sys
    assert json.load(sys.stdin)[1] == {
        "path": ".vscode/a", "status": "changed", "from": None, "conflict": None, "lines_added": 1, "lines_removed": 1,
        **dict.fromkeys(["old", "new"], {"type": "file", "mode": "0644", "size": 4, "target": None})}'
cp -a . ../patched; rootbound held diff | git -C ../patched apply; holds ../patched/.vscode/a new
exits 2 rootbound held accept .vscode/typo; contains "$output" "no change to .vscode/typo is held"
exits 2 rootbound held drop ../out
rootbound held drop .vscode/b; rootbound held accept "$SRC/.vscode/a"
holds .vscode/a new; holds .vscode/b old; prints .mcp.json waiting
