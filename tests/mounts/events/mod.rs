//! The host's edits raise inotify events in the mount.

mod lifecycle;
mod tools;

use crate::support::{Mode, Mount, Scratch, have, in_coherent_modes, in_every_mode, seed};

/// Runs Python in the mount, with `Watch` of `watch.py`.
#[track_caller]
fn watching(mount: &Mount<'_>, script: &str) {
    mount.py_with("watch", include_str!("watch.py"), script);
}

#[test]
fn each_kind_of_edit_raises_its_event() {
    in_every_mode(|scratch| {
        scratch.host("mkdir sub; echo one >old");
        let mount = scratch.mount("");
        let script = include_str!("each_kind_of_edit_raises_its_event.py");
        watching(&mount, script);
        assert_eq!(mount.status()["features"]["events"], true);
        assert_eq!(mount.counter("refusals"), 0);
    });
}

#[test]
fn work_in_the_mount_raises_the_events_of_a_local_disk_and_no_more() {
    in_every_mode(|scratch| {
        let script = r#"
            def work(directory):
                os.chdir(directory)
                watch = Watch(".")
                write("f", b"one"); time.sleep(0.05)
                write("f", b"two"); os.chmod("f", 0o600); os.truncate("f", 1); time.sleep(0.05)
                os.rename("f", "g"); os.link("g", "h"); os.symlink("g", "l"); os.mkdir("d"); time.sleep(0.05)
                os.unlink("g"); os.rename("d", "e"); os.rmdir("e"); os.unlink("h"); os.unlink("l")
                return watch
            # A writer that a busy machine holds up has its write reported twice, so this may take a few tries.
            eventually(lambda: work(MNT).all(), work(OUT).take())
        "#;
        watching(&scratch.mount(""), script);
    });
}

#[test]
fn an_edit_right_after_a_callers_own_is_not_taken_for_its_echo() {
    in_every_mode(|scratch| {
        let script = include_str!("an_edit_right_after_a_callers_own_is_not_taken_for_its_echo.py");
        watching(&scratch.mount(""), script);
    });
}

#[test]
fn a_watch_on_the_object_itself_hears_that_it_was_replaced() {
    in_every_mode(|scratch| {
        scratch.host("mkdir d; echo old | tee saved moved open >/dev/null");
        let script = r#"
            watch, still_open = Watch(".", "saved", "moved", "open", "d"), open("open", "rb")
            mapped = mmap.mmap(still_open.fileno(), 0, access=mmap.ACCESS_COPY)
            mapped[:1] = b"O"
            on_host("sed -i s/old/new/ saved open; mv moved elsewhere; rmdir d; mkdir d")
            events = watch.all()
            for event in "delete-self saved", "move-self moved", "delete d/", "create d/", "delete-self d":
                assert event in events, events
            same((read("saved"), read("elsewhere"), mapped[:1]), (b"new\n", b"old\n", b"O"))
        "#;
        watching(&scratch.mount(""), script);
    });
}

#[test]
fn a_removal_is_announced_although_a_caller_has_found_the_name_missing() {
    let scratch = Scratch::new(Mode::USER);
    scratch.host("touch f");
    let script = r#"
        watch, replayer = Watch("."), int(os.popen(f"pgrep -P {DAEMON} rootbound-event").read())
        os.kill(replayer, signal.SIGSTOP)
        os.unlink(f"{SRC}/f")
        eventually(lambda: os.path.exists("f"), False)
        time.sleep(0.3)
        assert not os.path.exists("f")
        os.kill(replayer, signal.SIGCONT)
        same(watch.all(), ["delete f"])
    "#;
    watching(&scratch.mount(""), script);
}

/// The replayer is held up, so that its calls meet names that callers have made or found since.
#[test]
fn a_late_replay_harms_nothing_that_callers_have_done_meanwhile() {
    in_every_mode(|scratch| {
        scratch.host("touch gone moved; mkdir dir");
        let script = include_str!("a_late_replay_harms_nothing_that_callers_have_done_meanwhile.py");
        watching(&scratch.mount(""), script);
    });
}

#[test]
fn no_other_caller_sees_what_the_replayer_is_told() {
    in_every_mode(|scratch| {
        let script = include_str!("no_other_caller_sees_what_the_replayer_is_told.py");
        watching(&scratch.mount(""), script);
    });
}

/// A link that a replayed rename had lifted would lead to the canary.
#[test]
fn a_replay_never_moves_or_removes_what_a_caller_makes_under_the_old_name() {
    let scratch = Scratch::new(Mode::USER);
    scratch.host("mkdir -p p/q");
    let script = include_str!("a_replay_never_moves_or_removes_what_a_caller_makes_under_the_old_name.py");
    watching(&scratch.mount(""), script);
}

#[test]
fn a_follower_of_the_hosts_log_hears_of_it_and_reads_no_zeros() {
    for mode in [Mode::ROOT, Mode::USER] {
        let script = include_str!("a_follower_of_the_hosts_log_hears_of_it_and_reads_no_zeros.py");
        watching(&Scratch::new(mode).mount(""), script);
    }
}

