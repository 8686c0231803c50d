//! The daemon reads ahead of a walk. What the walk sees must be what it would have seen without that.

use crate::support::{Cache, Mode, Scratch, with_and_without_overlay_in};

/// Lists `top` and its first directory, and gives the daemon time to read the others, whose names it returns.
const SET_OFF: &str = r#"
        def set_off(top):
            first, *others = os.listdir(top)
            os.listdir(f"{top}/{first}")
            time.sleep(0.01)
            return [f"{top}/{name}" for name in others]

        def describe(directory):
            stats = {name: os.lstat(f"{directory}/{name}") for name in os.listdir(directory)}
            return {name: (stat.st_mode, stat.st_size, stat.st_nlink) for name, stat in stats.items()}
"#;

#[test]
fn a_walk_sees_each_entry_once_and_no_hidden_one() {
    with_and_without_overlay_in(
        |mode| mode.cache != Cache::None,
        |scratch| {
            scratch.host_py(
                r#"
                for number, size in enumerate([0, 1, 5, 125, 126, 127, 128, 400] * 2):
                    os.makedirs(f"top/{number}/sub/deep")
                    for name in range(size):
                        write(f"top/{number}/{name:x<{name % 200}}", bytes(name))
                    write(f"top/{number}/sub/hidden.key")
                    os.symlink("../sub", f"top/{number}/sub/link")
                "#,
            );
            let mount = scratch.mount("--hide '*.key'");
            mount.py(r#"
                def walk(directory):
                    time.sleep(0.002)
                    for entry in list(os.scandir(directory)):
                        status = entry.stat(follow_symlinks=False)
                        yield entry.path, status.st_mode, status.st_size, status.st_mtime_ns, entry.inode()
                        if entry.is_dir(follow_symlinks=False):
                            yield from walk(entry.path)

                seen = sorted(walk("top"))
                os.chdir(SRC)
                same(seen, sorted(entry for entry in walk("top") if not entry[0].endswith(".key")))
            "#);
            assert!(mount.counter("read_ahead") > 0);
        },
    );
}

#[test]
fn a_first_listing_shows_what_the_host_has_just_done() {
    for mode in [Mode::ROOT, Mode::USER] {
        let scratch = Scratch::new(mode);
        scratch.host("mkdir -p {1..20}/{a,b,c}; touch {1..20}/{a,b,c}/{changed,removed}");
        let script = r#"
        for top in range(1, 21):
            untouched, edited = set_off(str(top))
            same(describe(untouched), describe(f"{SRC}/{untouched}"))
            write(f"{SRC}/{edited}/added")
            write(f"{SRC}/{edited}/changed", b"longer")
            os.unlink(f"{SRC}/{edited}/removed")
            # The events are still queued in one turn, and have been read in the next.
            time.sleep(top % 2 / 100)
            same(describe(edited), describe(f"{SRC}/{edited}"))
            time.sleep(0.01)
        "#;
        let mount = scratch.mount("");
        mount.py(&[SET_OFF, script].concat());
        assert!(mount.counter("read_ahead") > 0);
    }
}

#[test]
fn a_first_listing_shows_changes_that_no_watch_reports() {
    let scratch = Scratch::new(Mode::ROOT);
    scratch.host("mkdir -p top/{a,b,c} unwatched; touch top/{a,b,c}/f");
    scratch.host("for dir in a b c; do touch top/$dir/shared; ln top/$dir/shared unwatched/$dir; done");
    let script = r#"
        linked, written = set_off("top")
        write(f"unwatched/{written[-1]}", b"longer")
        os.link(f"{linked}/f", "unwatched/new")
        for directory in linked, written:
            same(describe(directory), describe(f"{SRC}/{directory}"))
    "#;
    scratch.mount("--max-watches 5").py(&[SET_OFF, script].concat());
}
