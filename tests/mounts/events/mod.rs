//! The host's edits raise inotify events in the mount.

mod lifecycle;
mod tools;

use crate::support::{Mode, Mount, Scratch, have, in_coherent_modes, in_every_mode, seed};

/// Runs Python in the mount, with `Watch` of `watch.py`.
#[track_caller]
fn watching(mount: &Mount<'_>, script: &str) {
    mount.py(&format!("pass\n{}\nif True:\n {script}", include_str!("watch.py")));
}

#[test]
fn each_kind_of_edit_raises_its_event() {
    in_every_mode(|scratch| {
        scratch.host("mkdir sub; echo one >old");
        let mount = scratch.mount("");
        let script = r#"
            watch = Watch(".", "sub")
            def raises(command, *events):
                on_host(command)
                same(sorted(set(watch.all())), sorted(events))
            raises("echo two >>old", "modify old")
            same(read("old"), b"one\ntwo\n")
            raises("touch old", "modify old")
            raises("mkfifo sub/pipe; ln -s old link; mkdir d", "create sub/pipe", "create link", "create d/")
            raises("mv old sub/new", "from old", "to sub/new")
            same(watch.cookies[0], watch.cookies[1])
            raises("mv d e", "delete d/", "create e/")
            raises("rm sub/new link; rmdir e", "delete sub/new", "delete link", "delete e/")
            raises(r"mkdir $(printf 'caf\351')", "create caf\udce9/")
            same(sorted(os.listdir(".")), ["caf\udce9", "sub"])
        "#;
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
        let script = r#"
            watch = Watch(".")
            for round in range(5):
                write("f", b"mine")
                os.unlink(f"{SRC}/f")
                assert "delete f" in watch.all()
                write("g"); os.unlink("g")
                os.mkdir(f"{SRC}/g")
                assert "create g/" in watch.all()
                os.rmdir("g")
            with open("log", "ab", buffering=0) as log:
                log.write(b"mine")
                watch.all()
                write(f"{SRC}/log", b"the host's")
                assert "modify log" in watch.all()
        "#;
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
        let script = r#"
            watch, replayer = Watch("."), int(os.popen(f"pgrep -P {DAEMON} rootbound-event").read())
            for edit, name in [("rm gone", "gone"), ("mv moved away", "moved"), ("rmdir dir", "dir")]:
                os.kill(replayer, signal.SIGSTOP)
                os.system(f"cd {SRC}; {edit}")
                time.sleep(0.3)
                os.mkdir(name) if name == "dir" else write(name, b"mine")
                os.kill(replayer, signal.SIGCONT)
                watch.all()
                same(os.stat(name).st_ino, os.stat(f"{SRC}/{name}").st_ino)
                same(os.stat(name).st_nlink, os.stat(f"{SRC}/{name}").st_nlink)
            same((read("gone"), read("moved"), read("away")), (b"mine", b"mine", b""))

            os.kill(replayer, signal.SIGSTOP)
            os.mkdir(f"{SRC}/entered")
            time.sleep(0.3)
            os.chdir("entered")
            os.kill(replayer, signal.SIGCONT)
            same(watch.all(), ["modify entered/"])
            same(os.getcwd(), f"{MNT}/entered")
        "#;
        watching(&scratch.mount(""), script);
    });
}

#[test]
fn no_other_caller_sees_what_the_replayer_is_told() {
    in_every_mode(|scratch| {
        let script = r#"
            def look():
                while not os.path.exists(f"{OUT}/done"):
                    for name in "a", "b":
                        try:
                            found = os.stat(name)
                        except OSError as error:
                            assert error.errno in (ENOENT, ESTALE), error
                            continue
                        same((found.st_mode, found.st_size), (stat.S_IFREG | 0o644, 5))
            watch, lookers = Watch("."), [fork(look) for _ in range(2)]
            os.umask(0o022)
            for round in range(100):
                write(f"{OUT}/new", b"whole")
                for step in f"{OUT}/new>{SRC}/a", f"{SRC}/a>{SRC}/b", f"{SRC}/b>{OUT}/old":
                    os.rename(*step.split(">"))
                    time.sleep(0.002)
            write(f"{OUT}/done")
            join(*lookers)
            assert len(watch.all()) > 20
        "#;
        watching(&scratch.mount(""), script);
    });
}

/// A link that a replayed rename had lifted would lead to the canary.
#[test]
fn a_replay_never_moves_or_removes_what_a_caller_makes_under_the_old_name() {
    let scratch = Scratch::new(Mode::USER);
    scratch.host("mkdir -p p/q");
    let script = r#"
        import random
        os.listdir("p/q")
        for n in range(400):
            old, new = f"p/q/{n}", f"p/{n}"
            if n % 2:
                write(f"{SRC}/{old}"); os.rename(f"{SRC}/{old}", f"{SRC}/{new}")
            else:
                os.mkdir(f"{SRC}/{old}"); os.rmdir(f"{SRC}/{old}")
            until = time.monotonic() + random.uniform(0, 0.006)
            while time.monotonic() < until or os.path.lexists(old):
                os.path.lexists(old)
            os.symlink("../../out/canary", old) if n % 2 else os.mkdir(old)
            time.sleep(0.003)
            if n % 2:
                eventually(lambda: os.path.lexists(new))
                same(read(new), b"")
            else:
                write(f"{old}/f")
    "#;
    watching(&scratch.mount(""), script);
}

