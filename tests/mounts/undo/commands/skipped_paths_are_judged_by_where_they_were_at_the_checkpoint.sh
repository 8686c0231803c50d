. "$SCRIPTS/prelude.sh"

mkdir -p src web/node_modules/dep node_modules/old logs cache/keep target; put src/a a; put web/node_modules/dep/i i
put node_modules/old/i i; put logs/l l; put cache/keep/k k; put target/t t; ln src/a node_modules/old/linked
touch -d 2020-01-01 src/a
inside --undo-skip /logs/ --undo-skip '/cache/*' --undo-skip '!/cache/keep' --undo-skip '!target/' '
    put node_modules/old/linked edited; mv src node_modules/src; rm -r node_modules/src node_modules/old target
    mv web site; mkdir -p app/node_modules/dep; put app/node_modules/dep/i i; put app/index i
    mv site/node_modules/dep/i out; rm logs/l; mv cache other; rm -r other'
listed=$(changes); exits 1 grep -E 'logs|node_modules' <<<"$listed"
rootbound undo
holds src/a a; holds cache/keep/k k; holds target/t t; test -d web/node_modules/dep
absent app site out logs/l node_modules/old other
# What was built from the run's version must not look newer.
modified=$(stat -c %y src/a); [[ $modified != 2020* ]]
rootbound undo; holds app/node_modules/dep/i i; test -d site/node_modules/dep
