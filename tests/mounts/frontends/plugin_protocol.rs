//! The volume plugin, asked directly: bad input, its state on disk, and orders of events that an engine rarely makes.

use super::on_own_machine;
use crate::support::{Mode, Scratch, have};

const HELPERS: &str = r#"
    create() { call VolumeDriver.Create "{\"Name\": \"$1\", \"Opts\": {\"root\": \"$2\"${3:+, $3}}}"; }
    use() { call "VolumeDriver.$1" "{\"Name\": \"$2\", \"ID\": \"${3:-first}\"}"; }
    accepted() { contains "$("$@")" '"Err":""'; }
    # rejected CAUSE COMMAND...
    rejected() { output=$("${@:2}"); [[ $output == '{"Err":"'*"$1"* ]] || fail "not rejected with '$1': $output"; }
"#;

#[track_caller]
fn check(script: &str) {
    let scratch = Scratch::new(Mode::ROOT);
    std::fs::write(scratch.dir.join("fixture.json"), include_str!("volumes-v1.json")).unwrap();
    if have("curl") {
        on_own_machine(&scratch, &[HELPERS, script].concat());
    }
}

#[test]
fn roots_stay_beneath_the_allowed_ones() {
    check(
        r#"
        mkdir -p inner/deep other "$SRC-old"
        ln -s "$OUT" out
        ln -s inner in
        mount -t tmpfs tmpfs other
        touch file
        start_plugin
        for root in "$OUT" "$SRC/../out" "$SRC-old" inner ""; do
            rejected 'not at or beneath' create v "$root"
        done
        for root in out out/ in/deep file; do rejected symlink create v "$SRC/$root"; done
        rejected 'another mount' create v "$SRC/other"
        rejected 'No such file' create v "$SRC/missing"
        prints '{"Err":"","Volumes":[]}' call VolumeDriver.List '{}'

        # What was a directory when the volume was made may be a link when it is mounted.
        accepted create v "$SRC/inner/deep/"
        mv inner/deep inner/away
        ln -s "$OUT" inner/deep
        rejected symlink use Mount v
        absent "$STATE/mounts/v"

        accepted create whole "$SRC"
        stop_plugin
        start_plugin --allow-root "$SRC/inner"
        rejected 'not at or beneath' use Mount whole
        accepted use Remove whole

        mv inner moved
        mkdir inner
        rejected 'restart the plugin' create again "$SRC/inner"
        "#,
    );
}

#[test]
fn bad_names_options_and_requests_are_rejected() {
    check(
        r#"
        start_plugin
        for name in ../../out a/b .. '' -x 'a\nb'; do rejected 'volume name' create "$name" "$SRC"; done
        for option in log-file audit-log policy overlay allow-link-to cross-mounts; do
            rejected 'not a volume option' create v "$SRC" "\"$option\": \"$OUT/canary\""
        done
        rejected 'invalid value' create v "$SRC" '"preset": "agent --log-file=/x"'
        rejected 'numeric UID' create v "$SRC" '"as-user": "me"'
        rejected 'absolute path' create v "$SRC" '"alias": "workspace"'
        rejected 'bad pattern' create v "$SRC" '"hide": "../x"'
        rejected 'bad pattern' create v "$SRC" '"hide": "*.{key,pem}"'
        rejected 'is empty' create v "$SRC" '"hide": ""'
        rejected 'true or false' create v "$SRC" '"read-only": "perhaps"'
        rejected 'needs a root' call VolumeDriver.Create '{"Name": "v", "Opts": null}'
        rejected 'bad request' call VolumeDriver.Create '{"Name": '
        rejected 'no such endpoint' call VolumeDriver.Format '{}'
        for verb in Get Path Mount Unmount Remove; do rejected 'no such volume' use $verb v; done

        accepted create v "$SRC"
        accepted create v "$SRC"
        rejected 'other options' create v "$SRC" '"read-only": ""'
        prints '{"Capabilities":{"Scope":"local"}}' call VolumeDriver.Capabilities '{}'
        prints 600 stat -c %a "$SOCKET"
        "#,
    );
}

