//! `--host-port`, `--publish` and `--socket`.

use super::{check, in_world, run};
use crate::support::Mode;

#[test]
fn a_host_port_is_the_only_one_of_the_hosts_and_others_are_the_sandboxes_own() {
    check(
        &["socat"],
        r#"
        serve_on_host 127.0.0.1 5432; serve_on_host ::1 5433; serve_on_host 127.0.0.1 8000
        net --host-port 5432 --host-port 5433 '
            for url in http://{localhost,127.0.0.1,[::1],app.localhost}:{5432,5433}; do gets host "$url"; done
            blocked http://localhost:8000
            put index.html inside
            python3 -m http.server 8000 &>/dev/null &
            eventually gets inside http://localhost:8000
            gets inside http://127.0.0.2:8000; gets inside "http://$HOSTNAME:8000"'
        "#,
    );
}

#[test]
fn a_published_dev_server_sends_the_hosts_edits_over_its_websocket() {
    in_world(Mode::USER, &["vite", "node", "socat"], |scratch| {
        scratch.lend_tools("", "tools");
        run(
            scratch,
            include_str!("ports/a_published_dev_server_sends_the_hosts_edits_over_its_websocket.sh"),
        );
    });
}

#[test]
fn git_signs_through_a_passed_ssh_agent() {
    check(
        &["ssh-agent"],
        include_str!("ports/git_signs_through_a_passed_ssh_agent.sh"),
    );
}

#[test]
fn no_socket_is_passed_that_a_command_could_choose_or_that_lifts_its_rules() {
    check(
        &["socat"],
        r#"
        socat UNIX-LISTEN:"$OUT/docker.sock",fork SYSTEM:'echo mock' &
        eventually test -S "$OUT/docker.sock"
        ln -s "$OUT/docker.sock" link; ln -s docker.sock "$OUT/link"
        exits 2 rootbound run --socket link -- true; contains "$output" 'lies in a directory that the command is given'
        exits 0 inside --socket ../out/link 'prints mock socat -u "UNIX:$OUT/link" -; fails chmod 777 "$OUT/link"; absent "$OUT/canary"'
        contains "$output" 'the command can run anything on the host'
        live
        exits 2 rootbound run --socket "$ROOTBOUND_RUNTIME_DIR/run-live.sock" -- true; contains "$output" "rootbound's own"
        "#,
    );
}
