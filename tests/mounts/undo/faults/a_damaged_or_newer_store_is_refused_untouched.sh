. "$SCRIPTS/prelude.sh"

put f old; inside 'put f new'; cp -a "$(store)" "$OUT/whole"
spoilt() {
    (cd "$(store)"; eval "$1"); was=$(find "$(store)" -printf '%p %s %T@\n')
    exits 2 rootbound undo --force; contains "$output" "$2"; holds f new
    [[ $1 != *version* ]] || exits 2 inside 'put f worse'
    prints "$was" find "$(store)" -printf '%p %s %T@\n'
    place=$(store); rm -r "$place"; cp -a "$OUT/whole" "$place"
}
spoilt 'put version 3' 'has format 3, and this version reads up to 2'
spoilt 'put version junk' 'version is damaged'
spoilt 'rm version' 'version is damaged'
spoilt 'sed -i 2s/before/after/ 1/log' 'line 2 cannot be read'
spoilt 'sed -i "2s|\"f\"|\"../out/canary\"|" 1/log' 'line 2 cannot be read'
spoilt 'rm 1/1' 'it should hold what f was'
spoilt 'put 1/1 ""' 'it should hold what f was'
# A line that a crash has cut short is no damage.
printf '[17,{"chan' >>"$(store)/1/log"; rootbound undo; holds f old
