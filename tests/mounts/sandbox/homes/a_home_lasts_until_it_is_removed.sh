. "$SCRIPTS/prelude.sh"

inside --home one 'put ~/login me; mkdir -p ~/cache/closed; touch ~/cache/closed/f; chmod -R 500 ~/cache; chmod 0 ~'
inside --home one 'holds ~/login me'
inside --home two 'absent ~/login'
inside 'absent ~/login'; absent ~/login
contains "$(rootbound homes)" "one         $HOME/.local/state/rootbound/homes/one/files"

rootbound run --home one --name job -- sleep infinity &
eventually rootbound exec job -- true
contains "$(rootbound homes --json)" '"in_use": true'
exits 4 rootbound homes remove one
rootbound stop job
rootbound homes remove one two
prints '[]' rootbound homes --json
exits 2 rootbound homes remove one
exits 2 rootbound run --home ~/dir -- true
contains "$output" 'a name and not a path'
