. "$SCRIPTS/prelude.sh"

serve_on_host 127.0.0.1 5432
exits 2 rootbound hosts
work='gets 203.0.113.10 https://good.test; gets 10.7.0.2 http://lan.test; gets host http://localhost:5432
    gets 2001:db8:9::10 "http://[2001:db8:9::10]"; blocked http://own.test'
live --network public --allow-host 10.7.0.0/24 --host-port 5432 --report "$OUT/report"
there "$work"
while_live=$(rootbound hosts)
rootbound stop live
rootbound run --network public -- true
mkdir sub; (cd sub; rootbound hosts >"$OUT/policy")
holds "$OUT/policy" "$while_live"
entries='"10.7.0.2:80","[2001:db8:9::10]:80","good.test:443","lan.test:80","localhost:5432"'
contains "$(tr -d ' \n' <"$OUT/policy")" "allow-host=[$entries,]"
contains "$(<"$OUT/report")" "\"hosts\":[$entries]"
net --policy "$OUT/policy" "$work; blocked http://evil.test; blocked http://good.test"
