//! What a caller wrote, and the user accepts.

use super::*;
use crate::sys::sha256;

fn with_review(bench: &Bench, change: Change, review: Review) -> Vec<String> {
    found(bench.plan(vec![bench.step(change, Author::Reviewed(Box::new(review)))]))
}

/// A plan that makes a hook a link to the root's file `script`.
fn pointing_at_script(bench: &Bench) -> Plan {
    bench.root.write("script", "#!/bin/sh\n");
    bench.reviewed([bench.link(HOOK, "../../script")])
}

#[test]
fn the_preset_does_not_refuse_what_the_user_accepts() {
    let bench = Bench::new();
    bench.write(bench.reviewed([bench.file_with_mode(HOOK, "hook", 0o755)]));
    assert_eq!(bench.root.read(HOOK).unwrap(), "hook");
    assert_eq!(bench.mode(HOOK), 0o755);
}

#[test]
fn the_users_own_patterns_still_refuse() {
    let mut bench = Bench::new();
    bench.config.rule_set.protect.push("/.envrc".into());
    let expected = "refused: .envrc: it is under the rule --protect /.envrc";
    assert_eq!(found(bench.reviewed([bench.file(".envrc", "")])), [expected]);
}

#[test]
fn an_objection_is_a_refusal_and_a_doubt_needs_force() {
    let bench = Bench::new();
    let review = Review {
        objection: Some("not shown".into()),
        doubt: Some("earlier work".into()),
        ..Review::default()
    };
    let expected = ["refused: .envrc: not shown", "conflict: .envrc: earlier work"];
    assert_eq!(with_review(&bench, bench.file(".envrc", ""), review), expected);
}

#[test]
fn losing_a_hidden_file_needs_force() {
    let bench = Bench::new();
    bench.root.write(".env", "secret");
    let hidden = || Review {
        replaces_secret: true,
        ..Review::default()
    };
    let replaced = with_review(&bench, bench.file(".env", ""), hidden());
    assert_eq!(replaced, ["conflict: .env: it would replace a hidden file"]);
    let deleted = with_review(&bench, bench.deletion(".env"), hidden());
    assert_eq!(deleted, ["conflict: .env: it would delete a hidden file"]);
}

#[test]
fn a_link_that_leads_out_is_refused_even_if_the_host_had_one_like_it() {
    let bench = Bench::new();
    bench.root.symlink(".envrc", "/etc/passwd");
    let plan = bench.reviewed([bench.deletion(".envrc"), bench.link(".mcp.json", "/etc/passwd")]);
    assert_only(found(plan), "refused: .mcp.json: its target /etc/passwd may lead out");
}

#[test]
fn a_setgid_file_is_refused() {
    let bench = Bench::new();
    let plan = bench.reviewed([bench.file_with_mode(".envrc", "", 0o2755)]);
    assert_eq!(found(plan), ["refused: .envrc: it is a device, setuid or setgid"]);
}

#[test]
fn a_directory_that_the_host_has_put_there_is_not_replaced_by_force() {
    let bench = Bench::new();
    bench.root.write(".envrc/f", "");
    let lines = found(bench.reviewed([in_conflict(bench.file(".envrc", ""), Conflict::Made)]));
    assert!(
        lines[0].starts_with("refused: .envrc: the host has a directory there"),
        "{lines:?}"
    );
}

#[test]
fn a_file_that_comes_to_be_obeyed_must_have_been_shown() {
    let bench = Bench::of(TempRoot::repository());
    let lines = found(pointing_at_script(&bench));
    assert!(lines[0].contains("has not shown it"), "{lines:?}");
    assert_only(lines, "refused: script: your tools would come to run or obey it");
}

#[test]
fn a_file_that_comes_to_be_obeyed_passes_once_it_was_shown() {
    let bench = Bench::of(TempRoot::repository());
    let mut plan = pointing_at_script(&bench);
    plan.shown.insert(rel("script"), Ok(()));
    assert_eq!(found(plan), NOTHING);
}

#[test]
fn a_file_that_comes_to_be_obeyed_needs_force_if_no_diff_can_show_it() {
    let bench = Bench::of(TempRoot::repository());
    let mut plan = pointing_at_script(&bench);
    plan.shown.insert(rel("script"), Err("binary".into()));
    assert_only(found(plan), "conflict: script");
}

#[test]
fn a_file_that_comes_to_be_obeyed_may_not_be_open_for_writing() {
    let bench = Bench::of(TempRoot::repository());
    let mut plan = pointing_at_script(&bench);
    plan.shown.insert(rel("script"), Ok(()));
    let _writer = bench.open_for_writing("script");
    assert!(found(plan)[0].ends_with("it is open for writing; end that process"));
}

#[test]
fn only_the_reviewed_content_lands_whatever_the_metadata_says() {
    let bench = Bench::new();
    let mut plan = bench.reviewed([bench.file(".envrc", "good")]);
    plan.steps[0].source.as_mut().unwrap().proof = Proof::Sha256(sha256(b"good"));
    let verdict = plan.check().unwrap();
    bench.file(".envrc", "evil");
    assert_eq!(bench.try_write(&verdict).unwrap_err().errno, Errno::STALE);
    assert_eq!(bench.names(""), NOTHING);
}

#[test]
fn a_directory_stays_if_the_host_has_added_to_it() {
    let bench = Bench::new();
    bench.root.write(".vscode/old", "");
    let plan = bench.reviewed([bench.deletion(".vscode"), bench.deletion(".vscode/old")]);
    bench.root.write(".vscode/new", "");
    bench.write(plan);
    assert_eq!(bench.names(".vscode"), ["new"]);
}

#[test]
fn a_link_into_a_package_directory_is_remembered_for_later_mounts() {
    let bench = Bench::new();
    bench.root.write("node_modules/app/index.js", "");
    let mut plan = bench.reviewed([bench.link(".vscode", "node_modules/app")]);
    plan.shown.insert(rel("node_modules/app/index.js"), Ok(()));
    bench.write(plan);
    let remembered = config_for(&bench.root).survey.memory().package_links().unwrap();
    assert_eq!(Vec::from_iter(remembered), [rel(".vscode")]);
}

#[test]
fn only_the_listed_content_is_read_for_a_diff_or_a_check() {
    let bench = Bench::new();
    let item = bench.file(".envrc", "good").new.unwrap();
    let source = Source {
        proof: Proof::Sha256(sha256(b"good")),
        ..Source::of(bench.side().dir(), &item)
    };
    assert_eq!(Source::read(Some(&source), &item, 100).unwrap(), b"good");
    bench.file(".envrc", "evil");
    assert_eq!(Source::read(Some(&source), &item, 100), Err(Errno::STALE));
}
