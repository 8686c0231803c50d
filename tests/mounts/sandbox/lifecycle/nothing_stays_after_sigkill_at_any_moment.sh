. "$SCRIPTS/prelude.sh"

mkdir ../lib
"$ROOTBOUND" run --add ../lib -- sh -c 'touch started; sleep 600' & run=$!
eventually test -e started
detached() { prints 2 grep -c '"detached"' <(rootbound status --json); }
eventually detached
kill -KILL $run; eventually nothing_left
for delay in 0.00{2,5,8} 0.01{1,4,8} 0.0{2,3,4,6}; do
    setsid "$ROOTBOUND" run --add ../lib -- sleep 600 & run=$!
    sleep "$delay"; kill -KILL -- -$run || kill -KILL $run
    wait $run || true
done
eventually nothing_left
