. "$SCRIPTS/prelude.sh"

# warns SCRIPT [PATH...]: after running the script, run names exactly these files.
warns() {
    choose_rules "$1"
    # shellcheck disable=SC2154 # helpers.sh sets `chosen`.
    exits 0 rootbound run "${chosen[@]}" -- bash -ec "$(declare -f plant); $1"
    same "$(sed -n '/rootbound: warning/,$s/^  \([^ :]*\): .*/\1/p' <<<"$output" | xargs)" "${*:2}"
    (($# > 1)) || [[ $output != *'rootbound: warning'* ]] || fail "$output"
}
# Too many directories to remember, and an index that is too large to copy.
enlarge() {
    mkdir wide{1..100}
    empty=$(git hash-object -w --stdin </dev/null)
    seq -f "100644 $empty"$'\tabsent/%g' 5000 | git update-index --index-info
    sleep 0.05
}
