//! `rootbound status` and the control socket behind it.

use std::io::Read;
use std::os::unix::net::UnixStream;

use crate::support::{Mode, Mount, Scratch, eventually};

#[test]
fn status_describes_each_mount() {
    for mode in [Mode::ROOT, Mode::USER] {
        let scratch = Scratch::new(mode);
        assert!(scratch.status().is_empty());
        let first = scratch.mount("");
        let second = scratch.mount_at(&scratch.out, &scratch.dir.join("a second"), "--read-only");
        assert_eq!(scratch.status().len(), 2);
        for (mount, root) in [(&first, &scratch.src), (&second, &scratch.out)] {
            let status = mount.status();
            assert_eq!(status["mountpoint"], mount.point.to_str().unwrap());
            assert_eq!(status["root"], root.to_str().unwrap());
            assert_eq!(status["state"], "serving");
        }
        assert_ne!(first.status()["id"], second.status()["id"]);
        scratch.host(
            r#"exits 0 rootbound status; for part in "$MNT" "$SRC" serving; do contains "$output" "$part"; done"#,
        );
    }
}

#[test]
fn counters_follow_the_work() {
    let scratch = Scratch::new(Mode::ROOT);
    let mount = scratch.mount("");
    let holder = mount.spawn("mkdir {1..20}; exec 3>a 4>b; fails ln -s .. up; echo ready; exec sleep 600");
    assert!(eventually(|| holder.stdout() == "ready\n"));
    assert_eq!(mount.counter("open_files"), 2);
    assert_eq!(mount.counter("refusals"), 1);
    assert!(mount.counter("nodes") >= 22);
    assert_eq!(mount.status()["counters"]["requests"]["mkdir"], 20);
    drop(holder);
    assert!(eventually(|| mount.counter("open_files") == 0));
}

#[test]
fn status_answers_while_a_daemon_is_stopped() {
    Scratch::new(Mode::ROOT).mount("").sh(r#"
        cd /
        kill -STOP $DAEMON
        exits 0 timeout 20 rootbound status
        kill -CONT $DAEMON
        contains "$output" "$MNT"
    "#);
}

#[test]
fn status_answers_when_a_stopped_daemons_socket_takes_no_more_clients() {
    Scratch::new(Mode::ROOT).mount("").sh(r#"
        cd /
        kill -STOP $DAEMON
        trap 'kill -CONT $DAEMON' EXIT
        fails python3 -c 'import socket, sys
while True:
    with socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK) as client:
        client.connect(sys.argv[1])' "$ROOTBOUND_RUNTIME_DIR"/*.sock
        contains "$output" BlockingIOError
        exits 0 timeout 20 rootbound status
        contains "$output" unresponsive
    "#);
}

#[test]
fn idle_clients_of_the_control_socket_delay_no_other() {
    for mode in [Mode::ROOT, Mode::USER] {
        let scratch = Scratch::new(mode);
        let mount = scratch.mount("");
        let idle = connect(&mount, 8);
        assert_eq!(mount.status()["state"], "serving");
        drop(idle);
    }
}

#[test]
fn the_control_socket_hangs_up_on_one_client_too_many_and_recovers() {
    let scratch = Scratch::new(Mode::ROOT);
    let mount = scratch.mount("");
    let idle = connect(&mount, 40);
    let has_hung_up = |mut client: &UnixStream| {
        client.set_nonblocking(true).unwrap();
        matches!(client.read(&mut [0]), Ok(0))
    };
    // The daemon also hangs up on a client that stays silent, so the first ones must still be there.
    assert!(eventually(
        || idle.iter().filter(|client| has_hung_up(client)).count() >= 40 - 16
    ));
    assert!(!idle[..8].iter().any(has_hung_up));
    drop(idle);
    assert!(eventually(|| mount.status()["state"] == "serving"));
}

/// Connects `count` clients to the mount's control socket.
fn connect(mount: &Mount, count: usize) -> Vec<UnixStream> {
    let socket = mount.sh(r#"find "$ROOTBOUND_RUNTIME_DIR" -type s"#);
    (0..count)
        .map(|_| UnixStream::connect(socket.trim()).unwrap())
        .collect()
}

#[test]
fn a_users_state_lives_in_the_xdg_runtime_directory() {
    Scratch::new(Mode::USER).host(
        r#"
        unset ROOTBOUND_RUNTIME_DIR
        export XDG_RUNTIME_DIR=$SCRATCH/run
        rootbound mount "$SRC" "$MNT"
        prints 700 stat -c %a "$XDG_RUNTIME_DIR/rootbound"
        contains "$(rootbound status --json)" '"serving"'
        rootbound unmount "$MNT"
        "#,
    );
}

#[test]
fn the_control_socket_is_private_to_its_owner() {
    Scratch::new(Mode::ROOT).host(
        r#"
        umask 0
        export ROOTBOUND_RUNTIME_DIR=$SCRATCH/fresh
        rootbound mount "$SRC" "$MNT" --allow-other
        socket=$(find "$ROOTBOUND_RUNTIME_DIR" -type s)
        test -S "$socket"
        refused EACCES as_uid 1001 python3 -c "import socket; socket.socket(socket.AF_UNIX).connect('$socket')"
        rootbound unmount "$MNT"
        "#,
    );
}

#[test]
fn the_runtime_directory_is_never_served() {
    Scratch::new(Mode::ROOT).host(
        r#"
        export ROOTBOUND_RUNTIME_DIR=$SRC/run
        if output=$(rootbound mount "$SRC" "$MNT" 2>&1); then
            fails ls "$MNT/run/"
            rootbound unmount "$MNT"
        else
            contains "$output" "$SRC/run"
        fi
        "#,
    );
}