#[test]
fn large_requests_and_idle_clients_are_cut_off_and_delay_nobody() {
    check(
        r#"
        start_plugin
        python3 - "$SOCKET" <<'END'
import socket, sys
def client(sent):
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(sys.argv[1])
    connection.settimeout(30)
    try: connection.sendall(sent)
    except (BrokenPipeError, ConnectionResetError): pass
    return connection
def post(endpoint, body=b"", length=None):
    return b"POST /%s HTTP/1.1\r\nContent-Length: %d\r\n\r\n%s" % (endpoint, length or len(body), body)
def answers(sent, status, text=b""):
    answer = client(sent).recv(4096)
    assert answer.startswith(b"HTTP/1.1 %d " % status) and text in answer, answer

stalls = [b"", b"POST /Plugin.Act", post(b"VolumeDriver.Create", b"{", 100)]
idle = [client(sent) for sent in stalls * 20]
answers(post(b"Plugin.Activate"), 200)
# That answer did not have to wait for them to be dropped.
idle[0].setblocking(False)
try: sys.exit(f"dropped already: {idle[0].recv(1)}")
except BlockingIOError: idle[0].settimeout(30)

answers(post(b"VolumeDriver.Get", b'{"Name": "v"}'.ljust(1 << 20)), 500, b"no such volume")
answers(post(b"VolumeDriver.Get", b" " * (2 << 20), 1 << 40), 500, b"send up to 1048576 bytes")
answers(b"POST / HTTP/1.1\r\nLong: " + b"x" * (1 << 20), 431)
answers(b"\xff\x00\r\n\r\n", 400)
for connection in idle: assert connection.recv(1) == b""
for _ in range(300): answers(post(b"Plugin.Activate"), 200)
END
        "#,
    );
}

#[test]
fn a_volume_takes_no_exec_and_guards_a_bare_repository() {
    if !have("git") {
        return;
    }
    check(
        r#"
        git init -q --bare store; install /bin/true store/program
        start_plugin
        accepted create v "$SRC/store" '"preset": "agent", "no-exec": "true"'
        accepted use Mount v
        refused EACCES "$STATE/mounts/v/program"
        refused EPERM put "$STATE/mounts/v/hooks/post-receive" planted
        "#,
    );
}

#[test]
fn a_mount_point_that_lost_its_mount_takes_no_writes() {
    check(
        r#"
        start_plugin
        mkdir root
        accepted create v "$SRC/root"
        point=$STATE/mounts/v
        accepted use Mount v
        umount "$point"
        refused EROFS touch "$point/unguarded"
        prints '{"Err":"","Mountpoint":""}' use Path v

        accepted use Mount v second
        accepted use Unmount v first
        put "$point/f" hello
        holds root/f hello

        kill -KILL "$(daemon_of "$point")"
        eventually refused ENOTCONN ls "$point"
        accepted use Mount v second
        holds "$point/f" hello
        prints 1 sh -c 'rootbound status | grep -c "^  state"'

        # A root that the host has replaced is mounted afresh.
        mv root old
        mkdir root
        accepted use Mount v third
        touch "$point/new"
        test -e root/new

        # An engine that crashed never unmounts.
        accepted use Remove v
        absent "$point"
        test -e root/new
        eventually prints 'no mounts' rootbound status
        "#,
    );
}

#[test]
fn the_state_file_keeps_its_format() {
    check(
        r#"
        mkdir /run/project
        touch /run/project/{a.db,f}
        start_plugin --allow-root /run/project
        accepted create ws /run/project '"hide": "*.db"'
        accepted use Mount ws
        accepted use Mount ws
        diff "$STATE/volumes.json" "$SCRATCH/fixture.json"
        stop_plugin
        absent "$SOCKET"

        # As after a reboot: users are on record, and nothing is mounted.
        STATE=$SCRATCH/rebooted
        install -D "$SCRATCH/fixture.json" "$STATE/volumes.json"
        start_plugin --allow-root /run/project
        accepted use Mount ws second
        prints f ls "$STATE/mounts/ws"
        accepted use Unmount ws second
        absent "$STATE/mounts/ws"
        stop_plugin

        for content in '{"version": 2, "volumes": []}' '{"version": 1, "volu'; do
            put "$STATE/volumes.json" "$content"
            exits 2 rootbound docker-plugin --allow-root "$SRC" --state-dir "$STATE"
            contains "$output" volumes.json
            holds "$STATE/volumes.json" "$content"
        done
        "#,
    );
}

#[test]
fn the_plugin_refuses_to_start_unsafely() {
    check(
        r#"
        plugin() { timeout 10 rootbound docker-plugin "$@"; }
        exits 2 plugin --state-dir "$STATE"
        exits 2 plugin --allow-root "$SRC" --state-dir "$SRC/state"
        contains "$output" "own files"
        absent state
        mkdir -m 777 "$SCRATCH/open"
        exits 2 plugin --allow-root "$SRC" --state-dir "$SCRATCH/open"
        exits 2 as_uid 1234 rootbound docker-plugin --allow-root "$SRC" --state-dir "$STATE"
        contains "$output" 'as root'

        start_plugin
        exits 4 plugin --allow-root "$SRC" --state-dir "$STATE" --socket /run/other.sock
        exits 4 plugin --allow-root "$SRC" --state-dir "$SCRATCH/other"
        accepted create v "$SRC"
        "#,
    );
}
