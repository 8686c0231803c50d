. "$SCRIPTS/prelude.sh"

mkdir ../api; put .env mine; put ../api/.env theirs; touch f ../api/f
only_there='holds ../api/.env theirs; absent .env; fails rm f; rm ../api/f; touch ../api/f'
inside --add ../api --hide-in '../api:!/.env' --protect-in .:f "$only_there"
put ../policy $'version = 1\nadd = ["api"]\nhide-in = ["api:!/.env"]\nprotect-in = "src:f"'
rootbound run --policy ../policy --name job -- sleep infinity &
trap 'rootbound stop job' EXIT
eventually rootbound exec job -- true
rootbound reload "$SRC"
rootbound exec job -- bash -c "$(<"$SCRATCH/scripts/prelude.sh")"$'\n'"$only_there"

exits 0 rootbound run --add ../api --hide '!/.env' -- true
contains "$output" 'makes an exception in every root'
exits 2 rootbound run --hide-in ../api:.env -- true
contains "$output" 'no root of this run'
exits 2 rootbound run --hide-in .env -- true
