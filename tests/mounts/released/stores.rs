//! The stores of held changes, of undo, of homes, of scratch directories and of hosts, as the release left them.
//!
//! `stores/work.sh` is what it was made to do. Between them its logs have every kind of step that it could write.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::UNIX_EPOCH;

use foldhash::quality::FixedState;
use serde_json::json;

use super::{assert_holds, scratch};
use crate::support::{Mode, Scratch, have};

/// Asserts that a sandbox has all that the last one had.
const RUNS_AS_BEFORE: &str = r#"
    agent '
        for f in .env .mcp.json .vscode/link application/.envrc .vscode/$(printf "\377"); do [ "$(cat $f)" = held ]; done
        [ ! -e .idea ]; [ -x .git/hooks/pre-commit ]; [ "$(git config core.pager)" = held ]
        [ "$(cat .env.production)" = "$(printf "base of .env.production\nheld")" ]
        [ "$(cat built/f ~/link | xargs)" = "built login" ]; [ -L built/link ]' --scratch built
    contains "$(rootbound hosts)" '"localhost:5432"'
    contains "$(rootbound changes --since 1 deleted)" '-base of deleted'
"#;

fn unpacked() -> Option<Scratch> {
    unpack(include_str!("stores/stores.jsonl"))
}

pub(super) fn unpack(fixture: &str) -> Option<Scratch> {
    let scratch = have("bwrap").then(|| scratch(Mode::USER))?;
    let scripts = scratch.dir.join("scripts");
    std::fs::write(scripts.join("listing.py"), include_str!("stores/listing.py")).unwrap();
    std::fs::write(scripts.join("stores.jsonl"), fixture).unwrap();
    scratch.host("cd ../scripts; python3 listing.py root $PWD/stores.jsonl");
    let mut births = BTreeMap::new();
    add_births(&scratch.src, &mut births);
    std::fs::write(scratch.out.join("births"), json!(births).to_string()).unwrap();
    scratch.host("cd ../scripts; python3 listing.py stores $PWD/stores.jsonl");
    Some(scratch)
}

/// For each inode number, the digest of the birth time and type by which a log of the release knows the file.
fn add_births(path: &Path, births: &mut BTreeMap<u64, u32>) {
    let found = path.symlink_metadata().unwrap();
    let is_overlayfs = rustix::fs::statfs(path.parent().unwrap()).unwrap().f_type as u32 == 0x794c_7630;
    let birth = match found.created().map(|time| time.duration_since(UNIX_EPOCH).unwrap()) {
        Ok(birth) if !is_overlayfs => Some((birth.as_secs() as i64, i64::from(birth.subsec_nanos()))),
        _ => None,
    };
    let digest = FixedState::default().hash_one((birth, found.mode() & libc::S_IFMT));
    births.insert(found.ino(), digest as u32);
    if found.is_dir() {
        for entry in path.read_dir().unwrap() {
            add_births(&entry.unwrap().path(), births);
        }
    }
}

/// `is NAME` asserts that the root is as it was at that checkpoint.
#[track_caller]
pub(super) fn sh(scratch: &Scratch, script: &str) -> String {
    let is = r#"is() { diff "$OUT/$1" <(tree) >&2; }"#;
    scratch.host(&format!("{}\n{is}\n{script}", include_str!("stores/helpers.sh")))
}

