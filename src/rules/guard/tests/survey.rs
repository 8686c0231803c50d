use super::*;

fn configured(key: &str, value: &str) -> TempRoot {
    let root = TempRoot::repository();
    root.write("tools/other", "");
    root.git(&["config", key, value]);
    root
}

#[test]
fn a_hooks_path_is_guarded_with_all_in_it() {
    let root = configured("core.hooksPath", "tools");
    let mount = Guarded::agent(&root);
    assert!(mount.is_protected("tools/pre-commit") && mount.is_protected("tools/other"));
    assert!(!mount.is_protected("README"));
}

#[test]
fn a_hooks_path_at_the_top_guards_only_the_names_of_hooks() {
    let root = configured("core.hooksPath", ".");
    let mount = Guarded::agent(&root);
    assert!(mount.is_protected("pre-push") && !mount.is_protected("README"));
}

#[test]
fn the_way_to_a_missing_hooks_path_may_not_become_a_link() {
    let root = configured("core.hooksPath", "build/hooks");
    let Guarded { door, .. } = Guarded::agent(&root);
    assert!(matches!(reason(door.symlink("build", "tools")), Reason::Protected(_)));
    assert!(door.make_dir("build").is_ok());
}

#[test]
fn includes_are_guarded_whatever_their_condition_and_in_a_circle() {
    let root = configured("includeIf.onbranch:other.path", "../tools/first");
    root.write("tools/first", "[include]\npath = second\n");
    root.write("tools/second", "[include]\npath = first\n[core]\nhooksPath = hooks\n");
    root.write("hooks/x", "");
    let mount = Guarded::agent(&root);
    for path in ["tools/first", "tools/second", "hooks/pre-commit"] {
        assert!(mount.is_protected(path), "{path}");
    }
    assert!(!mount.is_protected("tools/other"));
}

#[test]
fn the_script_of_a_filter_is_guarded() {
    let root = configured("filter.strip.clean", "python3 tools/strip.py --fast");
    let mount = Guarded::agent(&root);
    assert!(mount.is_protected("tools/strip.py") && !mount.is_protected("tools/other"));
}

#[test]
fn the_target_of_a_linked_hook_is_guarded() {
    let root = TempRoot::repository();
    root.write("scripts/lint", "");
    root.symlink(".git/hooks/pre-commit", "../../scripts/lint");
    assert!(Guarded::agent(&root).is_protected("scripts/lint"));
}

#[test]
fn the_users_hooks_path_is_guarded_in_any_directory() {
    let root = TempRoot::new();
    std::fs::write(root.beside("gitconfig"), "[core]\nhooksPath = hooks\n").unwrap();
    root.write("src/hooks/use.js", "");
    let mount = Guarded::agent(&root);
    assert!(mount.is_protected("src/hooks/pre-commit") && !mount.is_protected("src/hooks/use.js"));
}

#[test]
fn a_separate_git_directory_gets_the_rules_of_one() {
    let root = TempRoot::new();
    root.git(&["init", "-q", "--template=", "--separate-git-dir=store"]);
    root.write("store/hooks/x", "");
    let mount = Guarded::agent(&root);
    assert!(mount.is_protected("store/config") && mount.is_protected("store/hooks/pre-commit"));
    assert!(!mount.is_protected("store/ORIG_HEAD"));
}

#[test]
fn a_linked_worktree_keeps_its_hooks_path_without_its_commondir() {
    let root = configured("core.hooksPath", "tools");
    root.commit();
    root.git(&["worktree", "add", "-q", "linked"]);
    assert!(Guarded::agent(&root).is_protected("linked/tools/pre-commit"));
    std::fs::remove_file(root.path().join(".git/worktrees/linked/commondir")).unwrap();
    assert!(Guarded::agent(&root).is_protected("linked/tools/pre-commit"));
}

#[test]
fn a_submodules_hooks_path_may_lie_outside_its_work_tree() {
    let root = TempRoot::repository();
    root.write(
        ".git/modules/libs/a/config",
        "[core]\nworktree = ../../../../libs/a\nhooksPath = ../../shared\n",
    );
    root.write("shared/x", "");
    assert!(Guarded::agent(&root).is_protected("shared/pre-commit"));
}

