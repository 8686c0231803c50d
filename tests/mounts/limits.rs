//! Big trees, long churn, many clients and greedy ones.

use std::fs;
use std::time::Duration;

use crate::support::{Mode, Mount, Scratch, eventually, in_coherent_modes, in_every_mode};

const FEW_DESCRIPTORS: &str = "ulimit -n 1024";

/// A scratch directory whose root is in memory, with time for much work.
fn roomy_scratch(mode: Mode) -> Scratch {
    let scratch = Scratch::new(mode);
    scratch.allow(Duration::from_secs(600));
    scratch.admin(r#"mount -t tmpfs -o "mode=755,nr_inodes=0,uid=$(stat -c %u .)" tmpfs "$SRC""#);
    scratch
}

fn descriptors(mount: &Mount) -> usize {
    fs::read_dir(format!("/proc/{}/fd", mount.pid())).unwrap().count()
}

fn heap_kib(mount: &Mount) -> u64 {
    let status = fs::read_to_string(format!("/proc/{}/status", mount.pid())).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
    line.trim_end_matches("kB").trim().parse().unwrap()
}

#[test]
fn a_hundred_thousand_files_need_no_more_than_1024_descriptors() {
    let scratch = roomy_scratch(Mode::USER);
    scratch.host_py(
        r#"
        for directory in range(2500):
            os.makedirs(f"{directory % 50}/{directory}")
            for name in range(40):
                os.mknod(f"{directory % 50}/{directory}/{name}")
        "#,
    );
    scratch.mount_after(FEW_DESCRIPTORS, "").sh(r#"
        same "$(find . -type f -size 0 | wc -l)" 100000
        for directory in {0..49}; do put $directory/$directory/0 reopened; done
        holds "$SRC/7/7/0" reopened
    "#);
}

#[test]
fn a_huge_directory_is_listed_whole() {
    let scratch = roomy_scratch(Mode::ROOT);
    scratch.host_py("for name in range(50000): os.mknod(str(name))");
    scratch
        .mount("")
        .py("for _ in range(2): same(sorted(map(int, os.listdir('.'))), list(range(50000)))");
}

#[test]
fn churn_leaves_descriptors_and_memory_flat() {
    let scratch = roomy_scratch(Mode::ROOT);
    let mount = scratch.mount("");
    let churn = |cycles: u32| {
        mount.py(&format!(
            r#"
            for cycle in range({cycles}):
                os.mkdir("d")
                if cycle % 20 == 0:
                    write("d/f", b"x")
                    os.symlink("../x", "d/l")
                    for name in os.listdir("d"):
                        os.unlink("d/" + name)
                os.rmdir("d")
            "#
        ));
        assert!(
            eventually(|| mount.counter("nodes") < 100),
            "nodes are not forgotten: {}",
            mount.status()
        );
    };
    churn(10_000);
    let descriptors_before = descriptors(&mount);
    let heap_before = heap_kib(&mount);
    churn(90_000);
    assert!(
        eventually(|| descriptors(&mount) <= descriptors_before + 8),
        "{} descriptors",
        descriptors(&mount)
    );
    assert!(
        heap_kib(&mount) <= heap_before + 2048,
        "from {heap_before} KiB to {} KiB",
        heap_kib(&mount)
    );
    assert!(mount.counter("watches") < 100);
}

#[test]
fn a_client_that_hoards_descriptors_gets_an_error() {
    in_coherent_modes(|scratch| {
        scratch.host("mkdir -p a/b/c hoard; touch a/b/c/f; cd hoard; seq 2000 | xargs touch");
        let mount = scratch.mount_after(FEW_DESCRIPTORS, "");
        mount.py(include_str!("limits/a_client_that_hoards_descriptors_gets_an_error.py"));
        assert!(eventually(|| mount.counter("open_files") == 0));
    });
}

#[test]
fn a_client_that_hoards_open_directories_starves_nobody() {
    for flags in ["", "--without no-opendir"] {
        let scratch = roomy_scratch(Mode::USER);
        scratch.host("seq 2000 | xargs mkdir; mkdir -p a/b");
        scratch.mount_after(FEW_DESCRIPTORS, flags).py(include_str!(
            "limits/a_client_that_hoards_open_directories_starves_nobody.py"
        ));
    }
}

#[test]
fn a_client_that_hoards_lock_ranges_gets_an_error() {
    Scratch::new(Mode::ROOT).mount("").py(r#"
        fd = os.open("f", os.O_CREAT | os.O_RDWR)
        with refused(ENOLCK):
            for held in range(10100):
                fcntl.lockf(fd, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, 2 * (10100 - held))
        same(held, 10000)
        write("g", b"served")
        os.close(fd)
        fcntl.lockf(os.open("f", os.O_RDWR), fcntl.LOCK_EX | fcntl.LOCK_NB)
    "#);
}

#[test]
fn sixty_four_clients_all_finish() {
    in_every_mode(|scratch| {
        scratch
            .mount("")
            .py(include_str!("limits/sixty_four_clients_all_finish.py"));
    });
}

#[test]
fn a_rule_on_any_of_many_names_holds_for_the_file() {
    for mode in [Mode::ROOT, Mode::USER] {
        let scratch = Scratch::new(mode);
        scratch.host(
            r#"
            mkdir d
            for file in a b c; do put d/$file text; for n in {1..30}; do ln d/$file $file$n; done; done
            echo 'version = 1
            protect = "/d/a"' >"$OUT/policy"
            "#,
        );
        let mount = scratch.mount(r#"--policy "$OUT/policy""#);
        mount.py(include_str!("limits/a_rule_on_any_of_many_names_holds_for_the_file.py"));
    }
}

#[test]
fn patterns_beyond_the_limits_are_refused_and_those_within_them_work() {
    let scratch = Scratch::new(Mode::USER);
    scratch.host(
        r#"
        policy() { { echo 'version = 1'; echo 'hide = ['; seq -f '"n%g",' "$1"; echo ']'; } >"$OUT/policy"; }
        exits 2 rootbound check . --hide "$(printf %04097d 0)"
        contains "$output" "longer than 4096 bytes"
        exits 2 rootbound check . $(seq -f --protect=n%g 16385)
        contains "$output" "16385 patterns are too many"
        policy 16385
        exits 2 rootbound check . --policy "$OUT/policy"
        contains "$output" "line 2: 16385 patterns are too many"
        policy 16384
        touch n16384 n16385
        "#,
    );
    let mount = scratch.mount(r#"--policy "$OUT/policy" --protect "$(printf %04096d 0)""#);
    mount.sh("prints n16385 ls");
}
