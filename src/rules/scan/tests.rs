use std::os::unix::fs::PermissionsExt;

use super::*;
use crate::rules::{RootKind, RuleSet};
use crate::testing::{TempRoot, TestDoor};

/// The findings of the walk alone. Those about git come from a child process.
fn findings(root: &TempRoot) -> Vec<(Problem, String)> {
    let pinned = root.open();
    let limits = TestDoor::limits(&pinned);
    let config = RootConfig {
        scope: limits.scope,
        allowed: limits.allowed,
        kind: RootKind::WorkTree,
        survey: guard::RootSurvey::with_user_configs(&pinned, None, Vec::new()).unwrap(),
        rule_set: RuleSet::agent(),
        own_files: Vec::new(),
    };
    let mut checker = Checker::examine_tree(&pinned, &config, || ()).unwrap();
    checker.findings.sort();
    checker.findings.into_iter().map(|it| (it.kind, it.path)).collect()
}

fn cautions_for(root: &TempRoot, set: RuleSet) -> Vec<String> {
    cautions(&root.open(), &set, true).unwrap()
}

#[test]
fn only_links_that_leave_or_may_come_to_are_listed() {
    let root = TempRoot::new();
    root.symlink("dir/fine", "../file");
    root.symlink("dir/out", "../../file");
    root.symlink("roundabout", "dir/../file");
    assert_eq!(
        findings(&root),
        [
            (Problem::EscapingLink, "dir/out".into()),
            (Problem::InteriorDotdot, "roundabout".into())
        ]
    );
}

#[test]
fn a_setuid_file_is_listed_by_its_escaped_name() {
    let root = TempRoot::new();
    root.write("a\nb", "");
    std::fs::set_permissions(root.path().join("a\nb"), PermissionsExt::from_mode(0o4755)).unwrap();
    assert_eq!(findings(&root), [(Problem::Setuid, Escaped(b"a\nb").to_string())]);
}

#[test]
fn a_hard_link_is_listed_only_if_a_name_lies_outside() {
    let root = TempRoot::new();
    root.write("file", "");
    std::fs::hard_link(root.path().join("file"), root.path().join("twin")).unwrap();
    assert_eq!(findings(&root), []);
    std::fs::rename(root.path().join("twin"), root.beside("twin")).unwrap();
    assert_eq!(findings(&root), [(Problem::OutsideHardLink, "file".into())]);
}

#[test]
fn a_free_name_for_a_secret_is_listed() {
    let root = TempRoot::new();
    root.write(".env", "secret");
    std::fs::hard_link(root.path().join(".env"), root.path().join("copy")).unwrap();
    assert_eq!(findings(&root), [(Problem::HardLinkPastRule, "copy".into())]);
}

#[test]
fn a_readable_token_is_named_and_never_shown() {
    let root = TempRoot::repository();
    root.write(".npmrc", "_authToken=hunter2");
    root.git(&["config", "url.https://me:hunter2@example.invalid/.insteadOf", "x:"]);
    let cautions = cautions_for(&root, RuleSet::agent());
    assert_eq!(cautions.len(), 2);
    assert!(
        cautions
            .iter()
            .all(|it| it.contains("holds a token") && !it.contains("hunter2"))
    );
}

#[test]
fn a_hidden_token_needs_no_caution() {
    let root = TempRoot::new();
    root.write(".npmrc", "_authToken=hunter2");
    let mut set = RuleSet::agent();
    set.hide.push("/.npmrc".into());
    assert!(cautions_for(&root, set).is_empty());
}

#[test]
fn a_filter_that_runs_the_projects_packages_is_named() {
    let root = TempRoot::repository();
    root.git(&["config", "filter.strip.clean", ".venv/bin/nbstripout"]);
    assert!(cautions_for(&root, RuleSet::agent())[0].starts_with("filter.strip.clean in .git/config has your git run"));
}
