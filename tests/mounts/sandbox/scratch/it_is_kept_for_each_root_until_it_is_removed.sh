. "$SCRIPTS/prelude.sh"

mkdir ../other; inside --scratch built 'put built/f one; mkdir built/closed; chmod 0 built/closed built'
absent built; inside 'absent built'
for spelling in built ./built/ "$SRC/built"; do inside --scratch "$spelling" --scratch built 'holds built/f one'; done
put ../policy $'version = 1\nscratch = "built"'; inside --policy ../policy 'holds built/f one'
inside ../other --scratch built --scratch $'odd\n\xff' 'absent built/f'
contains "$(rootbound scratch)" "$SRC/built"$'\n'"  kept in $HOME/.local/state/rootbound/scratch/"
contains "$(rootbound scratch)" 'odd\n\xff'

rootbound run --scratch built --name job -- sleep infinity &
eventually rootbound exec job -- true
contains "$(rootbound scratch --json)" '"in_use": true'
exits 4 rootbound scratch remove built
rootbound stop job
rmdir ../other; rootbound scratch remove built ../other
prints '[]' rootbound scratch --json; exits 2 rootbound scratch remove built
inside --scratch built 'prints "" ls -A built'

kept=$(echo ~/.local/state/rootbound/scratch/*); put "$kept/version" 2; put "$kept/files/f" one
exits 2 rootbound run --scratch built -- true; exits 2 rootbound scratch remove built
contains "$output" 'unknown format'; holds "$kept/files/f" one
