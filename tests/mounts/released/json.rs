//! The fields, types and named values of what `--json` prints.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{as_array, assert_holds, scratch};
use crate::support::Mode;

#[test]
fn status() {
    let scratch = scratch(Mode::ROOT);
    assert_eq!(scratch.host("rootbound status --json").trim(), "[]");
    let mut mount = scratch.mount("--hide a --protect b --preset agent --cache exclusive");
    let serving = json!([{
        "id": "<string>", "mountpoint": scratch.mnt, "root": scratch.src, "pid": mount.pid(), "state": "serving",
        "cache": "exclusive", "rules": {"hide": ["a"], "protect": ["b"], "preset": "agent"},
        "features": "<object>", "counters": "<object>", "log": null,
    }]);
    assert_holds(&scratch.host("rootbound status --json"), serving);

    mount.signal(Signal::KILL);
    mount.wait();
    let dead = json!([{"mountpoint": scratch.mnt, "root": scratch.src, "state": "dead", "counters": "<object>"}]);
    assert_holds(&scratch.host("rootbound status --json"), dead);

    let detached = scratch.host(
        r#"
        rootbound unmount "$MNT"
        rootbound mount . "$MNT"
        exec 3<"$MNT"
        rootbound unmount --lazy "$MNT"
        rootbound status --json
        "#,
    );
    assert_holds(&detached, json!([{"state": "detached", "log": "<string>"}]));
}

#[test]
fn check() {
    let scratch = scratch(Mode::USER);
    scratch.admin(
        r#"
        mkdir a nested; mkdir -m 0 closed; mount -t tmpfs tmpfs nested
        ln -s ../out $'esc\\ape\n\e\xff'; ln -s a/../f interior
        mknod null c 1 3; install -m 4755 /dev/null setuid
        ln "$OUT/canary" shared; touch secret; ln secret twin
        "#,
    );
    let expected = json!([
        {"kind": "escaping-link", "path": r"esc\\ape\n\u{1b}\xff", "target": "../out", "detail": "<string>"},
        {"kind": "interior-dotdot", "path": "interior", "target": "a/../f", "detail": "<string>"},
        {"kind": "nested-mount", "path": "nested", "detail": "<string>"},
        {"kind": "device", "path": "null", "detail": "<string>"},
        {"kind": "setuid", "path": "setuid", "detail": "<string>"},
        {"kind": "outside-hard-link", "path": "shared", "detail": "<string>"},
        {"kind": "hard-link-past-rule", "path": "twin", "target": "secret", "detail": "<string>"},
        {"kind": "unreadable", "path": "closed", "detail": "<string>"},
    ]);
    assert_holds(
        &scratch.host("rootbound check --json --hard-links share --hide secret . || same $? 1"),
        expected,
    );
}

