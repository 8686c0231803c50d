. "$SCRIPTS/prelude.sh"

point=$SCRATCH/point
bind=--mount=type=bind,source=$point,target=/workspace
put f hello

# A crash leaves a dead mount, not a bare directory. A container keeps it until it restarts.
rootbound mount --allow-other "$SRC" "$point"
keep_running worker "$bind" --workdir /
kill -KILL "$(daemon_of "$point")"
eventually refused ENOTCONN ls "$point"
fails contained "$bind" 'touch unguarded'
rootbound mount --allow-other "$SRC" "$point"
refused ENOTCONN docker exec worker cat /workspace/f
docker restart worker
prints hello docker exec worker cat /workspace/f

# An unmount on the host does not reach the container, and says so.
daemon=$(daemon_of "$point")
exits 0 rootbound unmount "$point"
contains "$output" "kill $daemon"
contains "$(rootbound status)" detached
prints hello docker exec worker cat /workspace/f
kill "$daemon"
eventually refused ENOTCONN docker exec worker cat /workspace/f

# The mount point went with the mount, so there is nothing to bind.
fails contained "$bind" 'touch unguarded'
contains "$output" 'does not exist'
absent "$point" unguarded

# A user's private mount keeps the engine out.
mkdir "$SCRATCH/user"
chown 65534 "$SCRATCH/user"
as_user() { ROOTBOUND_RUNTIME_DIR=$SCRATCH/user/run TMPDIR=$SCRATCH/user as_uid 65534 "$@"; }
as_user rootbound mount "$SRC" "$SCRATCH/user/point"
fails contained --volume "$SCRATCH/user/point:/workspace" true
contains "$output" 'file exists'
fails contained --mount "type=bind,source=$SCRATCH/user/point,target=/workspace" true
contains "$output" 'permission denied'
exits 0 as_user rootbound doctor
contains "$(grep -A 1 docker-access <<<"$output")" "$SCRATCH/user/point; Docker says \"file exists\""
contains "$(grep -A 1 docker-access <<<"$output")" --allow-other
