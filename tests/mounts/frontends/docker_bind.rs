//! A mount handed to a real Docker engine as a bind mount.

use super::{with_copy_of, with_engine};
use crate::support::{Mode, Scratch};

#[test]
fn what_a_container_makes_is_right_on_the_host() {
    with_engine(
        &with_copy_of("mount-examples/docker-bind", Mode::ROOT),
        r#"
        rootbound mount --allow-other --as-user 1000:1000 --alias /workspace "$SRC" "$MNT"
        bind=--mount=type=bind,source=$MNT,target=/workspace
        mkdir -m 777 shared
        for user in 0 1000 4321; do
            contained $bind --user $user "cd shared; umask 0; mkdir d$user; echo $user >f$user
                ln -s /workspace/shared/f$user d$user/l; cat d$user/l; [ \$(stat -c %u f$user) = 1000 ]"
            holds shared/d$user/l $user
            prints "$SRC/shared/f$user" readlink shared/d$user/l
            prints $'1234:1234\n1234:1234\n1234:1234' stat -c %u:%g shared/{f$user,d$user,d$user/l}
        done
        ln -s "$OUT/canary" planted
        refused EPERM contained $bind "ln -s $OUT/canary l"
        refused EPERM contained $bind 'touch s; chmod 4755 s'
        refused EACCES contained $bind --volume "$OUT:$OUT:ro" 'cat planted'
        absent l
        rootbound unmount "$MNT"

        put .env secret
        "$SCRATCH/example/run.sh" "$SRC" sh -c 'echo hello >f && ln -s /workspace/f link && ! cat .env'
        holds link hello
        prints 1234 stat -c %u f
        eventually prints 'no mounts' rootbound status

        # The same as an ordinary user, who may use the engine and --allow-other.
        put /run/fuse.conf user_allow_other
        mount --bind /run/fuse.conf /etc/fuse.conf
        chown 65534 . /run/docker.sock "$HOME"
        ROOTBOUND_RUNTIME_DIR=$HOME/run as_uid 65534 "$SCRATCH/example/run.sh" "$SRC" ln -s /workspace/f second
        holds second hello
        prints 65534 stat -c %u second
        "#,
    );
}

#[test]
fn the_known_traps_are_closed_or_explained() {
    with_engine(
        &Scratch::new(Mode::ROOT),
        r#"
        point=$SCRATCH/point
        bind=--mount=type=bind,source=$point,target=/workspace
        put f hello

        # A crash leaves a dead mount, not a bare directory. A container keeps it until it restarts.
        rootbound mount --allow-other "$SRC" "$point"
        keep_running worker $bind --workdir /
        kill -KILL "$(daemon_of "$point")"
        eventually refused ENOTCONN ls "$point"
        fails contained $bind 'touch unguarded'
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
        fails contained $bind 'touch unguarded'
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
        "#,
    );
}
