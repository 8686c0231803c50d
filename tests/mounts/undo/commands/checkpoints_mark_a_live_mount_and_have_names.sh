. "$SCRIPTS/prelude.sh"

cd "$MNT"; exec 3>log; echo one >&3
prints 1.1 rootbound checkpoint "$MNT" first
echo two >&3; put other x
prints 1.2 rootbound checkpoint "$SRC"
echo three >&3; exec 3>&-
exits 2 rootbound checkpoint "$MNT" 1.5
exits 2 rootbound undo --since 1.3; contains "$output" 'rootbound history lists them'
contains "$(rootbound history --json | tr -d ' \n')" '"name":"first","command":"mount","live":true,"paths":2'
rootbound undo --since 1.2; eventually holds log $'one\ntwo'
rootbound undo --since first; eventually holds log one; eventually absent other
# Work goes on, and is then the latest.
put later x
prints $'added file later\nadded file log' changes
rootbound undo; prints '' ls "$SRC"