#[test]
fn a_rotated_file_is_told_once_and_keeps_its_attributes() {
    let script = r#"
        os.umask(0o022)
        watch = Watch(".")
        for n in range(12):
            write(f"{SRC}/log", b"line")
            watch.all()
            watch.add("log")
            pinned = os.open("log", os.O_PATH)
            on_host(f"mv log log.{n}")
            same([event for event in watch.all() if "self" in event], ["move-self log"])
            same(os.popen(f"stat -L --cached=always -c '%a %s' /proc/{os.getpid()}/fd/{pinned}").read(), "644 4\n")
    "#;
    watching(&Scratch::new(Mode::USER).mount(""), script);
}

#[test]
fn a_watcher_that_races_with_a_removal_gets_the_errors_of_a_local_disk() {
    let script = include_str!("a_watcher_that_races_with_a_removal_gets_the_errors_of_a_local_disk.py");
    in_coherent_modes(|scratch| watching(&scratch.mount(""), script));
}

#[test]
fn a_directory_that_the_host_has_moved_never_seems_empty() {
    let scratch = Scratch::new(Mode::USER);
    scratch.host("mkdir d; touch d/f");
    let script = r#"
        watch, inside = Watch(".", "d"), os.open("d", os.O_RDONLY)
        on_host("mv d e")
        watch.all()
        with refused(ESTALE):
            os.listdir(inside)
    "#;
    watching(&scratch.mount(""), script);
}

#[test]
fn no_event_names_what_is_hidden() {
    for flags in ["", "--hold"] {
        in_every_mode(|scratch| {
            scratch.host("git init -q; mkdir private; touch .env private/f; ln -s /etc/passwd out");
            let script = r#"
                watch = Watch(".")
                in_root("""echo x >>.env; echo x >id.key; mv id.key other.key; rm other.key out
                    rm -r private; ln -s /etc/passwd out2; mv out2 out3; touch public""")
                same(sorted(set(watch.all())), ["create public", "modify public"])
                in_root("mv public .env.local; sleep 0.1; mv .env shown")
                same(watch.all(), ["delete public", "create shown"])
                in_root("echo x >.mcp.json")
                assert "create .mcp.json" in watch.all()
            "#;
            let mount = scratch.mount(&format!("--preset agent --hide private/ --escaping-links hide {flags}"));
            watching(&mount, script);
            assert_eq!(mount.counter("refusals"), 0);
        });
    }
}

/// The oracle is a second directory that gets the same edits.
#[test]
fn a_copy_that_follows_only_the_events_ends_up_equal_and_the_root_is_untouched() {
    let script = include_str!("a_copy_that_follows_only_the_events_ends_up_equal_and_the_root_is_untouched.py");
    let seed = seed();
    in_every_mode(|scratch| {
        scratch.export("SEED", seed);
        watching(&scratch.mount(""), script);
    });
}

#[test]
fn a_checkout_of_twenty_thousand_files_is_announced_and_left_as_it_is() {
    let scratch = Scratch::new(Mode::USER);
    scratch.host(
        r#"
        git init -q
        mkdir d{0..19}
        touch d{0..19}/keep
        git add -A; git commit -qm few
        blob=$(echo text | git hash-object -w --stdin)
        printf "100644 $blob\t%s\n" d{0..19}/f{1..1000} | git update-index --index-info
        git branch many "$(git commit-tree -p HEAD -m many "$(git write-tree)")"
        git reset -q
        "#,
    );
    let script = r#"
        watch = Watch(".", *(f"d{n}" for n in range(20)))
        for branch, kind in ("many", "create"), ("main", "delete"):
            git, heard = subprocess.Popen(["git", "-C", SRC, "checkout", "-q", branch]), set()
            while len(heard) < 20_000:
                heard.update(event for event in watch.take() if event.startswith(f"{kind} d"))
            same(git.wait(), 0)
            same(subprocess.check_output(["git", "-C", SRC, "status", "--porcelain"]), b"")
    "#;
    let mount = scratch.mount("");
    watching(&mount, script);
    mount.sh("prints '' git status --porcelain");
}

#[test]
fn edits_that_inotify_has_lost_are_searched_for() {
    let scratch = Scratch::new(Mode::USER);
    scratch.host("mkdir busy; touch busy/{a,b} edited gone");
    let script = include_str!("edits_that_inotify_has_lost_are_searched_for.py");
    watching(&scratch.mount(""), script);
}

#[test]
fn a_sandbox_gets_events_too() {
    if !have("bwrap") {
        return;
    }
    for mode in [Mode::ROOT, Mode::USER] {
        Scratch::new(mode).host(
            r#"
            rootbound run --hold -- node -e '
                fs.watch(".", (kind, name) => name == "edited" && process.exit(0))
                fs.writeFileSync("ready", "")
                setTimeout(() => process.exit(1), 60000)' &
            eventually test -e ready
            touch edited
            wait $!
            "#,
        );
    }
}
