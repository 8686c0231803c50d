//! Connections of every shape, directly and through the user's own proxy.

use super::{check, in_world, run};
use crate::support::Mode;

/// Python that works wherever `good.test` and `six.test` are allowed, on ports 80 and 7000.
const SHAPES: &str = r#"
    shapes='
        for connect in direct, tunnel:
            for host in "good.test", "six.test":
                assert connect(host, 7000).recv(6) == b"ready\n"
        for stream, target in (direct("good.test", 80), b"/ws"), (direct(*PROXY), b"http://good.test/ws"):
            stream.sendall(b"GET %s HTTP/1.1\r\nHost: good.test\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n" % target
                + b"Sec-WebSocket-Key: a2V5\r\n\r\n")
            assert read_head(stream).startswith(b"HTTP/1.1 101")
            assert stream.recv(7, socket.MSG_WAITALL) == b"\x81\x05hello"
            stream.sendall(b"\x81\x84\0\0\0\0echo")
            assert read_all(stream) == b"\x81\x04echo"
    '
    export shapes
    list=(--env shapes --allow-host={good,six}.test{,:7000})
"#;

#[test]
fn long_idle_half_closed_and_upgraded_streams_work() {
    check(
        &[],
        &format!(
            r#"{SHAPES}
            net "${{list[@]}}" --allow-host good.test:7001 --allow-host '[2001:db8:9::10]:7000' --allow-host half-broken.test '
                for url in http://good.test/slow https://good.test/slow; do curl -fsS $url >>slow & done
                py "$shapes"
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
                wait
                same "$(fold -w1 slow | sort | xargs)" "$(fold -w1 <<<firstlastfirstlast | sort | xargs)"'
            "#
        ),
    );
}

#[test]
fn a_thousand_connections_are_open_at_once() {
    check(
        &[],
        r#"
        ulimit -Sn 1024
        net --allow-host good.test:7000 'py "
            streams = [connect(\"good.test\", 7000) for connect in [direct, tunnel] * 500]
            for stream in streams: stream.recv(1, socket.MSG_PEEK)
            for stream in streams: digests(stream)"'
        "#,
    );
}

#[test]
fn the_users_proxy_carries_what_is_allowed_and_keeps_its_login() {
    in_world(Mode::USER, &["tinyproxy", "microsocks", "socat"], |scratch| {
        let start = |server| {
            scratch.spawn_admin(&format!(
                r#"exec nsenter --net="$OUT/far" {server} >"$OUT/proxy.log" 2>&1"#
            ))
        };
        scratch
            .host(r#"printf '%s\n' 'Port 3128' 'BasicAuth me hunter2' 'ConnectPort '{80,443,7000} >"$OUT/proxy.conf""#);
        let _servers = [r#"tinyproxy -d -c "$OUT/proxy.conf""#, "microsocks -u me -P hunter2"].map(start);
        // The host has no route to the internet, and reaches it only through these.
        scratch.admin("ip route del default; ip -6 route del default");
        run(
            scratch,
            &format!(
                r#"{SHAPES}
                for port in 3128 1080; do eventually socat -u /dev/null TCP:10.7.0.2:$port; done
                git config --global http.proxy http://10.7.0.2:3128
                put ~/.npmrc https-proxy=http://10.7.0.2:3128
                work='py "$shapes"
                    gets 203.0.113.10 http://good.test; gets 203.0.113.10 https://good.test; blocked https://evil.test
                    prints 203.0.113.10 curl -fsS --noproxy "*" -H "Host: evil.test" http://good.test
                    prints 203.0.113.10 curl -fsS --noproxy "*" --request-target http://evil.test/ http://good.test
                    fails grep -r "hunte[r]2\|10\.7\.0\.[2]:" ~ <(env) <(curl -sS http://good.test/headers)'
                http_proxy=http://me:hunter2@10.7.0.2:3128 HTTPS_PROXY=me:hunter2@lan.test:3128 exits 0 net "${{list[@]}}" "$work"
                contains "$output" 'here: git http.proxy, npm https-proxy'
                ALL_PROXY=socks5h://me:hunter2@10.7.0.2 net "${{list[@]}}" "${{work/--request-target/-e}}"
                unseen evil

                export http_proxy=http://me:wrong@10.7.0.2:3128 https_proxy=http://me:wrong@10.7.0.2:3128
                no_proxy=lan.test net --network public --allow-host 10.7.0.2:80 '
                    gets 10.7.0.2 http://lan.test
                    fails py "tunnel(\"good.test\", 443)"; contains "$output" "your proxy answers 40"
                    fails py "tunnel(\"198.51.100.2\", 443)"; contains "$output" "local network"
                    fails py "tunnel(\"0xa070002\", 443)"; contains "$output" "400 this is"'
                "#
            ),
        );
    });
}
