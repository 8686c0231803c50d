//! The `pjdfstest` and `fsx` suites.

use std::collections::BTreeSet;
use std::fs;

use crate::support::{Mode, Scratch, have, in_every_mode, seed};

const PJDFSTEST_CONFIG: &str = r#"
[features]
posix_fallocate = {}
rename_ctime = {}
utime_now = {}
utimensat = {}

[settings]
naptime = 0.02
"#;

/// Whether a case may fail in a mount although it passes on the plain directory.
fn is_exempt(case: &str) -> bool {
    let makes_a_device = case.ends_with("::block") || case.ends_with("::char") || case.contains("_char_block");
    let makes_a_setgid_file = case == "chmod::clear_isgid_bit";
    // glibc assumes a limit of 127 links for every FUSE filesystem.
    let trusts_pathconf = case == "link::link_count_max";
    // These build random paths, and now and then fail on ext4 too.
    let is_erratic = case.ends_with("::enametoolong_path");
    makes_a_device || makes_a_setgid_file || trusts_pathconf || is_erratic
}

fn passed(report: &str) -> BTreeSet<&str> {
    assert!(report.contains("Summary"), "pjdfstest did not finish:\n{report}");
    report
        .lines()
        .filter_map(|line| line.strip_suffix(" ok"))
        .map(str::trim)
        .collect()
}

#[test]
fn pjdfstest_passes_what_it_passes_on_the_plain_directory() {
    if !have("pjdfstest") {
        return;
    }
    let scratch = Scratch::new(Mode::ROOT);
    fs::write(scratch.dir.join("pjdfstest.toml"), PJDFSTEST_CONFIG).unwrap();
    scratch.admin(
        r#"
        cd "$SCRATCH"
        printf '[dummy_auth]\nentries = [["nobody", "%s"], ["daemon", "daemon"]]\n' "$(id -gn nobody)" >>pjdfstest.toml
        mkdir plain other
        mount -t tmpfs tmpfs other
        "#,
    );
    let suite = r#"NO_COLOR=1 pjdfstest -c "$SCRATCH/pjdfstest.toml" -s "$SCRATCH/other" -p "$PWD" || true"#;

    // The suite's `link_count_max` makes 65,000 links, which can overlap with the run in the mount.
    let plain = scratch.spawn(&format!("cd ../plain; {suite}"));
    let mounted = ["", "--preset agent --hold"].map(|flags| scratch.mount(&format!("--allow-other {flags}")).sh(suite));
    let plain = plain.finish();
    mounted.iter().for_each(|mounted| compare(&plain, mounted));
}

fn compare(plain: &str, mounted: &str) {
    let expected = passed(plain);
    let actual = passed(mounted);
    assert!(
        expected.len() > 300,
        "too few cases pass on the plain directory:\n{plain}"
    );
    println!(
        "pjdfstest: {} pass on the plain directory, {} in the mount",
        expected.len(),
        actual.len()
    );
    let explain = |case: &&str| {
        let lines = mounted.lines().skip_while(|line| line.split(' ').next() != Some(case));
        lines.take(2).collect::<Vec<_>>().join("\n")
    };
    let lost: Vec<_> = expected
        .difference(&actual)
        .filter(|case| !is_exempt(case))
        .map(explain)
        .collect();
    assert!(lost.is_empty(), "these fail only in the mount:\n{}", lost.join("\n"));
}

const FSX_CONFIG: &str = include_str!("conformance/fsx.toml");

#[test]
fn fsx_finds_no_corruption() {
    if !have("fsx") {
        return;
    }
    let seed = seed();
    in_every_mode(|scratch| {
        fs::write(scratch.dir.join("fsx.toml"), FSX_CONFIG).unwrap();
        scratch.admin(r#"install "$(command -v fsx)" "$SCRATCH/bin""#);
        scratch.mount("").sh(&format!(
            r#"fsx -f "$SCRATCH/fsx.toml" -N 1000 -S {seed} -P "$OUT" f; cmp f "$SRC/f""#
        ));
    });
}

#[test]
fn a_running_program_is_not_emptied_by_an_open_that_fails() {
    let scratch = Scratch::new(Mode::USER);
    scratch.mount("").py(r#"
        import shutil, subprocess
        original = shutil.which("sleep")
        shutil.copy(original, "sleep")
        with subprocess.Popen(["./sleep", "10"]) as program:
            with refused(errno.ETXTBSY):
                os.open("sleep", os.O_RDONLY | os.O_TRUNC)
            program.kill()
        assert read("sleep") == read(original)
    "#);
}
