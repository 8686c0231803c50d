//! The unit files. No systemd runs here: they are verified, and their command lines get a notification socket.

use super::{AS_INSTALLED, on_own_machine, with_copy_of};
use crate::support::{Mode, Scratch, have};

/// `supervise SOCKET CHECK COMMAND...` does what systemd does for `Type=notify`, and runs CHECK while it is active.
const SUPERVISE: &str = r#"
supervise() {
    python3 - "$@" <<'END'
import os, socket, subprocess, sys
name, check, *command = sys.argv[1:]
listener = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
listener.bind(name.replace("@", "\0"))
listener.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
listener.settimeout(30)
service = subprocess.Popen(command, env=os.environ | {"NOTIFY_SOCKET": name})
message, [(_, _, credentials)], *_ = listener.recvmsg(100, 100)
assert message == b"READY=1"
assert int.from_bytes(credentials[:4], sys.byteorder) == service.pid, "only the main process may notify"
subprocess.run(check, shell=True, check=True)
service.terminate()
assert service.wait() == 0
END
}
"#;

#[test]
fn the_template_unit_is_valid_and_its_command_notifies() {
    let script = r#"
        cd "$SCRATCH/example"
        prints '' sh -c 'systemd-analyze verify ./rootbound@.service:rootbound@project.service 2>&1'
        grep -qx Type=notify rootbound@.service
        command=$(sed -n 's/%i/project/g; s/^ExecStart=//p' rootbound@.service)
        for socket in /run/notify @notify; do
            supervise $socket 'echo ready >>/mnt/project/f' $command
            absent /mnt/project
        done
        holds /srv/project/f $'ready\nready'
    "#;
    let scratch = with_copy_of("mount-examples/systemd", Mode::ROOT);
    if have("systemd-analyze") {
        on_own_machine(&scratch, &[AS_INSTALLED, SUPERVISE, script].concat());
    }
}

#[test]
fn the_plugins_unit_is_valid_and_its_command_notifies() {
    let script = r#"
        unit=$SCRATCH/example/rootbound-docker-plugin.service
        prints '' sh -c "systemd-analyze verify --man=no $unit 2>&1"
        OPTIONS="--allow-root /srv --state-dir $STATE"
        eval "supervise /run/notify 'test -S $SOCKET' $(sed -n 's/^ExecStart=//p' "$unit")"
    "#;
    let scratch = with_copy_of("packaging", Mode::ROOT);
    if have("systemd-analyze") {
        on_own_machine(&scratch, &[AS_INSTALLED, SUPERVISE, script].concat());
    }
}

#[test]
fn a_stale_notification_socket_does_not_stop_a_mount() {
    let scratch = Scratch::new(Mode::ROOT);
    let mount = scratch.mount_after("export NOTIFY_SOCKET=$SCRATCH/gone", "");
    mount.sh("touch f; logged 'cannot reach the service manager'");
}