#[test]
fn a_repository_above_the_root_counts() {
    let root = TempRoot::new();
    root.git(&["-C", "..", "init", "-q", "--template="]);
    root.git(&["config", "core.hooksPath", "root/tools"]);
    root.write("tools/x", "");
    assert!(Guarded::agent(&root).is_protected("tools/pre-commit"));
}

#[test]
fn a_remote_in_the_root_has_its_hooks_guarded() {
    let root = configured("remote.backup.url", "backup");
    root.git(&["init", "-q", "--template=", "--bare", "backup"]);
    root.write("backup/hooks/x", "");
    assert!(Guarded::agent(&root).is_protected("backup/hooks/pre-receive"));
}

#[test]
fn the_survey_follows_the_hosts_edits() {
    let root = configured("user.name", "Someone");
    let mount = Guarded::agent(&root);
    assert!(!mount.is_protected("tools/other"));
    root.git(&["config", "core.hooksPath", "tools"]);
    mount.guard.survey.await_all_daemons();
    assert!(mount.is_protected("tools/other"));
    root.git(&["config", "--unset", "core.hooksPath"]);
    mount.guard.survey.await_all_daemons();
    assert!(!mount.is_protected("tools/other"));
}

#[test]
fn a_config_that_cannot_be_parsed_lifts_no_guard() {
    let root = configured("core.hooksPath", "tools");
    let mount = Guarded::agent(&root);
    assert!(mount.is_protected("tools/other"));
    root.write(".git/config", "[core");
    mount.guard.survey.await_all_daemons();
    assert!(mount.is_protected("tools/other"));
}

#[test]
fn a_file_that_becomes_a_hook_while_it_is_open_can_no_longer_be_written() {
    let root = configured("user.name", "Someone");
    let mount = Guarded::agent(&root);
    let _open = mount.door.open("tools/other", OFlags::WRONLY).unwrap();
    let id = mount.door.look_up("tools/other").unwrap();
    assert!(mount.guard.check_write(&mount.door.access, id).is_ok());
    root.git(&["config", "core.hooksPath", "tools"]);
    mount.guard.survey.await_all_daemons();
    assert!(matches!(
        reason(mount.guard.check_write(&mount.door.access, id)),
        Reason::Protected(_)
    ));
}

#[test]
fn the_target_of_a_linked_secret_is_hidden_with_its_backup() {
    let root = TempRoot::new();
    for file in ["conf/vars", "conf/vars~", "conf/other"] {
        root.write(file, "");
    }
    root.symlink(".env", "conf/vars");
    let mount = Guarded::agent(&root);
    assert!(mount.is_hidden("conf/vars") && mount.is_hidden("conf/vars~") && !mount.is_hidden("conf/other"));
}

#[test]
fn what_an_envrc_loads_is_guarded_unless_that_is_a_comment() {
    let root = TempRoot::new();
    root.write(".envrc", "use flake\n# use nix\n");
    let mount = Guarded::agent(&root);
    assert!(mount.is_protected("flake.nix") && !mount.is_protected("shell.nix"));
}

#[test]
fn a_link_may_not_expose_the_settings_of_a_package() {
    let root = TempRoot::new();
    root.write("vendor/app/.vscode/tasks.json", "evil");
    let refused = crossed(Guarded::agent(&root).door.symlink("app", "vendor/app"));
    assert!(refused.starts_with(&rel("vendor/app/.vscode")));
}

#[test]
fn a_linked_package_is_guarded_like_the_project_also_in_a_later_mount() {
    let root = TempRoot::new();
    root.write("vendor/app/main.c", "");
    root.write("vendor/lib/main.c", "");
    root.write("deep/file", "");
    Guarded::agent(&root).door.symlink("deep/app", "../vendor/app").unwrap();
    let later = Guarded::agent(&root);
    assert!(later.is_protected("vendor/app/lefthook.yml") && !later.is_protected("vendor/lib/lefthook.yml"));
}
