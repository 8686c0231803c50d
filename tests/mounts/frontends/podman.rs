//! The volume plugin, with a real Podman.

use super::on_own_machine;
use crate::support::{Mode, Scratch, have};

/// Podman with settings, storage and locks of the test's own, and the image `busybox`.
const PODMAN: &str = r#"
    for dir in /dev/shm /var/lib; do mount -t tmpfs tmpfs $dir; done
    export CONTAINERS_CONF=/run/containers.conf CONTAINERS_STORAGE_CONF=/run/storage.conf TMPDIR=/run
    printf '%s\n' >$CONTAINERS_STORAGE_CONF \
        '[storage]' 'driver = "vfs"' 'graphroot = "/run/storage"' 'runroot = "/run/containers/storage"'
    printf '%s\n' >$CONTAINERS_CONF \
        '[containers]' 'netns = "none"' 'default_ulimits = []' 'apparmor_profile = "unconfined"' \
        '[network]' 'network_config_dir = "/run/networks"' \
        '[engine]' 'runtime = "runc"' 'cgroup_manager = "cgroupfs"' 'events_logger = "none"' \
        'volume_plugin_timeout = 60' \
        '[engine.volume_plugins]' "rootbound = \"$SOCKET\""
    # The other helpers then work with Podman too.
    mkdir "$SCRATCH/engine"
    ln -s "$(command -v podman)" "$SCRATCH/engine/docker"
    PATH=$SCRATCH/engine:$PATH engine=podman
    import_image
"#;

#[test]
fn podman_works_in_a_volume_and_shows_the_plugins_errors() {
    let script = r#"
        chown 1234:1234 .
        put .env secret
        start_plugin
        fails podman volume create --driver rootbound -o root="$SRC" -o colour=red ws
        contains "$output" 'not a volume option'
        fails podman volume create --driver rootbound -o root="$OUT" ws
        contains "$output" 'not at or beneath an --allow-root'
        prints '' podman volume ls --quiet

        podman volume create --driver rootbound -o root="$SRC" -o alias=/workspace -o preset=agent ws
        keep_running worker --pull never -v ws:/workspace
        prints hello contained --pull never -v ws:/workspace --user 4321 'echo hello >f; ln -s /workspace/f l; cat l'
        holds l hello
        prints $'1234\n1234' stat -c %u . f
        refused ENOENT podman exec worker cat .env
        refused EPERM podman exec worker ln -s "$OUT/canary" out
        stop_plugin KILL
        start_plugin
        prints hello podman exec worker cat f
        podman rm --force worker
        eventually absent "$STATE/mounts/ws"

        mkdir gone
        podman volume create --driver rootbound -o root="$SRC/gone" gone
        rmdir gone
        fails contained --pull never -v gone:/workspace true
        contains "$output" "$SRC/gone"

        podman volume rm ws gone
        prints '{"Err":"","Volumes":[]}' call VolumeDriver.List '{}'
        holds f hello
    "#;
    let scratch = Scratch::new(Mode::ROOT);
    if have("podman") && have("runc") && have("busybox") {
        on_own_machine(&scratch, &[PODMAN, script].concat());
    }
}
