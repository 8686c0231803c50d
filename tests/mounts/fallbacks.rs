//! Kernels that lack a feature, as `--without` imitates them.

use crate::caching::assert_host_edits_show;
use crate::support::{Mode, Mount, Scratch};

const FEATURES: [&str; 10] = [
    "passthrough",
    "expire-only",
    "expire-missing",
    "direct-mmap",
    "no-opendir",
    "readdirplus",
    "symlink-cache",
    "open-regular",
    "landlock",
    "inotify",
];

fn assert_works_and_contains(mount: &Mount) {
    mount.sh(include_str!("fallbacks/assert_works_and_contains.sh"));
}

fn assert_copes_without(features: &[&str]) {
    let scratch = Scratch::new(Mode::ROOT);
    let mount = scratch.mount(
        &features
            .iter()
            .map(|feature| format!(" --without {feature}"))
            .collect::<String>(),
    );
    let status = mount.status();
    for feature in features {
        let reported = status["features"]
            .get(feature)
            .or(status["features"].get(feature.replace('-', "_")));
        assert_eq!(reported, Some(&false.into()), "{feature} in {status}");
    }
    assert_works_and_contains(&mount);
    assert_host_edits_show(&mount);
}

#[test]
fn each_feature_can_be_missing() {
    for feature in FEATURES {
        println!("without {feature}");
        assert_copes_without(&[feature]);
    }
}

#[test]
fn all_features_can_be_missing() {
    assert_copes_without(&FEATURES);
}

#[test]
fn a_users_daemon_manages_without_passthrough() {
    let scratch = Scratch::new(Mode::USER);
    let mount = scratch.mount("");
    assert_works_and_contains(&mount);
    assert_eq!(mount.status()["features"]["passthrough"], false);
}

#[test]
fn a_missing_name_is_soon_asked_for_again_where_the_kernel_cannot_be_told_of_it() {
    for mode in [Mode::ROOT, Mode::USER] {
        let scratch = Scratch::new(mode);
        let mount = scratch.mount("--without expire-missing");
        let lookups = || mount.status()["counters"]["requests"]["lookup"].as_u64().unwrap_or(0);
        let before = lookups();
        mount.py("for _ in range(20): time.sleep(0.02); assert not os.path.exists('late')");
        assert!(lookups() >= before + 20, "the kernel has kept a missing name");
        mount.sh(r#"absent late; put "$SRC/late" here; eventually holds late here"#);
    }
}

#[test]
fn a_mount_on_an_untested_kernel_says_so_and_serves() {
    let scratch = Scratch::new(Mode::USER);
    assert!(!scratch.mount("").log().contains("untested"));
    // With this personality the kernel reports itself as 2.6.
    let setup = r#"exec setarch --uname-2.6 rootbound mount --foreground "$ROOT" "$MNT""#;
    scratch
        .mount_after(setup, "")
        .sh("logged 'Linux 2.6 is untested'; logged 'use Linux 6.1 or later'; put f here; holds f here");
}
