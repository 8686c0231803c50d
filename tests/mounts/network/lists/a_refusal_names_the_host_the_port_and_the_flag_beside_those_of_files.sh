. "$SCRIPTS/prelude.sh"

serve_on_host 127.0.0.1 5432
live --allow-host good.test --protect f --audit-log "$OUT/audit" --report "$OUT/report"
there '
    fails curl -sS http://localhost:5433
    fails touch f
    fails py "tunnel(\"evil.test\", 443)"
    contains "$output" "403 rootbound refused evil.test:443: the host is not on the list; to allow it, use --allow-host"
    fails py "direct(\"good.test\", 7000)"; contains "$output" ConnectionRefused
    fails py "direct(\"2001:db8:9::10\", 7000)"
    fails curl -sS http://localhost:5432'
expected=('--allow-host evil.test:443' '--allow-host good.test:7000' "--allow-host '[2001:db8:9::10]:7000'" '--host-port 5432')
is_logged() { rootbound log . | grep -qF -- "$1"; }
for remedy in "${expected[@]}"; do eventually is_logged "$remedy"; done
contains "$(rootbound log .)" '[network] refused connect good.test:7000: the host is on the list with other ports'
rootbound stop live
for text in 'create f (touch)' 'connect evil.test:443: the host' "${expected[@]}"; do
    contains "$(<"$OUT/said")" "$text"
done
for file in audit report; do
    contains "$(<"$OUT/$file")" '"operation":"connect","path":"evil.test:443"'
    exits 1 grep 5433 "$OUT/$file" -w
done

# The very last thing that a command does is in the summary too.
exits 1 net --network public 'echo >/dev/tcp/evil.test/7000'
contains "$output" '--network public --allow-host evil.test:7000'
net --network public 'py "digests(tunnel(\"evil.test\", 7000))"'
