. "$SCRIPTS/prelude.sh"

in_sandbox() {
    for url in http://good.test/slow https://good.test/slow; do curl -fsS $url >>slow & slow+=($!); done
    PYTHONPATH=$OUT python3 shapes.py
    py "for connect in direct, tunnel: digests(connect(\"good.test\", 7000), 30_000_000)"
    py "digests(direct(\"2001:db8:9::10\", 7000))"
    prints 2001:db8:9::10 curl -6fsS --noproxy "*" https://six.test
    gets 203.0.113.10 http://half-broken.test
    head -c 3000000 /dev/urandom >big
    curl -fsS --data-binary @big http://good.test | cmp - big
    # A connection that breaks does not look like one that has ended.
    fails py "s = direct(\"good.test\", 7001); s.send(b\"x\"); s.recv(1)"; contains "$output" ConnectionReset
    # Bytes may follow a request for a tunnel at once, and so may the end.
    py "
        s = direct(*PROXY); s.sendall(b\"CONNECT good.test:7000 HTTP/1.0\r\n\r\nearly\"); s.shutdown(socket.SHUT_WR)
        assert read_all(s).endswith(hashlib.sha256(b\"early\").hexdigest().encode())"
    for job in "${slow[@]}"; do wait "$job"; done
    same "$(fold -w1 slow | sort | xargs)" "$(fold -w1 <<<firstlastfirstlast | sort | xargs)"
}

list=(--allow-host={good,six}.test{,:7000})
net "${list[@]}" --allow-host good.test:7001 --allow-host '[2001:db8:9::10]:7000' --allow-host half-broken.test \
    "$(declare -f in_sandbox); in_sandbox"
