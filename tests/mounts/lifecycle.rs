//! Starting and stopping.

use rustix::process::Signal;

use crate::support::{Mode, Scratch, in_every_mode, is_mounted};

fn as_root_and_user(test: impl Fn(&Scratch)) {
    for mode in [Mode::ROOT, Mode::USER] {
        test(&Scratch::new(mode));
    }
}

#[test]
fn mount_returns_once_it_serves_and_unmount_ends_the_daemon() {
    as_root_and_user(|scratch| {
        // Capturing the output also shows that the daemon lets go of its parent's pipes.
        scratch.host(r#"put f hello; exits 0 rootbound mount "$SRC" "$MNT"; holds "$MNT/f" hello"#);
        let pid = &scratch.status()[0]["pid"];
        scratch.host(&format!(
            r#"
            put "$MNT/g" back
            holds g back
            rootbound unmount "$MNT"
            fails mounted "$MNT"
            test -d "$MNT"
            eventually fails grep '^State:.[^Z]' /proc/{pid}/status
            "#
        ));
        assert!(scratch.status().is_empty());
    });
}

#[test]
fn the_roots_filesystem_is_free_when_unmount_returns() {
    Scratch::new(Mode::ROOT).host(include_str!(
        "lifecycle/the_roots_filesystem_is_free_when_unmount_returns.sh"
    ));
}

#[test]
fn a_users_mount_belongs_to_that_user_alone() {
    let scratch = Scratch::new(Mode::USER);
    scratch
        .mount("")
        .sh(r#"touch f; prints "$(id -u):$(id -g)" stat -c %u:%g "$SRC/f"; test -O /proc/$DAEMON"#);
    let _mount = scratch.mount("");
    scratch.admin(r#"refused EACCES ls "$MNT""#);
}

#[test]
fn awkward_paths_mount_writable() {
    as_root_and_user(|scratch| {
        scratch.host(include_str!("lifecycle/awkward_paths_mount_writable.sh"));
    });
}

#[test]
fn a_symlink_as_root_or_mount_point_is_refused_with_the_real_path() {
    as_root_and_user(|scratch| {
        scratch.host(
            r#"
            cd "$OUT"
            ln -s ../src root
            ln -s ../mnt point
            for slash in "" /; do
                exits 2 rootbound mount "root$slash" "$MNT"
                contains "$output" "$SRC"
                exits 2 rootbound mount "$SRC" "point$slash"
                contains "$output" "$MNT"
            done
            fails mounted "$MNT"
            "#,
        );
    });
}

#[test]
fn a_mount_point_in_the_root_is_refused() {
    as_root_and_user(|scratch| {
        scratch.host(
            r#"
            mkdir d
            ln -s "$SRC" "$OUT/root"
            for point in "$SRC" "$SRC/d" "$SRC/missing" "$OUT/root/d" "$MNT/../src/d"; do
                exits 2 rootbound mount "$SRC" "$point"
            done
            prints d ls
            "#,
        );
    });
}

#[test]
fn bad_input_is_named_and_leaves_nothing_behind() {
    as_root_and_user(|scratch| {
        scratch.host(include_str!(
            "lifecycle/bad_input_is_named_and_leaves_nothing_behind.sh"
        ));
    });
}

#[test]
fn a_mount_point_above_the_root_is_refused() {
    as_root_and_user(|scratch| {
        scratch.host(
            r#"
            mkdir -p "$MNT/deep/project"; ln -s "$MNT" "$OUT/link"
            for point in "$MNT" "$MNT/deep" "$OUT/link/deep"; do
                exits 2 timeout -s KILL 20 rootbound mount "$MNT/deep/project" "$point"
                contains "$output" "holds the root"
            done
            fails mounted "$MNT"
            "#,
        );
    });
}

#[test]
fn too_few_descriptors_are_refused_and_the_stated_need_is_enough() {
    as_root_and_user(|scratch| {
        scratch.host(
            r#"
            for limit in 8 20 255; do
                exits 2 prlimit --nofile=$limit rootbound mount "$SRC" "$MNT"
                contains "$output" "needs 256 file descriptors, and the hard limit is $limit"
                fails mounted "$MNT"
            done
            "#,
        );
        let mount = scratch.mount_after("ulimit -n 256", "--preset agent");
        mount.sh("mkdir -p d/{1..300}; for i in {1..300}; do put d/$i/f x; done; cp -a d e; diff -r d e");
    });
}

#[test]
fn a_failed_mount_reports_the_real_error() {
    let scratch = Scratch::new(Mode::USER);
    // A user may not mount on a directory that the user cannot write to.
    scratch.admin(r#"chown root "$MNT""#);
    scratch.host(
        r#"
        fails rootbound mount "$SRC" "$MNT"
        [[ $output == *"write access"* || $output == *"Permission denied"* ]] || fail "$output"
        fails mounted "$MNT"
        "#,
    );
    assert!(scratch.status().is_empty());
}

#[test]
fn a_live_mount_is_not_replaced() {
    as_root_and_user(|scratch| {
        let mount = scratch.mount("");
        mount.sh(r#"put f first; fails rootbound mount "$OUT" "$MNT"; holds "$MNT/f" first"#);
        mount.unmount();
    });
}

#[test]
fn unmount_leaves_other_filesystems_alone() {
    Scratch::new(Mode::ROOT).admin(
        r#"
        fails rootbound unmount "$MNT"
        contains "$output" "$MNT"
        mount -t tmpfs tmpfs "$MNT"
        fails rootbound unmount "$MNT"
        mounted "$MNT"
        "#,
    );
}

#[test]
fn sigterm_and_sigint_unmount_cleanly() {
    as_root_and_user(|scratch| {
        for signal in [Signal::TERM, Signal::INT] {
            let point = scratch.dir.join("created");
            let mut mount = scratch.mount_at(&scratch.src, &point, "");
            mount.sh("put f written");
            mount.signal(signal);
            assert_eq!(mount.wait().code(), Some(0));
            assert!(!is_mounted(&point) && !point.exists());
            assert!(scratch.status().is_empty());
        }
    });
}

#[test]
fn sigterm_unmounts_a_busy_mount() {
    as_root_and_user(|scratch| {
        let mut mount = scratch.mount("");
        mount.sh(r#"kill -TERM $DAEMON; eventually fails mounted "$MNT""#);
        assert_eq!(mount.wait().code(), Some(0));
    });
}

#[test]
fn an_outside_unmount_ends_the_daemon() {
    as_root_and_user(|scratch| {
        let mut mount = scratch.mount("");
        scratch.host(r#"fusermount3 -u "$MNT""#);
        assert_eq!(mount.wait().code(), Some(0));
        assert!(scratch.status().is_empty());
    });
}

#[test]
fn a_busy_mount_stays_until_it_is_unmounted_lazily() {
    as_root_and_user(|scratch| {
        let mut mount = scratch.mount("");
        mount.sh(r#"
            put f served
            exits 4 rootbound unmount "$MNT"
            contains "$output" --lazy
            mounted "$MNT"
            rootbound unmount --lazy "$MNT"
            fails mounted "$MNT"
            holds f served
        "#);
        assert_eq!(mount.wait().code(), Some(0));
    });
}

#[test]
fn a_created_mount_point_is_removed_again() {
    as_root_and_user(|scratch| {
        let point = scratch.dir.join("created");
        scratch.mount_at(&scratch.src, &point, "").unmount();
        assert!(!point.exists());
        scratch.mount("").unmount();
        assert!(scratch.mnt.is_dir());
    });
}

#[test]
fn read_only_refuses_every_change() {
    in_every_mode(|scratch| {
        scratch.host("mkdir d; put f hello; ln -s f l");
        scratch.mount("--read-only").sh(r#"
            holds l hello
            for change in "put f x" "put new x" "rm f" "rmdir d" "mkdir e" "mv f g" "ln f g" "ln -s f g" "mkfifo p" \
                "chmod 600 f" "touch f" "truncate -s 0 f" "setfattr -n user.a -v b f"; do
                refused EROFS $change
            done
            holds "$SRC/f" hello
        "#);
    });
}

#[test]
fn read_only_holds_when_the_mount_is_remounted_writable() {
    let scratch = Scratch::new(Mode::ROOT);
    scratch.host("put f hello");
    scratch.mount("--read-only").sh(r#"
        mount --internal-only -o remount,rw "$MNT"
        for change in "put f x" "put new x" "rm f" "mkdir d" "chmod 600 f"; do refused EROFS $change; done
        holds "$SRC/f" hello
    "#);
}

#[test]
fn a_refusal_says_what_who_why_and_the_remedy() {
    as_root_and_user(|scratch| {
        scratch.host(include_str!("lifecycle/a_refusal_says_what_who_why_and_the_remedy.sh"));
    });
}

#[test]
fn a_hostile_name_cannot_forge_log_lines() {
    let scratch = Scratch::new(Mode::ROOT);
    let mount = scratch.mount("");
    mount.sh(r#"refused EPERM ln -s $'../x\nforged\e[2J' $'l\nforged\e[2J'; logged "refused symlink""#);
    let log = mount.log();
    assert!(!log.contains("\nforged") && !log.contains("\x1b[2J"), "{log:?}");
    assert_eq!(mount.counter("refusals"), 1);
}
