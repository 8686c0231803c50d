. "$SCRIPTS/prelude.sh"

says() {
    exits 0 rootbound explain "$MNT" "$1"
    contains "$output" ": $2"$'\n'
    contains "$output" "$3"
    contains "$(rootbound explain --json "$MNT" "$1")" "\"access\": \"$2\""
}
says .env hidden "--hide '!/.env'"
says "$SRC/.env" hidden "environment file"
says "$MNT/alias" hidden "alias is a link to .env"
says .env.test writable "a negated pattern exempts it"
says docs/ protected "--protect docs/"
says docs/not/yet protected "--protect docs/"
says docs writable "no rule applies"
says "$MNT" writable "no rule applies"
says .git/config git-config "harmless"
says .git/hooks/pre-commit protected "git hook"
says leak refused "outside the root"
says loop refused "loop"
says ../out outside "leaves the mount"
says $'\e[2J' writable '\u{1b}[2J'
exits 2 rootbound explain "$MNT" "$OUT/canary"
contains "$output" "neither under the root"
