use super::*;

fn bare() -> TempRoot {
    let root = TempRoot::new();
    root.git(&["init", "-q", "--template=", "--bare"]);
    root
}

fn kind(root: &TempRoot) -> RootKind {
    RootKind::of(&root.open()).unwrap()
}

#[test]
fn names_that_projects_use_are_no_sign_of_a_git_directory() {
    let root = TempRoot::repository();
    for file in ["hooks/use.js", "objects/cube", "config"] {
        root.write(file, "");
    }
    assert_eq!(kind(&root), RootKind::WorkTree);
}

#[test]
fn a_bare_repository_gets_the_rules_of_a_git_directory() {
    let root = bare();
    root.write("hooks/x", "");
    assert_eq!(kind(&root), RootKind::GitDirectory);
    let mount = Guarded::agent(&root);
    assert!(mount.is_protected("hooks/update") && !mount.is_protected("packed-refs"));
}

#[test]
fn a_git_directory_with_work_in_it_gets_both_sets_of_rules() {
    let root = bare();
    root.write(".vscode/tasks.json", "");
    assert_eq!(kind(&root), RootKind::Mixed);
    let mount = Guarded::agent(&root);
    assert!(mount.is_protected(".vscode/tasks.json") && mount.is_protected("packed-refs"));
}

#[test]
fn a_head_that_is_gone_makes_the_rules_stricter_and_its_spelling_does_not() {
    let root = bare();
    root.write("HEAD", "ref:refs/heads/main");
    assert_eq!(kind(&root), RootKind::GitDirectory);
    std::fs::remove_file(root.path().join("HEAD")).unwrap();
    assert_eq!(kind(&root), RootKind::Mixed);
}
