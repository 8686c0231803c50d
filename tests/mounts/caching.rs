//! Host changes show through the caches.

use rustix::process::Signal;

use crate::support::{Cache, Mode, Mount, Scratch, eventually, in_coherent_modes};

/// Warms every cache, edits on the host in every way, and waits for each edit to show.
pub fn assert_host_edits_show(mount: &Mount) {
    mount.py(include_str!("caching/assert_host_edits_show.py"));
}

#[test]
fn host_edits_show() {
    in_coherent_modes(|scratch| assert_host_edits_show(&scratch.mount("")));
}

#[test]
fn without_a_cache_host_edits_show_at_once() {
    Scratch::new(Mode {
        cache: Cache::None,
        ..Mode::ROOT
    })
    .mount("")
    .py(r#"
        for size in range(100):
            assert not os.path.exists("f")
            write(f"{SRC}/f", bytes(size))
            same((os.stat("f").st_size, os.listdir(".")), (size, ["f"]))
            os.truncate(f"{SRC}/f", size + 1)
            same(os.stat("f").st_size, size + 1)
            os.unlink(f"{SRC}/f")
            same(os.listdir("."), [])
    "#);
}

#[test]
fn repeated_lookups_are_answered_by_the_kernel() {
    let scratch = Scratch::new(Mode::ROOT);
    scratch.host("mkdir d; touch d/{1..50}");
    let mount = scratch.mount("");
    mount.py("for name in list(range(1, 61)) * 100: os.path.exists(f'd/{name}')");
    let lookups = mount.status()["counters"]["requests"]["lookup"].as_u64().unwrap();
    assert!((1..600).contains(&lookups), "{lookups} lookups for 60 names");
}

#[test]
fn the_last_close_reaches_the_backing_store_without_another_request() {
    in_coherent_modes(|scratch| {
        scratch.mount("").py(r#"
            program = read("/bin/true")
            for turn in range(50):
                write("other")
                file = os.open("program", os.O_WRONLY | os.O_CREAT, 0o755)
                os.write(file, program)
                os.close(file)
                if turn % 2:
                    os.statvfs(".")
                # While the daemon has it open for writing, this fails with ETXTBSY.
                eventually(lambda: os.spawnv(os.P_WAIT, f"{SRC}/program", ["true"]), 0)
        "#);
    });
}

#[test]
fn opening_right_after_a_host_rewrite_gives_the_whole_new_content() {
    in_coherent_modes(|scratch| {
        scratch.mount("").py(r#"
            write("f")
            for turn, size in enumerate([10, 10, 70000, 70000, 5, 0, 4096, 300000] * 8):
                content = bytes([turn]) * size
                write(f"{SRC}/f", content)
                same(read("f"), content)
        "#);
    });
}

#[test]
fn opening_right_after_a_host_replace_gives_the_whole_new_content() {
    in_coherent_modes(|scratch| {
        scratch.mount("").py(r#"
            write("f")
            for turn, size in enumerate([10, 10, 70000, 70000, 5, 0, 4096, 300000] * 8):
                content = bytes([turn]) * size
                write(f"{SRC}/next", content)
                os.rename(f"{SRC}/next", f"{SRC}/f")
                same(read("f"), content)
        "#);
    });
}

#[test]
fn a_file_under_constant_replacement_always_opens_whole() {
    in_coherent_modes(|scratch| {
        scratch.mount("").py(include_str!(
            "caching/a_file_under_constant_replacement_always_opens_whole.py"
        ));
    });
}

#[test]
fn changes_that_raise_no_event_show_at_the_next_open() {
    in_coherent_modes(|scratch| {
        scratch.host(r#"put mapped old; put shared old; ln shared "$OUT/shared""#);
        scratch.mount("").py(r#"
            same((read("mapped"), read("shared")), (b"old\n", b"old\n"))
            time.sleep(0.02)  # Longer than a tick of the filesystem's clock.
            memory = mmap.mmap(os.open(f"{SRC}/mapped", os.O_RDWR), 3)
            memory[:3] = b"new"
            write(f"{OUT}/shared", b"new and longer")
            same((read("mapped"), read("shared")), (b"new\n", b"new and longer"))
        "#);
    });
}

#[test]
fn a_reader_that_stays_open_sees_the_hosts_writes() {
    in_coherent_modes(|scratch| {
        scratch.host("put log first");
        scratch.mount("").py(r#"
            reader, host = os.open("log", os.O_RDONLY), os.open(f"{SRC}/log", os.O_WRONLY)
            same(os.pread(reader, 99, 0), b"first\n")
            os.pwrite(host, b"second\n", 6)
            eventually(lambda: os.pread(reader, 99, 0), b"first\nsecond\n")
            os.pwrite(host, b"FIRST", 0)
            eventually(lambda: os.pread(reader, 99, 0), b"FIRST\nsecond\n")
        "#);
    });
}

#[test]
fn a_host_edit_right_after_the_mounts_own_is_not_taken_for_an_echo() {
    in_coherent_modes(|scratch| {
        scratch.mount("").py(r#"
            for turn in range(100):
                write("f", b"mount")
                os.stat("f")
                os.truncate(f"{SRC}/f", 100 + turn)
                eventually(lambda: os.stat("f").st_size, 100 + turn)
                os.mkdir("d")
                os.rmdir(f"{SRC}/d")
                eventually(lambda: os.path.exists("d"), False)
        "#);
    });
}

#[test]
fn invalidation_spares_working_directories_and_submounts() {
    Scratch::new(Mode::ROOT).mount("").sh(r#"
        mkdir -p a/b a/covered
        mount -t tmpfs tmpfs a/covered
        cd a/b
        chmod 750 "$SRC"/a{,/b,/covered}
        touch "$SRC/a/b/last"
        eventually prints last ls
        prints "$MNT/a/b" env pwd -P
        mounted "$MNT/a/covered"
    "#);
}

#[test]
fn an_overflowing_event_queue_loses_no_edit() {
    let scratch = Scratch::new(Mode::ROOT);
    scratch.host("mkdir noisy quiet; touch noisy/{a,b} quiet/{changed,removed}");
    let mount = scratch.mount("");
    mount.sh("ls -l noisy quiet; absent quiet/added");

    mount.signal(Signal::STOP);
    scratch.host_py(
        r#"
        # The kernel merges an event into an identical predecessor, so the names alternate.
        for change in range(int(read("/proc/sys/fs/inotify/max_queued_events")) + 5000):
            os.utime("noisy/" + "ab"[change % 2])
        write("quiet/added")
        write("quiet/changed", b"longer")
        os.unlink("quiet/removed")
        "#,
    );
    mount.signal(Signal::CONT);

    mount.sh(r#"
        eventually test -e quiet/added
        eventually absent quiet/removed
        eventually prints 6 stat -c %s quiet/changed
        eventually prints $'added\nchanged' ls quiet
    "#);
    assert!(
        eventually(|| mount.counter("overflows") > 0),
        "the queue did not overflow"
    );
    assert_host_edits_show(&mount);
}

#[test]
fn directories_beyond_the_watch_limit_stay_correct() {
    let scratch = Scratch::new(Mode::ROOT);
    scratch.host("mkdir {1..40}; for d in *; do touch $d/{changed,removed}; done");
    let mount = scratch.mount("--max-watches 4");
    mount.sh(r#"
        ls -lR
        absent {1..40}/added
        for d in {1..40}; do touch "$SRC/$d/added"; put "$SRC/$d/changed" longer; rm "$SRC/$d/removed"; done
        for d in {1..40}; do
            eventually test -e $d/added
            eventually absent $d/removed
            eventually prints 7 stat -c %s $d/changed
            eventually prints $'added\nchanged' ls $d
        done
    "#);
    assert!((1..=4).contains(&mount.counter("watches")));
}

#[test]
fn concurrent_stats_never_leave_an_old_size_behind() {
    for mode in [Mode::ROOT, Mode::USER] {
        Scratch::new(mode).mount("").py(include_str!(
            "caching/concurrent_stats_never_leave_an_old_size_behind.py"
        ));
    }
}

#[test]
fn an_unwatched_listing_follows_a_change_that_keeps_the_directorys_time() {
    let scratch = Scratch::new(Mode::ROOT);
    scratch.host("mkdir d; touch -d yesterday d; touch -r d ../time");
    scratch.mount("--max-watches 1").sh(r#"
        prints "" ls d
        touch "$SRC/d/new"
        touch -r "$SRC/../time" "$SRC/d"
        eventually prints new ls d
    "#);
}
