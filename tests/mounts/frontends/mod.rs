//! The other ways in: Docker, fstab, systemd, a device that is mounted already, the small commands, and the examples.

mod commands;
mod docker_bind;
mod docker_plugin;
mod doctor;
mod examples;
mod fstab;
mod guide;
mod plugin_protocol;
mod podman;
mod premounted_device;
mod root_kind;
mod systemd;

use std::path::Path;
use std::process::Command;

use crate::support::{Mode, Scratch, have};

/// Gives the test thread an empty `/srv` and `/mnt`, and `rootbound` where `mount` and systemd look for it.
const AS_INSTALLED: &str = r#"
    for dir in /srv /mnt /usr/local/sbin; do mount -t tmpfs -o mode=755 tmpfs $dir; done
    ln -s "$ROOTBOUND" /usr/local/sbin/
    mkdir /srv/project
    chown 1234:1234 /srv/project
"#;

/// A scratch directory with a copy of the repository's directory `dir`, as `$SCRATCH/example`.
fn with_copy_of(dir: &str, mode: Mode) -> Scratch {
    let scratch = Scratch::new(mode);
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join(dir);
    assert!(
        Command::new("cp")
            .arg("-r")
            .arg(source)
            .arg(scratch.dir.join("example"))
            .status()
            .unwrap()
            .success()
    );
    scratch
}

/// Runs `script` as root and as the first process of its own mount, network and pid namespaces, so that whatever it
/// starts or mounts ends with it. The script can use the helpers of `prelude.sh` and `machine.sh`.
#[track_caller]
fn on_own_machine(scratch: &Scratch, script: &str) {
    let text = [
        include_str!("../support/prelude.sh"),
        include_str!("machine.sh"),
        script,
    ]
    .concat();
    std::fs::write(scratch.dir.join("scripts/machine"), text).unwrap();
    scratch
        .admin(r#"exec unshare --mount --net --pid --fork --mount-proc --kill-child bash "$SCRATCH/scripts/machine""#);
}

/// Like [`on_own_machine`], beside a Docker engine of its own that has the image `busybox`. The root belongs to
/// user 1234.
#[track_caller]
fn with_engine(scratch: &Scratch, script: &str) {
    if have("dockerd") && have("busybox") {
        on_own_machine(
            scratch,
            &format!("chown 1234:1234 .; start_engine; import_image\n{script}"),
        );
    }
}
