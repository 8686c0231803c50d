. "$SCRIPTS/prelude.sh"

serve_on_host 127.0.0.1 5432
mkdir ../more
policy() { printf '%s\n' 'version = 1' "$@" >"$OUT/policy"; }
policy 'allow-host = ["good.test:7000"]' 'model-host = "198.51.100.2:7000"'
live --policy "$OUT/policy" --allow-host six.test --allow-host neighbour.test:7000 --add ../more
there 'py "
    streams = [direct(\"good.test\", 7000), tunnel(\"good.test\", 7000), direct(\"neighbour.test\", 7000)]
    kept = direct(\"six.test\", 80)
    assert [stream.recv(6) for stream in streams] == [b\"ready\n\"] * 3
    open(\"open\", \"w\")
    for stream in streams:
        try: print(stream.recv(1))
        except ConnectionResetError: print(\"cut\")
    kept.sendall(b\"GET / HTTP/1.0\r\n\r\n\")
    print(read_all(kept).split()[-1].decode())"' >"$OUT/streams" &
eventually test -e open
policy 'allow-host = "evil.test:8080"' 'host-port = 5432'
rootbound reload ../more
wait $!
holds "$OUT/streams" $'cut\ncut\ncut\n2001:db8:9::10'
there 'gets 203.0.113.66 http://evil.test:8080; gets host http://localhost:5432; fails py "tunnel(\"good.test\", 7000)"'

policy 'allow-host = ["https://good.test"]'
exits 2 rootbound reload .
there 'gets host http://localhost:5432'
# An empty list allows nothing, and the mode stays.
policy
rootbound reload .
policy 'network = "host"'
exits 1 rootbound reload .; contains "$output" 'not in force: network'
there 'blocked http://evil.test:8080; blocked http://localhost:5432; gets 2001:db8:9::10 http://six.test'
rootbound stop live

for start in '' 'default-network = "public"'; do
    policy "$start"; live --policy "$OUT/policy"
    policy "$start" 'allow-host = "good.test"'
    exits 1 rootbound reload .; contains "$output" 'not in force'
    rootbound stop live
done