#[test]
fn a_follower_of_the_hosts_log_hears_of_it_and_reads_no_zeros() {
    for mode in [Mode::ROOT, Mode::USER] {
        let script = r#"
            write(f"{SRC}/log")
            watch, log, size, rounds = Watch("."), open("log", "rb", buffering=0), 0, 2000
            def append():
                with open(f"{SRC}/log", "ab", buffering=0) as file:
                    for _ in range(rounds):
                        file.write(b"x" * 700)
                        time.sleep(0.0002)
            appender = fork(append)
            while size < 700 * rounds:
                content = log.read(1 << 16)
                same(content.strip(b"x"), b"")
                size += len(content)
            join(appender)
            watch.all()
            write(f"{SRC}/log", b"x")
            assert "modify log" in watch.all()
        "#;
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
    let script = r#"
        import shutil
        def churn():
            for n in range(300):
                os.mkdir(f"{SRC}/d"); write(f"{SRC}/d/f"); write(f"{SRC}/new", b"text"); time.sleep(0.002)
                os.rename(f"{SRC}/new", f"{SRC}/f"); shutil.rmtree(f"{SRC}/d"); time.sleep(0.001)
        watch, editor, stale = Watch(), fork(churn), 0
        while os.waitid(os.P_PID, editor, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None:
            for name in "new", "d":
                try:
                    os.stat(name)
                    os.listdir(name) if name == "d" else None
                    watch.add(name)
                except OSError as error:
                    # The kernel walks a path only twice, and the host may replace it both times.
                    stale += error.errno == ESTALE
                    assert error.errno in (ENOENT, ESTALE) and stale < 10, error
        join(editor)
    "#;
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
                os.system(f"""cd {SRC}; echo x >>.env; echo x >id.key; mv id.key other.key; rm other.key out
                    rm -r private; ln -s /etc/passwd out2; mv out2 out3; touch public""")
                same(sorted(set(watch.all())), ["create public", "modify public"])
                os.system(f"cd {SRC}; mv public .env.local; sleep 0.1; mv .env shown")
                same(watch.all(), ["delete public", "create shown"])
                os.system(f"cd {SRC}; echo x >.mcp.json")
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
    let script = r#"
        import random, shutil
        rng, twin, copy, watch = random.Random(SEED), f"{OUT}/twin", {}, Watch()
        os.mkdir(twin)
        def tree(top):
            paths = [os.path.join(at, name) for at, dirs, files in os.walk(top) for name in dirs + files]
            return {os.path.relpath(path, top): None if os.path.isdir(path) else read(path) for path in paths}
        def refresh(path):
            for known in [known for known in copy if f"{known}/".startswith(f"{path}/")]:
                del copy[known]
            try:
                if not os.path.isdir(path):
                    copy[path] = read(path)
                    return
                watch.add(path)
                copy[path] = None
                for name in os.listdir(path):
                    refresh(os.path.normpath(f"{path}/{name}"))
            except OSError:
                pass
        def follow(event):
            path = event.split(" ")[1].rstrip("/")
            if not path.startswith("mark"):
                refresh(path)
        def edit():
            place = lambda: "/".join(rng.choice("abc") for _ in range(rng.randint(1, 3)))
            for step in range(400):
                one, other = place(), place()
                call = rng.choice([os.mkdir, os.mkdir, os.unlink, shutil.rmtree, write, write, os.rename, os.rename])
                for top in SRC, twin:
                    more = {write: [b"%d" % step], os.rename: [f"{top}/{other}"]}.get(call, [])
                    try:
                        call(f"{top}/{one}", *more)
                    except OSError:
                        pass
                time.sleep(rng.choice([0, 0, 0.001, 0.005]))
        watch.add(".")
        editor = fork(edit)
        while os.waitid(os.P_PID, editor, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None:
            if select.select([watch.fd], [], [], 0.01)[0]:
                list(map(follow, watch.take()))
        join(editor)
        watch.all(follow)
        same(tree(SRC), tree(twin))
        same(copy, tree(twin))
    "#;
    let script = script.replace("SEED", &seed().to_string());
    in_every_mode(|scratch| watching(&scratch.mount(""), &script));
}

#[test]
fn a_checkout_of_twenty_thousand_files_is_announced_and_left_as_it_is() {
    let scratch = Scratch::new(Mode::USER);
    scratch.host(
        r#"
        git init -q
        mkdir d{0..19}
        touch d{0..19}/keep
        git add -A && git commit -qm few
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
    let script = r#"
        watch = Watch(".")
        os.stat("busy")
        os.kill(DAEMON, signal.SIGSTOP)
        for n in range(int(read("/proc/sys/fs/inotify/max_queued_events")) * 2):
            os.utime(f"{SRC}/busy/{'ab'[n % 2]}")
        os.system(f"cd {SRC}; echo x >edited; rm gone; mkdir new")
        os.kill(DAEMON, signal.SIGCONT)
        events = []
        while "modify ./" not in events:
            events += watch.take()
        assert "create new/" in events and any(event.endswith(" edited") for event in events), events
    "#;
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
