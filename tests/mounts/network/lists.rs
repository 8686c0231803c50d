//! What each mode lets through, and what is said of the rest.

use super::{check, in_world, run};
use crate::support::Mode;

#[test]
fn nothing_leaves_for_a_host_that_is_not_listed() {
    for mode in [Mode::USER, Mode::ROOT] {
        in_world(mode, &[], |scratch| {
            run(
                scratch,
                r#"
                net --allow-host good.test --allow-host '*.good.test' --allow-host pinned.test --allow-host gone.test '
                    for host in good.test a.good.test GOOD.test. pinned.test; do gets 203.0.113.10 http://$host; done
                    gets 203.0.113.10 https://good.test
                    for host in evil.test evil.test:8080 good.test:8080 xgood.test 203.0.113.66 203.0.113.10 3405803842 \
                        "[2001:db8:9::10]" six.test good.test@evil.test gone.test; do blocked "http://$host"; done
                    blocked https://evil.test
                    fails getent hosts gone.test
                    py "
                        for family, host in (socket.AF_INET, \"203.0.113.66\"), (socket.AF_INET6, \"2001:db8:9::10\"):
                            socket.socket(family, socket.SOCK_DGRAM).sendto(b\"secret\", (host, 443))
                        # The real name server is asked for secret.evil.test, and for text of the allowed name.
                        for question in b\"\6secret\4evil\4test\0\0\1\", b\"\4good\4test\0\0\x10\":
                            asker = socket.socket(type=socket.SOCK_DGRAM)
                            asker.sendto(b\"id\1\0\0\1\0\0\0\0\0\0\" + question + b\"\0\1\", (\"10.7.0.2\", 53))
                            asker.recv(512)"
                    fails ip route add 203.0.113.66 dev lo
                    fails unshare -r ip link set lo down'
                same "$(grep -v ^other "$OUT/seen" | sort -u | paste -sd,)" \
                    'lookup a.good.test,lookup gone.test,lookup good.test,tcp 203.0.113.10,udp 10.7.0.2'
                nothing_left

                # The same record shows a connection that does leave.
                net 'gets 203.0.113.66 http://evil.test'
                eventually grep -q 'tcp 203.0.113.66' "$OUT/seen"
                "#,
            );
        });
    }
}

#[test]
fn no_name_leads_into_the_hosts_own_network_unless_that_address_is_listed() {
    check(
        &["socat"],
        r#"
        serve_on_host :: 8080
        names='lan.test neighbour.test neighbour6.test own.test loop.test mapped.test mixed.test'
        literals='10.7.0.2 198.51.100.2 [2001:db8:1::2] 10.7.0.1 198.51.100.1 [2001:db8:1::1] [::ffff:10.7.0.2] localhost 0.0.0.0'
        net --allow-host '*.test:8080' "set -f; for host in $names; do blocked http://\$host:8080; done"
        net --network public --allow-host other.test:8080 "
            set -f; for host in $names $literals; do blocked http://\$host:8080; done
            fails curl -fsS --noproxy '' http://localhost:8080
            gets 203.0.113.66 http://evil.test:8080; gets 203.0.113.66 http://203.0.113.66"
        unseen 'tcp (10\.7|198\.51|2001:db8:1:|203.0.113.10)'

        net --network public --allow-host 10.7.0.2:8080 '
            gets 10.7.0.2 http://lan.test:8080; gets 10.7.0.2 http://10.7.0.2:8080; blocked http://lan.test
            gets 203.0.113.66 http://evil.test'
        net --allow-host lan.test --allow-host 10.0.0.0/8 'gets 10.7.0.2 http://lan.test; blocked http://mapped.test'
        "#,
    );
}

#[test]
fn a_name_whose_answer_changes_never_reaches_the_private_address() {
    check(
        &[],
        r#"
        exits 0 net --allow-host '*.test' '
            ask() { curl -fs "${@:2}" http://rebind-$1.test || true; echo; }
            for round in 1 2 3; do ask 1; ask 2 --noproxy "*"; sleep 1.1; done | sort -u | xargs'
        same "${output%%$'\n'*}" 203.0.113.10
        contains "$output" 'connect rebind-2.test:80'
        contains "$output" 'the name resolves to 10.7.0.2, which is private'
        unseen 'tcp 10\.7'
        "#,
    );
}

#[test]
fn a_refusal_names_the_host_the_port_and_the_flag_beside_those_of_files() {
    check(
        &["socat"],
        r#"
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
            fails grep 5433 "$OUT/$file" -w
        done

        # The very last thing that a command does is in the summary too.
        exits 1 net --network public 'echo >/dev/tcp/evil.test/7000'
        contains "$output" '--network public --allow-host evil.test:7000'
        net --network public 'py "digests(tunnel(\"evil.test\", 7000))"'
        "#,
    );
}

#[test]
fn reload_changes_the_list_and_cuts_what_is_no_longer_allowed() {
    check(
        &["socat"],
        r#"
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
        "#,
    );
}

#[test]
fn the_hosts_that_a_run_reached_make_a_policy_for_the_same_work() {
    check(
        &["socat"],
        r#"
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
        "#,
    );
}

#[test]
fn run_has_the_hosts_network_and_an_agent_the_public_one_with_its_model() {
    check(
        &["socat"],
        r#"
        serve_on_host 127.0.0.1 5432
        put "$SCRATCH/bin/claude" $'#!/bin/sh\nfor url; do curl -fs $url || printf no; echo; done | xargs'
        chmod +x "$SCRATCH/bin/claude"
        urls=(http://good.test http://evil.test http://lan.test:8080 http://localhost:5432)
        reaches() { prints "$1" rootbound "${@:2}" "${urls[@]}"; }
        reaches '203.0.113.10 203.0.113.66 10.7.0.2 host' run -- claude
        reaches '203.0.113.10 203.0.113.66 10.7.0.2 host' agent claude --network host --
        reaches 'no no no host' run --host-port 5432 -- claude
        printf 'version = 1\nallow-host = []\n' >"$OUT/empty"
        reaches 'no no no no' run --policy "$OUT/empty" -- claude
        reaches 'no no no no' agent claude --policy "$OUT/empty" --
        reaches 'no no no no' run --publish 3000 -- claude
        reaches 'no no no no' run --network none --allow-host good.test -- claude
        reaches 'no no no no' agent claude --no-network --network public --
        reaches '203.0.113.10 203.0.113.66 no no' agent claude --
        reaches '203.0.113.10 203.0.113.66 no host' agent claude --host-port 5432 --
        ANTHROPIC_BASE_URL=http://127.0.0.1:5432/v1 reaches '203.0.113.10 203.0.113.66 no host' agent claude --
        reaches '203.0.113.10 no 10.7.0.2 no' agent claude --allow-host good.test --env ANTHROPIC_BASE_URL=http://lan.test:8080 --
        rootbound agent claude --show >"$OUT/policy"
        reaches '203.0.113.10 no no no' run --policy "$OUT/policy" --allow-host good.test -- claude

        # Only this network's own name server is asked for the model's host, and knows none.
        unseen anthropic
        rootbound agent claude --allow-host good.test -- https://api.anthropic.com
        grep -q 'lookup api.anthropic.com' "$OUT/seen"
        ANTHROPIC_BASE_URL='hunter2 x' exits 2 rootbound agent claude
        contains "$output" ANTHROPIC_BASE_URL; [[ $output != *hunter2* ]]
        "#,
    );
}

#[test]
fn a_bad_option_is_explained_and_nothing_runs() {
    check(
        &[],
        r#"
        says() { exits 2 rootbound run "${@:2}" -- touch ran; contains "$output" "$1"; }
        says 'write the host alone' --allow-host https://good.test/
        says 'one host' --allow-host good.test,six.test
        says '--network public' --allow-host '*'
        says xn-- --allow-host bücher.test
        for entry in '' .good.test 'go*.test' good.test:0 good.test:65536 good.test:https 10.1 10.0.0.0/33; do
            says 'expected HOST[:PORT]' --allow-host "$entry"
        done
        says 1024 --publish 8080:80
        says 'both --host-port and --publish' --publish 3000 --host-port 3000
        says 'not a socket' --socket "$OUT/canary"
        says 'SSH_AUTH_SOCK: that is not set' --socket '$SSH_AUTH_SOCK'
        https_proxy=https://me:hunter2@lan.test says 'https_proxy names no proxy' --network public
        [[ $output != *hunter2* ]]
        absent ran
        exits 0 rootbound run --network host --allow-host good.test -- true; contains "$output" 'limits nothing'
        eventually nothing_left
        "#,
    );
}

#[test]
fn the_list_holds_beside_an_overlay_holding_and_every_cache_mode() {
    check(
        &[],
        r#"
        for flags in "--overlay $OUT/overlay" '--hold --home h' --read-only '--cache none' '--cache exclusive'; do
            exits 0 net $flags --allow-host good.test 'gets 203.0.113.10 http://good.test; blocked http://evil.test'
            contains "$output" 'connect evil.test:80'
        done
        unseen 'evil|\.66'
        "#,
    );
}
