. "$SCRIPTS/prelude.sh"

put f old
applies() {
    local code=0
    rootbound apply --json ../over "${@:2}" >../result || code=$?
    same "$code $(field 'r["applied"], [(c["path"], c["conflict"]) for c in r["changes"]], r["error"] is None' ../result)" "$1"
}
applies "2 False [] False"
inside --overlay ../over 'put f new'
applies "0 False [('f', None)] True" --dry-run
applies "1 False [('f', None)] False" --protect f
prints f field 'r["refusals"][0]["path"]' ../result
put f "the host's"
applies "1 False [('f', 'changed')] False"
applies "0 True [('f', 'changed')] True" --force
holds f new
