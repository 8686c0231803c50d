//! The unit files. No systemd runs here: they are verified, and their command lines get a notification socket.

use super::{AS_INSTALLED, on_own_machine, with_copy_of};
use crate::support::{Mode, Scratch, have};

/// Runs `script` on a machine where rootbound is installed. There, `supervise` runs `supervise.py`.
#[track_caller]
fn with_supervisor(scratch: &Scratch, script: &str) {
    scratch.add_script("supervise.py", include_str!("systemd/supervise.py"));
    let supervise = r#"supervise() { python3 "$SCRIPTS/supervise.py" "$@"; }"#;
    on_own_machine(scratch, &[AS_INSTALLED, supervise, script].join("\n"));
}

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
        with_supervisor(&scratch, script);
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
        with_supervisor(&scratch, script);
    }
}

#[test]
fn a_stale_notification_socket_does_not_stop_a_mount() {
    let scratch = Scratch::new(Mode::ROOT);
    let mount = scratch.mount_after("export NOTIFY_SOCKET=$SCRATCH/gone", "");
    mount.sh("touch f; logged 'cannot reach the service manager'");
}
