. "$SCRIPTS/prelude.sh"

attempt() {
  restore; inside 'put .mcp.json held; put app/.vscode/b held; put moving moving' 2>/dev/null
  rootbound mount --foreground . "$MNT" --preset agent --hold 2>/dev/null & daemon=$!
  eventually test -e "$MNT/moving"
  strace -f "$@" -p $daemon 2>"$SCRATCH/attached" &
  eventually grep -q attached "$SCRATCH/attached"
  (cd "$MNT" || exit; echo more >>.mcp.json; rename2 moving .idea/moving; rename2 app web; rename2 .idea out; rm .envrc) 2>/dev/null || true
  rootbound unmount "$MNT" 2>/dev/null; wait; rm "$SCRATCH/attached"
  for f in .mcp.json .envrc .idea/f; do holds $f host; done
  prints host eval 'cat */.vscode/a'
  inside 'grep -q held .mcp.json; prints held eval "cat */.vscode/b"; grep -rq moving .; cat .idea/f || cat out/f' &>/dev/null
  prints "" find . -name '.rootbound*'
}