#[test]
fn explain() {
    let scratch = scratch(Mode::ROOT);
    scratch.host("git init -q; touch f; ln -s ../out escape");
    let explain = |path: &str, access: &str, rule: Value, remedy: Value| {
        let expected = json!({"path": path, "access": access, "rule": rule, "reasons": ["<string>"], "remedy": remedy});
        assert_holds(
            &scratch.host(&format!(r#"rootbound explain --json "$MNT" {path}"#)),
            expected,
        );
    };
    let any = || json!("<string>");
    let mount = scratch.mount("--preset agent --hide secret --protect pinned");
    explain("f", "writable", Value::Null, Value::Null);
    explain("secret", "hidden", json!("--hide secret"), any());
    explain("pinned", "protected", json!("--protect pinned"), any());
    explain(".git/config", "git-config", any(), any());
    explain("escape", "refused", json!("escaping-link"), any());
    assert_holds(
        &mount.sh(r#"rootbound explain --json "$MNT" ../out"#),
        json!({"access": "outside"}),
    );
    mount.unmount();
    assert_holds(
        &scratch.mount("--read-only").sh(r#"rootbound explain --json "$MNT" f"#),
        json!({"access": "read-only"}),
    );
}

#[test]
fn log_and_the_audit_log() {
    let scratch = scratch(Mode::ROOT);
    // A file that the release began is continued, and its lines are left as they are.
    let (audit_log, earlier) = (scratch.out.join("audit.jsonl"), include_str!("audit.jsonl"));
    std::fs::write(&audit_log, earlier).unwrap();
    let mount = scratch.mount(r#"--protect /pinned --audit-log "$OUT/audit.jsonl""#);
    let log = mount.sh(r#"
        fails ln -s ../out/.ssh/id_rsa esc; fails touch pinned; fails stat %2e%2e
        rootbound log --json "$MNT"
    "#);
    mount.unmount();
    let content = std::fs::read_to_string(audit_log).unwrap();
    let appended = content.strip_prefix(earlier).expect("the earlier lines are kept");

    // The same three events were recorded then. Only the times, the pids and the sentences may differ.
    let mut expected: Value = serde_json::from_str(&as_array(earlier)).unwrap();
    for event in expected.as_array_mut().unwrap() {
        event["process"]["pid"] = json!("<number>");
        for field in ["time", "reason", "remedy"] {
            event[field] = json!("<string>");
        }
    }
    for lines in [log.as_str(), appended] {
        assert_holds(&as_array(lines), expected.clone());
        let first: Value = serde_json::from_str(lines.lines().next().unwrap()).unwrap();
        let time = first["time"].as_str().unwrap();
        assert!(time.ends_with('Z') && time.parse::<jiff::Timestamp>().is_ok(), "{time}");
    }
}

#[test]
fn diff() {
    let scratch = scratch(Mode::ROOT);
    scratch.host("mkdir old; echo base | tee old/f edited gone retyped lost");
    let mount = scratch.mount(r#"--overlay "$SCRATCH/over""#);
    mount.sh("echo more | tee -a edited lost added; rm gone retyped; ln -s edited retyped; mv old new");
    mount.unmount();
    let diff = scratch.host(r#"echo host >>edited; echo host >added; rm lost; rootbound diff --json "$SCRATCH/over""#);

    let file = |size: u64| json!({"type": "file", "mode": "0644", "size": size, "target": null});
    let link = json!({"type": "symlink", "mode": "0777", "size": null, "target": "edited"});
    let directory = json!({"type": "directory", "mode": "0755", "size": null, "target": null});
    let expected = json!([
        {"path": "gone", "status": "deleted", "from": null, "old": file(5), "new": null,
         "lines_added": 0, "lines_removed": 1, "conflict": null},
        {"path": "edited", "status": "changed", "old": file(10), "new": file(10),
         "lines_added": 1, "lines_removed": 1, "conflict": "changed"},
        {"path": "retyped", "status": "replaced", "old": file(5), "new": link},
        {"path": "new", "status": "renamed", "from": "old", "old": directory, "new": directory},
        {"path": "added", "conflict": "made"},
        {"path": "lost", "status": "added", "old": null, "conflict": "deleted"},
    ]);
    assert_holds(&diff, expected);
}

#[test]
fn doctor() {
    let scratch = scratch(Mode::USER);
    let healthy = json!([{"name": "fuse-device", "verdict": "ok", "detail": "<string>", "remedy": null}]);
    assert_holds(&scratch.host("rootbound doctor --json || same $? 1"), healthy);

    // The test's mount namespace has a device node of its own.
    scratch.admin(r#"touch "$OUT/closed"; chmod 0 "$OUT/closed"; mount --bind "$OUT/closed" /dev/fuse"#);
    let report = scratch.host("code=0; rootbound doctor --json || code=$?; same $code 1");
    let broken = json!([{"name": "fuse-device", "verdict": "fail", "detail": "<string>", "remedy": "<string>"}]);
    assert_holds(&report, broken);
    for entry in serde_json::from_str::<Vec<Value>>(&report).unwrap() {
        assert_holds(&entry.to_string(), json!({"name": "<string>", "detail": "<string>"}));
        assert!(["ok", "note", "fail"].contains(&entry["verdict"].as_str().unwrap()));
    }
}
