//! Warming: the kernel's caches are filled before callers ask.

use std::thread::sleep;
use std::time::Duration;

use crate::support::{Cache, Mode, Mount, Scratch, eventually, in_modes};

const TREE: &str = "for dir in {a,b}/{1..20}; do mkdir -p $dir; touch $dir/{1..20}; done";

fn requests(mount: &Mount<'_>, kind: &str) -> u64 {
    mount.status()["counters"]["requests"][kind].as_u64().unwrap_or(0)
}

/// Waits until the walk has listed `dirs` directories and has come to rest.
fn await_rest(mount: &Mount<'_>, dirs: u64) {
    assert!(eventually(|| {
        let before = mount.counter("warmed");
        sleep(Duration::from_millis(400));
        before >= dirs && mount.counter("warmed") == before
    }));
}

#[test]
fn an_idle_mount_answers_its_first_walk_from_the_cache_and_stays_true() {
    let caches = |mode: &Mode| mode.cache != Cache::None;
    in_modes(caches, |scratch| {
        scratch.host(TREE);
        for flags in ["--read-only", "--no-events", "--preset agent --hold --undo"] {
            let mount = scratch.mount(flags);
            assert_eq!(
                mount.status()["features"]["events"],
                flags.contains("--hold"),
                "{flags}"
            );
            await_rest(&mount, 43);
            let asked = || requests(&mount, "lookup") + requests(&mount, "readdir");
            let before = asked();
            mount.sh("prints 842 eval 'find a b -size -9999 | wc -l'");
            assert_eq!(asked(), before, "{flags}");
            if scratch.mode.is_coherent() {
                scratch.host("put a/1/1 new; mv a/2/1 a/2/.gitignore");
                mount.sh(
                    "eventually prints 4 stat -c %s a/1/1; eventually test -e a/2/.gitignore; eventually absent a/2/1",
                );
                scratch.host(": >a/1/1; mv a/2/.gitignore a/2/1");
            }
            mount.unmount();
        }
    });
}

#[test]
fn one_listing_answers_many_lookups_in_one_directory() {
    let scratch = Scratch::new(Mode::USER);
    scratch.host("mkdir d; touch d/{1..500}");
    let mount = scratch.mount("");
    // The caller is never idle, so there is no walk.
    let busy = mount.spawn("until test -e done; do stat -f . >/dev/null; sleep 0.01; done");
    mount.sh("stat d/{1..10} >/dev/null");
    assert!(eventually(
        || mount.counter("nodes") > 500 && mount.counter("warmed") > 0
    ));
    let before = requests(&mount, "lookup");
    mount.sh("stat d/{1..500} >/dev/null; touch done");
    assert!(requests(&mount, "lookup") < before + 20);
    busy.finish();
}

#[test]
fn it_shows_nothing_hidden_logs_nothing_and_follows_no_link() {
    let scratch = Scratch::new(Mode::USER);
    scratch.host(
        "mkdir -p secret/inner nested %2e%2e open closed; touch {.,open}/{.env,.gitignore}; ln -s ../out out; mkfifo pipe
         chmod 0 closed; touch -a -d 2001-01-01 secret ../out",
    );
    scratch.admin("mount -t tmpfs tmpfs nested");
    let mount = scratch.mount("--preset agent --hide secret --hide .gitignore");
    await_rest(&mount, 3);
    scratch.host(
        r#"prints '' rootbound log --json "$MNT"; prints $'2001\n2001' eval 'stat -c %x secret ../out | cut -d- -f1'"#,
    );
    mount.sh("absent secret secret/inner .env open/.env open/.gitignore");
    scratch.admin("umount nested");
    mount.unmount();
}

#[test]
fn it_leaves_most_watches_to_callers() {
    let scratch = Scratch::new(Mode::USER);
    scratch.host("mkdir -p {1..30}/{1..30}");
    let mount = scratch.mount("--max-watches 400");
    await_rest(&mount, 2);
    assert!((50..150).contains(&mount.counter("watches")));
}

#[test]
fn it_stops_in_a_large_tree() {
    let scratch = Scratch::new(Mode::ROOT);
    scratch.admin("mount -t tmpfs tmpfs .");
    scratch.host_py("for n in range(70_000): n % 1000 or os.mkdir(str(n // 1000)); os.mknod(f'{n // 1000}/{n}')");
    let mount = scratch.mount("");
    assert!(eventually(|| mount.counter("nodes") > 45_000));
    await_rest(&mount, 2);
    assert!(mount.counter("nodes") < 52_000);
}

#[test]
fn it_is_off_on_request_and_where_the_cache_would_not_stay_true() {
    let scratch = Scratch::new(Mode::USER);
    scratch.host(TREE);
    for flags in [
        "--no-warming",
        "--cache none",
        "--without inotify",
        "--cross-mounts",
        r#"--overlay "$SCRATCH/over""#,
    ] {
        let mount = scratch.mount(flags);
        mount.sh("stat a/1/{1..20} >/dev/null; sleep 0.8");
        assert_eq!(requests(&mount, "readdir"), 0, "{flags}");
        mount.unmount();
    }
}

#[test]
fn a_first_git_status_looks_up_few_of_its_files() {
    let scratch = Scratch::new(Mode::USER);
    // With long names the index is large, so git waits for long. No directory has so many files that their
    // lookups would make the daemon list it ahead.
    scratch.host(
        "long=$(printf %0250d 0); mkdir -p $long/$long/$long/{1..100}; for dir in */*/*/*; do touch $dir/{1..7}; done
         git init -q; git add .; git commit -qm files; sleep 1; git status",
    );
    // The wait has a limit, which a busy machine may reach. Without it, no mount would have so few lookups.
    assert!(eventually(|| {
        let mount = scratch.mount("--preset agent --hold");
        mount.sh("prints '' git status --porcelain");
        // Nor does the end of a run have to search the tree for what git would now commit.
        assert_eq!(mount.counter("git_changes"), 0);
        let lookups = requests(&mount, "lookup");
        mount.unmount();
        lookups < 400
    }));
}

#[test]
fn a_huge_file_is_cached_only_from_its_second_reading_on() {
    let scratch = Scratch::new(Mode::USER);
    scratch.host("for file in a b c; do truncate -s 256M $file; echo $file >>$file; done; sleep 0.1");
    let mount = scratch.mount("");
    if mount.status()["features"]["direct_mmap"] != true {
        return crate::support::cannot_run("this kernel cannot map a file that is read directly");
    }
    let reads = |script: &str| {
        let before = requests(&mount, "read");
        mount.sh(script);
        requests(&mount, "read") - before
    };
    let whole = r#"dd if=a bs=1M status=none | cmp - "$SRC/a""#;
    assert!(reads(whole) < 600);
    assert!(reads(whole) > 256);
    assert!(reads(whole) < 256);
    // A mapping and the host's edits work on such a descriptor.
    mount.py(r#"
        file = open("b", "rb", buffering=0); assert file.read(3) == bytes(3)
        os.pwrite(os.open(SRC + "/b", os.O_WRONLY), b"new", 3); assert file.read(3) == b"new"
        assert mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)[-2:] == b"b\n"
        for _ in range(300): file.read(10)
    "#);
    assert!(reads("dd if=c of=/dev/null bs=1k count=1000") < 100);
}
