//! Connections of every shape, directly and through the user's own proxy.

use super::{check, in_world, run};
use crate::support::{Mode, Scratch};

/// Runs bash on the host, with `shapes.py` in the root.
#[track_caller]
fn run_with_shapes(scratch: &Scratch, script: &str) {
    std::fs::write(scratch.src.join("shapes.py"), include_str!("streams/shapes.py")).unwrap();
    run(scratch, script);
}

#[test]
fn long_idle_half_closed_and_upgraded_streams_work() {
    in_world(Mode::USER, &[], |scratch| {
        run_with_shapes(
            scratch,
            include_str!("streams/long_idle_half_closed_and_upgraded_streams_work.sh"),
        );
    });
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
        run_with_shapes(
            scratch,
            include_str!("streams/the_users_proxy_carries_what_is_allowed_and_keeps_its_login.sh"),
        );
    });
}
