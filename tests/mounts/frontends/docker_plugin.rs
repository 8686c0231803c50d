//! The volume plugin, with a real Docker engine.

use super::{with_copy_of, with_engine};
use crate::support::{Mode, Scratch, cannot_run};

#[test]
fn a_watcher_in_a_container_hears_the_hosts_edits_unless_that_is_turned_off() {
    with_engine(
        &Scratch::new(Mode::ROOT),
        r#"
        start_plugin --allow-root "$SRC"
        docker volume create -d rootbound -o root="$SRC" ws
        docker volume create -d rootbound -o root="$SRC" -o no-events=true deaf
        # The image has no watcher, so it borrows the machine's Python.
        watch='import ctypes, os, select
libc = ctypes.CDLL(None); fd = libc.inotify_init(); libc.inotify_add_watch(fd, b"/workspace", 0x200)
open("/workspace/ready", "w").close()
print(len(select.select([fd], [], [], 3)[0]))'
        for volume in ws:1 deaf:0; do
            docker run --rm --network none -v "${volume%:*}":/workspace -v /usr:/usr:ro -v /lib:/lib:ro -v /lib64:/lib64:ro \
                --user 4321 busybox /usr/bin/python3 -c "$watch" >../heard &
            eventually rm ready
            wait $!
            holds ../heard "${volume#*:}"
        done
        "#,
    );
}

#[test]
fn any_container_user_works_in_a_volume_and_no_host_user_does() {
    with_engine(
        &Scratch::new(Mode::ROOT),
        r#"
        start_plugin --allow-root "$SRC" --allow-link-to /opt/python
        chmod 700 .
        as_uid 1234 sh -c 'echo secret | tee .env a.db b,c; echo kept >LICENSE'
        docker volume create -d rootbound -o root="$SRC" -o alias=/workspace -o preset=agent \
            -o 'hide=*.db,b\,c' -o protect=LICENSE ws
        for user in 0 4321; do
            contained -v ws:/workspace --user $user "mkdir d$user; echo $user >f$user; chmod 600 f$user
                chown 7:7 f$user; ln -s /workspace/f$user d$user/l; cat d$user/l; echo $user >>both"
            holds d$user/l $user
            prints $'1234:1234\n1234:1234\n1234:1234' stat -c %u:%g f$user d$user d$user/l
        done
        holds both $'0\n4321'

        keep_running worker -v ws:/workspace
        for hidden in .env a.db b,c; do refused ENOENT docker exec worker cat $hidden; done
        fails docker exec worker rm LICENSE
        holds LICENSE kept
        refused EPERM docker exec worker ln -s "$OUT/canary" l
        refused EPERM docker exec worker mknod null c 1 3
        docker exec worker ln -s /opt/python/python3 python
        point=$(docker volume inspect --format '{{.Mountpoint}}' ws)
        contains "$(rootbound log "$point")" canary
        chmod 755 "$STATE"
        refused EACCES as_uid 4321 cat "$point/f0"
        refused EACCES as_uid 1234 cat "$point/f0"

        docker volume create -d rootbound -o root="$SRC/d0" -o read-only -o as-user=55:66 view
        refused EROFS contained -v view:/workspace 'stat -c %u:%g .; grep workspace /proc/mounts; touch new'
        contains "$output" 55:66
        contains "$output" ro,nosuid,nodev

        fails docker volume create -d rootbound -o root="$OUT" outside
        contains "$output" 'not at or beneath an --allow-root'
        fails contained -v implicit:/workspace --volume-driver rootbound true
        contains "$output" 'needs a root'

        docker rm --force worker
        before=$(find . | sort)
        docker volume rm ws view
        same "$(find . | sort)" "$before"
        prints '' docker volume ls --quiet
        prints '' ls "$STATE/mounts"
        eventually prints 'no mounts' rootbound status
        "#,
    );
}

#[test]
fn a_volume_holds_changes_for_a_review() {
    with_engine(
        &Scratch::new(Mode::ROOT),
        r#"
        start_plugin --allow-root "$SRC"
        docker volume create -d rootbound -o root="$SRC" -o preset=agent -o hold ws
        contained -v ws:/workspace --user 4321 'echo held >.mcp.json'
        prints held contained -v ws:/workspace 'cat .mcp.json'
        absent .mcp.json
        rootbound held accept; holds .mcp.json held; prints 1234 stat -c %u .mcp.json
        "#,
    );
}

#[test]
fn volumes_are_counted_and_survive_restarts_and_crashes() {
    with_engine(
        &Scratch::new(Mode::ROOT),
        r#"
        start_plugin
        put f hello
        docker volume create -d rootbound -o root="$SRC" ws
        point=$STATE/mounts/ws
        absent "$point"
        keep_running first -v ws:/workspace &
        keep_running second -v ws:/workspace
        wait $!
        prints 2 docker volume inspect --format '{{.Status.containers}}' ws
        daemon=$(daemon_of "$point")

        for signal in TERM KILL; do
            stop_plugin $signal
            prints hello docker exec first cat f
            start_plugin
        done
        docker stop second
        docker cp first:/workspace/f "$SCRATCH/copy"
        holds "$SCRATCH/copy" hello
        prints "$daemon" daemon_of "$point"
        docker stop first
        eventually absent "$point"
        eventually prints 'no mounts' rootbound status

        # The next container replaces a dead mount, and those that held it do not take the new one along.
        docker start first
        kill -KILL "$(daemon_of "$point")"
        eventually refused ENOTCONN ls "$point"
        docker start second
        docker stop first
        prints hello docker exec second cat f
        holds "$point/f" hello

        stop_engine
        stop_plugin
        start_plugin
        start_engine
        prints ws docker volume ls --quiet
        prints hello contained -v ws:/workspace 'cat f'
        eventually absent "$point"

        docker start first
        stop_engine KILL
        start_engine
        prints hello contained -v ws:/workspace 'cat f'
        docker rm first second
        docker volume rm ws
        absent "$point"
        holds f hello
        "#,
    );
}

#[test]
fn the_compose_example_runs() {
    let scratch = with_copy_of("mount-examples/docker-compose", Mode::ROOT);
    if scratch
        .host("docker compose version || command -v docker-compose || true")
        .is_empty()
    {
        return cannot_run("Docker Compose is missing; run scripts/setup test");
    }
    with_engine(
        &scratch,
        r#"
        start_plugin
        touch .env data.sqlite
        export PROJECT=$SRC
        cd "$SCRATCH/example"
        compose=docker-compose
        if docker compose version &>/dev/null; then compose='docker compose'; fi
        prints $'hello.txt\nlink' $compose run --rm -T agent
        $compose down --volumes
        prints '' docker volume ls --quiet
        holds "$SRC/link" hello
        prints 1234 stat -c %u "$SRC/hello.txt"
        "#,
    );
}
