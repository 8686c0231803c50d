//! The sockets and pid files of servers that run outside the sandbox.

use super::as_user;
use crate::support::{cannot_run, in_every_mode};

#[test]
fn a_socket_stays_while_the_host_listens_on_it() {
    in_every_mode(|scratch| {
        let mount = scratch.mount("");
        mount.py(include_str!("servers/a_socket_stays_while_the_host_listens_on_it.py"));
        mount.sh("logged 'a process on the host listens'; logged --socket");
    });
}

#[test]
fn a_pid_file_stays_while_its_server_works_in_the_root() {
    as_user(
        |_| {},
        include_str!("servers/a_pid_file_stays_while_its_server_works_in_the_root.sh"),
    );
}

const POSTGRES: &str = include_str!("servers/helpers.sh");

fn with_postgres(script: &str) {
    if !std::path::Path::new("/usr/lib/postgresql").exists() {
        return cannot_run("postgresql is missing; run scripts/setup test");
    }
    as_user(|_| {}, &format!("{POSTGRES}{script}"));
}

#[test]
fn postgres_does_not_start_on_the_data_of_the_hosts() {
    with_postgres(include_str!(
        "servers/postgres_does_not_start_on_the_data_of_the_hosts.sh"
    ));
}

#[test]
fn postgres_does_not_start_on_the_data_of_another_sandboxs() {
    with_postgres(
        r#"
        trap 'touch done' EXIT
        agent "for it in {1..20}; do /bin/true; done; $start; touch ready; until test -e done; do sleep 0.05; done" &
        eventually test -e ready
        fails agent "$start"
        contains "$output" 'a server that still runs outside'
        touch done; wait $!
        "#,
    );
}
