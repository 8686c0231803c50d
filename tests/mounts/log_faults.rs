//! Logs that nobody reads, and logs on a full disk.

use rustix::process::Signal;

use crate::support::{Mode, Mount, Scratch, eventually, is_mounted};

/// The flag of each log, and its name among the counters.
const LOGS: [(&str, &str); 2] = [("--log-file", "log"), ("--audit-log", "audit_log")];

fn lost(mount: &Mount, log: &str) -> u64 {
    mount.status()["counters"]["lost_lines"][log].as_u64().unwrap()
}

/// Makes 400 refusals, of two severities so that none is summed up as a flood. Escaped, they fill over 2 MB of log.
fn refuse_at_length(mount: &Mount) {
    mount.py(r#"
        for n in range(400):
            with refused(EPERM):
                target = "../out/" + "\x01" * 200 + ("/" + "\x01" * 200) * 4 + ("/id_rsa" if n % 2 else "/x")
                os.symlink(target, f"link{n}")
    "#);
}

#[test]
fn a_stopped_reader_stalls_nothing_and_what_it_missed_is_counted() {
    for (mode, (flag, log)) in [Mode::ROOT, Mode::USER]
        .into_iter()
        .flat_map(|mode| LOGS.map(|log| (mode, log)))
    {
        let scratch = Scratch::new(mode);
        scratch.host(r#"mkfifo "$OUT/pipe""#);
        let reader = scratch.spawn(r#"exec cat "$OUT/pipe""#);
        let mount = scratch.mount(&format!(r#"{flag} "$OUT/pipe""#));
        reader.signal(Signal::STOP);
        refuse_at_length(&mount);
        mount.sh(r#"put f x; holds f x; contains "$(rootbound log "$MNT")" link399"#);
        let missed = lost(&mount, log);
        assert!(missed > 0);
        mount.sh(&format!(r#"rootbound status | grep "lost .*{missed} ""#));

        reader.signal(Signal::CONT);
        let report = format!("could not be written: {missed}\n");
        assert!(eventually(|| (reader.stdout() + &mount.log()).contains(&report)));
        assert_eq!(reader.stdout().matches("../out/").count() as u64 + missed, 400);
        mount.sh("fails ln -s .. afterwards");
        assert!(eventually(|| reader.stdout().contains("afterwards")));
    }
}

#[test]
fn a_daemon_whose_standard_error_is_not_read_still_ends() {
    for by_signal in [false, true] {
        let scratch = Scratch::new(Mode::USER);
        let mut mount = scratch.mount_after(r#"mkfifo "$OUT/pipe"; exec 2<>"$OUT/pipe""#, "--audit-log /dev/stderr");
        refuse_at_length(&mount);
        if by_signal {
            mount.signal(Signal::TERM);
            assert!(mount.wait().success() && !is_mounted(&scratch.mnt));
        } else {
            mount.unmount();
        }
    }
}

#[test]
fn a_reader_that_has_gone_costs_only_the_lines() {
    for (flag, log) in LOGS {
        let scratch = Scratch::new(Mode::USER);
        scratch.host(r#"mkfifo "$OUT/pipe""#);
        let reader = scratch.spawn(r#"exec cat "$OUT/pipe""#);
        let mount = scratch.mount(&format!(r#"{flag} "$OUT/pipe""#));
        drop(reader);
        mount.sh("for n in 1 2 3; do refused EPERM ln -s .. up; done; put f x");
        assert!(eventually(|| lost(&mount, log) >= 3));
    }
}

#[test]
fn waiting_for_a_logs_first_reader_can_be_interrupted() {
    Scratch::new(Mode::USER).host(
        r#"
        mkfifo "$OUT/pipe"
        exits 124 timeout --kill-after 10 1 rootbound mount --foreground "$SRC" "$MNT" --audit-log "$OUT/pipe"
        fails mounted "$MNT"
        "#,
    );
}

#[test]
fn a_full_disk_tears_one_line_of_the_audit_log_and_no_other() {
    // The torn line may be found by the daemon that wrote it, by one that cannot read the file, or by the next one.
    for (permissions, mounts_again) in [(600, false), (200, false), (600, true)] {
        let scratch = Scratch::new(Mode::USER);
        scratch.admin(r#"mkdir "$OUT/disk"; mount -t tmpfs -o size=256K,mode=777 tmpfs "$OUT/disk""#);
        scratch.host(&format!(r#"install -m {permissions} /dev/null "$OUT/disk/audit""#));
        let flags = r#"--audit-log "$OUT/disk/audit""#;
        let mut mount = scratch.mount(flags);
        mount.sh(r#"
            fails ln -s .. before
            eventually test -s "$OUT/disk/audit"
            refused ENOSPC dd if=/dev/zero of="$OUT/disk/filler"
            # The first of these is longer than what is left of the file's last page.
            for n in {1..20}; do refused EPERM ln -s "../$(printf '\1%.0s' {1..1000})" during; done
            logged "cannot write to the audit log: No space left"
        "#);
        if mounts_again {
            mount.unmount();
            mount = scratch.mount(flags);
        }
        mount.sh(r#"rm "$OUT/disk/filler"; fails ln -s .. after"#);
        mount.unmount();

        let audit = std::fs::read_to_string(scratch.out.join("disk/audit")).unwrap();
        let path = |line| serde_json::from_str::<serde_json::Value>(line).map(|event| event["path"].to_string());
        let mut paths = Vec::from_iter(audit.lines().map(|line| path(line).unwrap_or("torn".into())));
        paths.retain(|path| path != r#""during""#);
        assert_eq!(paths, [r#""before""#, "torn", r#""after""#]);
    }
}
