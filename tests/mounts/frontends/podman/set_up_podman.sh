. "$SCRIPTS/prelude.sh"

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
PATH=$SCRATCH/engine:$PATH
# shellcheck disable=SC2034 # `finish` in machine.sh reads it.
engine=podman
import_image
