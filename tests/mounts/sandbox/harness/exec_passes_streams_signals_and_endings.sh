. "$SCRIPTS/prelude.sh"

start
prints $'in\nerr' sh -c 'echo in | rootbound exec job -- sh -c "cat; echo err >&2" 2>&1'
exits 7 rootbound exec job -- sh -c 'exit 7'
exits 127 rootbound exec job -- missing
exits 143 rootbound exec job -- sh -c 'kill $$'

# What one command leaves running, the next can use and end.
rootbound exec job -- sh -c 'sleep 1000 >/dev/null 2>&1 & echo $! >/tmp/pid'
rootbound exec job -- sh -c 'kill $(cat /tmp/pid)'

for signal in TERM KILL; do
    rootbound exec job -- sh -c 'sleep 1234; :' &
    eventually rootbound exec job -- pgrep -fx 'sleep 1234'
    kill -$signal $!
    eventually fails rootbound exec job -- pgrep -fx 'sleep 1234'
done
for n in {1..20}; do rootbound exec job -- touch made"$n" & all+=($!); done
for job in "${all[@]}"; do wait "$job"; done
prints 20 sh -c 'ls made* | wc -l'
