. "$SCRIPTS/prelude.sh"

in_sandbox() {
    for host in good.test a.good.test GOOD.test. pinned.test; do gets 203.0.113.10 http://$host; done
    gets 203.0.113.10 https://good.test
    for host in evil.test evil.test:8080 good.test:8080 xgood.test 203.0.113.66 203.0.113.10 3405803842 \
        "[2001:db8:9::10]" six.test good.test@evil.test gone.test; do blocked "http://$host"; done
    blocked https://evil.test
    fails getent hosts gone.test
    python3 send_datagrams.py
    fails ip route add 203.0.113.66 dev lo
    fails unshare -r ip link set lo down
}

net --allow-host good.test --allow-host '*.good.test' --allow-host pinned.test --allow-host gone.test \
    "$(declare -f in_sandbox); in_sandbox"
same "$(grep -v ^other "$OUT/seen" | sort -u | paste -sd,)" \
    'lookup a.good.test,lookup gone.test,lookup good.test,tcp 203.0.113.10,udp 10.7.0.2'
nothing_left

# The same record shows a connection that does leave.
net 'gets 203.0.113.66 http://evil.test'
eventually grep -q 'tcp 203.0.113.66' "$OUT/seen"