#[test]
fn all_of_them_are_listed() {
    let Some(scratch) = unpacked() else { return };
    let change = |path: &str, status: &str| json!({"path": path, "status": status});
    let held = json!([
        change(".env", "changed"),
        change(".env.production", "changed"),
        change(".git/config", "changed"),
        change(".git/hooks/pre-commit", "added"),
        change(".idea", "deleted"),
        change(".idea/f", "deleted"),
        {"path": ".mcp.json", "status": "changed", "conflict": null},
        change(".vscode/link", "added"),
        change(r".vscode/\xff", "added"),
        change("application/.envrc", "added"),
    ]);
    assert_holds(&sh(&scratch, "rootbound held --json"), held);
    sh(&scratch, r#"prints 10 eval 'rootbound held | wc -l'"#);
    let history = json!([
        {"id": "1", "name": "job", "command": "run /bin/bash", "live": false},
        {"id": "1.1", "name": "half"},
        {"id": "2", "name": null},
        {"id": "3", "paths": 1},
        {"id": "4", "paths": 1},
    ]);
    let listed = sh(&scratch, "rootbound history --json");
    assert_holds(&listed, history);
    let root = scratch.src.to_str().unwrap();
    let places = json!([{"root": root, "path": "built"}, {"root": root, "path": b"app/odd\xff"}]);
    assert_holds(&sh(&scratch, "rootbound scratch --json"), places);
    assert_holds(&sh(&scratch, "rootbound homes --json"), json!([{"name": "shell"}]));
}

#[test]
fn a_run_goes_on_with_them_and_they_can_be_removed() {
    let Some(scratch) = unpacked() else { return };
    sh(&scratch, RUNS_AS_BEFORE);
    sh(
        &scratch,
        r#"
        rootbound hosts >../policy; rootbound run --policy ../policy -- true
        mkdir app; prints odd agent 'cat app/odd*/f' --scratch $'app/odd\xff'; rmdir app
        agent 'rm edited; echo later >.mcp.json'; rootbound undo; is now
        contains "$(rootbound held diff .mcp.json)" $'-base of .mcp.json\n+later'
        rootbound scratch remove .; rootbound homes remove shell
        prints '' find ~/.local/state/rootbound/{homes,scratch} -mindepth 1
        "#,
    );
}

#[test]
fn what_is_held_is_shown_and_accepted() {
    let Some(scratch) = unpacked() else { return };
    sh(
        &scratch,
        r#"
        # The review that the release began has shown this one.
        rootbound held accept .mcp.json; holds .mcp.json held
        shown=$(rootbound held diff)
        for part in $'+#!/bin/sh' core.pager '-base of .idea/f' +tasks.json; do contains "$shown" "$part"; done
        [[ $shown != *"host's secret"* ]]
        exits 1 rootbound held accept; rootbound held accept --force; prints '[]' rootbound held --json
        for f in .env .vscode/link .vscode/$'\xff' application/.envrc; do holds $f held; done
        holds .envrc 'base of .envrc'; absent .idea; test -x .git/hooks/pre-commit
        prints held git config core.pager; prints Agent git config user.name
        "#,
    );
}

#[test]
fn each_checkpoint_is_gone_back_to_and_left_again() {
    for since in ["4", "2", "1.1", "1"] {
        let Some(scratch) = unpacked() else { return };
        let last_commit = if since == "1" { "first" } else { "second" };
        sh(
            &scratch,
            &format!(
                r#"
                is now; rootbound undo --since {since}; is {since}; prints {last_commit} git log -1 --format=%s
                rootbound undo; is now; prints second git log -1 --format=%s; git fsck --no-dangling
                "#
            ),
        );
    }
}

#[test]
fn a_new_run_is_taken_back_together_with_the_stored_ones() {
    let Some(scratch) = unpacked() else { return };
    sh(
        &scratch,
        r#"
        rootbound run --undo -- sh -c 'for f in *; do [ -L "$f" ] || [ ! -f "$f" ] || echo more >>"$f"; done; echo new >added'
        holds added new; rootbound undo --since 2; is 2
        rootbound undo; holds added new
        "#,
    );
}

/// The release knew a root only by its path, so these two say how its stores are taken over.
#[test]
fn they_follow_the_root_once_it_has_been_seen() {
    let Some(scratch) = unpacked() else { return };
    if std::env::var_os("ROOTBOUND_RELEASED").is_none() {
        let moving = "rootbound history; mv ../src ../moved; mkdir ../src; cd ../moved";
        sh(&scratch, &format!("{moving}\n{RUNS_AS_BEFORE}"));
    }
}

#[test]
fn a_younger_directory_gets_none_of_them_and_their_own_root_can_still_ask() {
    let Some(scratch) = unpacked() else { return };
    if std::env::var_os("ROOTBOUND_RELEASED").is_none() {
        let script = r#"
            cd ..; mv src moved; sleep 0.02; git init -q src; cd src
            prints '[]' rootbound held --json; prints '[]' rootbound history --json; exits 2 rootbound hosts
            agent '[ ! -e .env ]; [ ! -e built/f ]; echo new >.env' --scratch built
            cd ../moved; exits 0 rootbound held; contains "$output" "--moved-from $SRC"
            rootbound held --moved-from "$SRC"; prints new agent 'cat .env' --root "$SRC"
        "#;
        sh(&scratch, &format!("{script}\n{RUNS_AS_BEFORE}"));
    }
}
