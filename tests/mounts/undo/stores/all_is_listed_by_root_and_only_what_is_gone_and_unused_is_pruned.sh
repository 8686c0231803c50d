. "$SCRIPTS/prelude.sh"

state=$HOME/.local/state/rootbound
# listed EXPRESSION: of `roots`, which has each root's object by its last name, and `kinds`.
listed() {
  rootbound stores --json | python3 -c 'import json, os, sys
roots = {os.path.basename(it["root"] or "none"): it for it in json.load(sys.stdin)}
kinds = lambda name: {store["kind"] for store in roots[name]["stores"]}
print(eval(sys.argv[1]))' "$1"
}
prints 'nothing is kept' rootbound stores; absent "$state"
for root in stays deleted moved live; do
  git init -q $root; git -C $root remote add origin https://example.com/a; head -c 300K /dev/urandom >$root/f
  (cd $root; rootbound agent shell --scratch built -- -ec 'rm f; git remote remove origin; echo >built/f')
done
prints True listed 'kinds("stays") >= {"guard", "held", "roots", "scratch", "trust", "undo"} and "homes" in kinds("none")'
prints True listed 'roots["stays"]["bytes"] > 300_000 and not any(it["root_is_gone"] for it in roots.values())'

rootbound mount live "$MNT" --undo
rm -rf deleted; mkdir deleted; mv moved elsewhere; mv live away
(cd elsewhere; rootbound stores)
all=$(find "$state"); exits 0 rootbound stores prune --dry-run; prints "$all" find "$state"
exits 0 rootbound stores prune
contains "$output" "$SRC/deleted (no longer there): "; contains "$output" "$SRC/live (no longer there) (in use)"
prints 'elsewhere live none stays' listed '" ".join(sorted(roots))'
exits 1 grep -r "$SRC/deleted" "$state"
prints True listed 'kinds("elsewhere") == kinds("stays") == kinds("live")'
rootbound undo --root elsewhere f; test -s elsewhere/f
