. "$SCRIPTS/prelude.sh"

# kill_and_finish CALL,... [FLAG...]: for every $STRIDEth of these system calls, runs `restore`, kills `apply` there,
# runs `check`, and applies again.
kill_and_finish() {
    local calls=$1
    shift
    # Each `restore` makes a new directory at the root's path.
    set -- --root src "$@"
    restore
    strace -o trace -e trace="$calls" rootbound apply over "$@"
    point=0
    for call in ${calls//,/ }; do
      for nth in $(seq "$(grep -c "^$call(" trace)"); do
        ((point++ % STRIDE == 0)) || continue
        echo "$call $nth"
        restore
        exits 137 strace -o /dev/null -e trace="$call" -e inject="$call":signal=KILL:when="$nth" rootbound apply over "$@"
        check
        rootbound apply over "$@"
        tree src | diff expected -
        prints "" ls -A over/upper
      done
    done
}
