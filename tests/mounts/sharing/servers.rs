//! The sockets and pid files of servers that run outside the sandbox.

use super::as_user;
use crate::support::{cannot_run, in_every_mode};

#[test]
fn a_socket_stays_while_the_host_listens_on_it() {
    in_every_mode(|scratch| {
        let mount = scratch.mount("");
        mount.py(r#"
            import socket

            def bound(path, kind):
                server = socket.socket(socket.AF_UNIX, kind)
                server.bind(path)
                if kind == socket.SOCK_STREAM:
                    server.listen()
                server.setblocking(False)
                return server

            write("other")
            for kind in socket.SOCK_STREAM, socket.SOCK_DGRAM:
                server = bound(SRC + "/host", kind)
                eventually(lambda: os.path.exists("host"))
                for take in os.unlink, lambda it: os.rename(it, "aside"), lambda it: os.rename("other", it):
                    with refused(EBUSY):
                        take("host")
                # Nothing has connected to find that out.
                with refused(EAGAIN):
                    server.accept() if kind == socket.SOCK_STREAM else server.recv(1)
                server.close()
                os.unlink("host")

                with bound("own", kind):
                    os.unlink("own")
        "#);
        mount.sh("logged 'a process on the host listens'; logged --socket");
    });
}

#[test]
fn a_pid_file_stays_while_its_server_works_in_the_root() {
    as_user(
        |_| {},
        r#"
        trap 'kill $(jobs -p)' EXIT
        sleep 100 & put here.pid $!
        (cd /; exec sleep 100 >"$SRC/log") & put logging.pid $!
        (cd /; exec sleep 100) & put elsewhere.pid $!
        sleep 100 & put older.pid $!; touch -d '1 minute ago' older.pid
        put roots.pid 1; put text.pid none; put gone.pid "$(sh -c 'echo $$')"; cp here.pid here.txt
        eventually prints / readlink "/proc/$(<elsewhere.pid)/cwd"
        inside '
            for file in here.pid logging.pid; do
                fails rm $file; fails ln $file second; fails put $file 2; fails mv $file aside; put new 2; fails mv new $file
                contains "$output" busy
            done
            rm elsewhere.pid older.pid roots.pid text.pid gone.pid here.txt
            sleep 100 & put own.pid $!; put own.pid $!; rm own.pid
        ' 2>../said
        contains "$(<../said)" "the host's process $(<here.pid)"
        kill "$(<here.pid)"; wait "$(<here.pid)" || true
        inside 'rm here.pid'
        "#,
    );
}

const POSTGRES: &str = r#"
    PATH=$(printf '%s:' /usr/lib/postgresql/*/bin)$PATH
    initdb -D db --no-sync --auth trust >/dev/null
    start="pg_ctl -D db -l log -w -o \"-c listen_addresses= -c fsync=off -k $SRC/db\" start"
    sql="psql -h $SRC/db -d postgres -Atqc"
"#;

fn with_postgres(script: &str) {
    if !std::path::Path::new("/usr/lib/postgresql").exists() {
        return cannot_run("postgresql is missing; run scripts/setup test");
    }
    as_user(|_| {}, &format!("{POSTGRES}{script}"));
}

#[test]
fn postgres_does_not_start_on_the_data_of_the_hosts() {
    with_postgres(
        r#"
        trap 'pg_ctl -D db -m immediate stop' EXIT
        eval "$start"
        $sql 'create table t as select 1'
        fails agent "$start"
        contains "$output" 'postmaster.pid'
        prints 1 $sql 'select * from t'
        pg_ctl -D db stop
        # Its own leftovers do not keep it from starting.
        agent "$start; $sql 'insert into t values (2)'"
        # It would take the old pid file for the new server's, if that were less than two seconds old.
        sleep 3
        agent "$start; $sql 'insert into t values (3)'; pg_ctl -D db stop"
        eval "$start"
        prints 3 $sql 'select count(*) from t'
        "#,
    );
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
