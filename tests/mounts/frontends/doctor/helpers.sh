. "$SCRIPTS/prelude.sh"

export TMPDIR=$HOME
doctor() { exits "$1" as_uid 65534 "${@:2}" "$ROOTBOUND" doctor --json; report=$output; }
says() {
    python3 -c 'if True:
        import json, sys
        report, name, verdict, remedy = sys.argv[1:]
        [check] = [check for check in json.loads(report) if check["name"] == name]
        assert check["verdict"] == verdict and remedy in (check["remedy"] or ""), check
    ' "$report" "$1" "$2" "${3:-}"
}
# setting FILE CONTENT: only in this script's mount namespace.
setting() { file=$(mktemp -p "$SCRATCH"); put "$file" "$2"; chmod 644 "$file"; mount --bind "$file" "$1"; }
