//! `rootbound log` and `--audit-log`.

use serde_json::{Value, json};

use crate::support::{Mode, Mount, Scratch, eventually, with_and_without_overlay};

fn parse(lines: &str) -> Vec<Value> {
    lines
        .lines()
        .map(|line| serde_json::from_str(line).expect("each line is JSON"))
        .collect()
}

fn events(mount: &Mount<'_>) -> Vec<Value> {
    parse(&mount.sh(r#"rootbound log --json "$MNT""#))
}

#[test]
fn a_refusal_is_shown_and_kept_in_this_format() {
    let scratch = Scratch::new(Mode::USER);
    let mount = scratch.mount(r#"--audit-log "$SRC/audit""#);
    assert!(events(&mount).is_empty());
    let pid = mount.sh("ln -s /usr/bin/env tool & echo $!; wait $! || true");
    let shown = events(&mount);
    let time = shown[0]["time"].as_str().unwrap();
    assert!(
        time.parse::<jiff::Timestamp>()
            .unwrap()
            .duration_until(jiff::Timestamp::now())
            .as_secs()
            .abs()
            < 600
    );
    let expected = json!({
        "version": 1, "seq": 1, "time": time, "severity": "normal", "count": 1, "root": scratch.src, "run": null,
        "operation": "symlink", "path": "tool", "target": "/usr/bin/env",
        "process": {"pid": pid.trim().parse::<u32>().unwrap(), "command": "ln"},
        "rule": "escaping-link", "reason": "the target is outside the root",
        "remedy": "to allow it, mount with --allow-link-to /usr/bin (for regular files only)",
    });
    assert_eq!(shown, [expected]);
    assert_eq!(parse(&scratch.host("cat audit")), shown);

    let text = mount.sh(r#"rootbound log "$MNT""#);
    for part in [
        time,
        "escaping-link",
        "symlink tool -> /usr/bin/env",
        pid.trim(),
        "--allow-link-to /usr/bin",
    ] {
        assert!(text.contains(part), "{part} is not in {text}");
    }
    mount.sh("refused EPERM put audit forged; refused EPERM rm -f audit");
    mount.unmount();
    scratch
        .mount(r#"--audit-log "$SRC/audit""#)
        .sh(r"fails ln -s .. $'a\n\e[2J\xff'");
    let kept = parse(&scratch.host("cat audit"));
    assert_eq!((kept.len(), &kept[3]["path"]), (4, &json!(r"a\n\u{1b}[2J\xff")));
}

#[test]
fn follow_prints_each_refusal_once_and_ends_with_the_mount() {
    let scratch = Scratch::new(Mode::USER);
    let mount = scratch.mount("--protect '*'");
    mount.sh("fails mkdir before");
    let follower = scratch.spawn(r#"rootbound log --follow --json "$MNT""#);
    assert!(eventually(|| follower.stdout().contains("before")));
    mount.sh("fails mkdir after");
    assert!(eventually(|| follower.stdout().contains("after")));
    mount.unmount();
    let paths: Vec<_> = parse(&follower.finish())
        .iter()
        .map(|event| event["path"].clone())
        .collect();
    assert_eq!(paths, ["before", "after"]);
}

#[test]
fn links_to_sensitive_targets_are_marked() {
    let scratch = Scratch::new(Mode::USER);
    scratch.host("ln -s ../out/.kube/config old");
    let mount = scratch.mount("");
    mount.sh(r#"
        for target in "$OUT"/{.ssh/id_ed25519,.aws/credentials,docker.sock} ../../../../etc/sudoers ../out/canary; do
            refused EPERM ln -s "$target" link
        done
        fails readlink old
        contains "$(rootbound log "$MNT")" "[high severity]"
    "#);
    let events = events(&mount);
    let severities: Vec<_> = events.iter().map(|event| &event["severity"]).collect();
    assert_eq!(severities, ["high", "high", "high", "high", "normal", "high"]);
    assert!(!events[0]["remedy"].as_str().unwrap().contains("--allow-link-to"));
}

#[test]
fn disguised_traversals_are_ordinary_names_and_notices() {
    let scratch = Scratch::new(Mode::USER);
    let mount = scratch.mount("");
    mount.sh("mkdir -p a/b; put a/b/../f x; ln -s ../f a/b/l; holds a/../a/b/l x; put 100% x; put ..data x");
    assert!(events(&mount).is_empty());

    let names = r"%2e%2e %252e%252e%252fx %c0%ae%c0%ae $'\xc0\xae\xc0\xae' ．． ....";
    mount.sh(&format!(
        r#"for name in {names}; do mkdir "$name"; put "$name/f" x; holds "$SRC/$name/f" x; done"#
    ));
    let events = events(&mount);
    assert!(events.iter().all(|event| event["severity"] == "notice"));
    assert_eq!((events.len(), mount.counter("refusals")), (6, 0));
}

#[test]
fn a_flood_is_counted_and_does_not_drown_what_matters() {
    let scratch = Scratch::new(Mode::ROOT);
    let mount = scratch.mount(r#"--audit-log "$OUT/audit""#);
    mount.py(r#"
        for n in range(5001):
            with refused(EPERM):
                os.symlink("../out/id_rsa" if n == 4000 else "../" + "x/" * 2000, f"link{n}")
    "#);
    let events = events(&mount);
    assert_eq!(
        events.iter().map(|event| event["count"].as_u64().unwrap()).sum::<u64>(),
        5001
    );
    assert_eq!(mount.counter("refusals"), 5001);
    assert!(events.len() < 2000 && events.iter().all(|event| event.to_string().len() < 2000));
    assert!(events.iter().any(|event| event["path"] == "link4000"));
    assert_eq!(parse(&scratch.host(r#"cat "$OUT/audit""#)), events);
}

#[test]
fn a_hidden_file_that_keeps_a_directory_from_being_removed_is_named() {
    with_and_without_overlay(|scratch| {
        scratch.host("mkdir -p api/src; put api/.env secret; put api/src/main.py x");
        let mount = scratch.mount("--preset agent");
        // The caller can see what is in the way here, so no rule is to blame.
        mount.sh("fails rmdir api api/src");
        assert!(events(&mount).is_empty());

        mount.sh(r#"fails rm -rf api; contains "$output" "Directory not empty"; prints "" ls -A api"#);
        let [event] = &events(&mount)[..] else {
            panic!("not one refusal: {}", mount.log());
        };
        assert_eq!((&event["operation"], &event["path"]), (&json!("rmdir"), &json!("api")));
        assert_eq!(event["rule"], "preset agent: environment file");
        assert!(event["reason"].as_str().unwrap().contains("api/.env"), "{event}");
        assert!(event["remedy"].as_str().unwrap().contains("'!/api/.env'"), "{event}");
        scratch.host("holds api/.env secret");
    });
}
