. "$SCRIPTS/prelude.sh"

runs() { rootbound history --json | grep -c '"id"' || true; }
# adds COUNT COMMAND...: the command, given a script, adds so many runs to the history.
adds() { local before; before=$(runs); "${@:2}" -c 'echo x >>f'; same $(($(runs) - before)) "$1"; }
adds 1 rootbound run --no-undo --undo -- sh; adds 0 rootbound run --undo --no-undo -- sh
adds 1 rootbound agent shell --no-undo --undo --
policy 'no-undo = true'
adds 0 rootbound agent shell --policy ../policy --; adds 1 rootbound agent shell --undo --policy ../policy --
policy 'no-undo = true' 'undo = true'; adds 0 rootbound run --policy ../policy -- sh
policy 'undo = false'
adds 0 rootbound agent shell --policy ../policy --; adds 1 rootbound agent shell --policy ../policy --undo --

by_fstab() { rootbound "$SRC" "$MNT" -o "$1"; (cd "$MNT"; sh "${@:2}"); rootbound unmount "$MNT"; }
adds 1 by_fstab no-undo,undo; adds 0 by_fstab undo,no_undo
