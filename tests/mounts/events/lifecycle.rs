//! The replayer never keeps a mount from ending, and a mount works without it.

use super::watching;
use crate::support::{Mode, Scratch};

#[test]
fn the_mount_is_never_busy_while_the_host_edits() {
    for mode in [Mode::ROOT, Mode::USER] {
        Scratch::new(mode).host(include_str!(
            "lifecycle/the_mount_is_never_busy_while_the_host_edits.sh"
        ));
    }
}

#[test]
fn without_events_there_is_no_replayer_and_edits_still_show() {
    let scratch = Scratch::new(Mode::USER);
    for flags in [
        "--no-events --no-warming",
        "--read-only --no-warming",
        "--without inotify",
        "--overlay $SCRATCH/overlay",
    ] {
        let mount = scratch.mount(flags);
        assert_eq!(mount.status()["features"]["events"], false, "{flags}");
        mount.sh(r#"fails pgrep -P "$DAEMON" rootbound-event"#);
    }
    let script = r#"
        watch = Watch(".")
        write(f"{SRC}/f")
        eventually(lambda: os.path.exists("f"))
        same(select.select([watch.fd], [], [], 0.3)[0], [])
    "#;
    watching(&scratch.mount("--no-events"), script);
}

#[test]
fn a_mount_serves_on_when_its_replayer_is_killed() {
    let scratch = Scratch::new(Mode::USER);
    let mount = scratch.mount("");
    mount.sh(r#"
        kill -KILL "$(pgrep -P "$DAEMON" rootbound-event)"
        echo host >"$SRC/f"
        eventually holds f host
        rm f
        eventually sh -c 'rootbound status --json | grep "\"events\": false"'
    "#);
    mount.unmount();
}

#[test]
fn files_of_any_owner_raise_events_in_a_mount_of_roots() {
    for flags in ["--allow-other", "--allow-other --as-user 1234"] {
        let scratch = Scratch::new(Mode::ROOT);
        scratch.host("mkdir -m 700 d; touch d/f; chown -R 65534 .");
        let script = r#"
            watch = Watch(".", "d")
            in_root("echo x >>d/f; mkdir d/new")
            same(watch.all(), ["modify d/f", "create d/new/"])
        "#;
        watching(&scratch.mount(flags), script);
    }
}
