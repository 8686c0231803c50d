. "$SCRIPTS/prelude.sh"

for flags in '' '--without expire-only' '--cache none'; do
    mkdir -p built web/built; put ../policy 'version = 1'
    # shellcheck disable=SC2086 # It is a list of flags.
    rootbound run $flags --policy ../policy --scratch built --scratch web/built --name job -- sleep infinity &
    eventually rootbound exec job -- touch built/first web/built/first
    for change in 'rm -r built web/built' 'mkdir built web/built' 'mv built old' 'touch built' 'rootbound reload .'; do
        $change; put seen "$change"; eventually prints "$change" rootbound exec job -- cat seen
        rootbound exec job -- sh -ec 'ls built/first web/built/first; touch built/new web/built/new'
    done
    prints '' find . -name new

    # With the directory above it, the bind comes off. What is left takes no write.
    rm -r web; mkdir -p web/built; put web/seen 1; eventually rootbound exec job -- test -e web/seen
    rootbound exec job -- sh -c 'chmod 777 web/built; rmdir web/built; mv web/built web/away; touch web/built/new' || true
    prints 'web/built web/seen' eval 'echo web/*'; absent web/built/new
    rootbound stop job; rm -r ./*
done
