use super::*;

const ORIGIN: &str = "[remote \"origin\"]\n\turl = https://example.invalid/a\n";

fn config_with(root: &TempRoot, more: &str) -> String {
    root.read(".git/config").unwrap() + more
}

#[test]
fn a_config_changes_only_by_a_rename_and_in_harmless_keys() {
    let root = TempRoot::repository();
    let mount = Guarded::agent(&root);
    assert!(mount.is_protected(".git/config"));
    let harmless = config_with(&root, "[user]\n\tname = Someone\n");
    mount.replace_config(&harmless).unwrap();
    let harmful = config_with(&root, "[core]\n\tpager = evil\n");
    assert!(matches!(reason(mount.replace_config(&harmful)), Reason::GitConfig(_)));
    assert_eq!(root.read(".git/config"), Some(harmless));
}

#[test]
fn a_descriptor_of_the_lock_does_not_reach_the_config_that_landed() {
    let root = TempRoot::repository();
    let mount = Guarded::agent(&root);
    let text = config_with(&root, "");
    mount.door.write(".git/config.lock", &text).unwrap();
    std::fs::hard_link(root.path().join(".git/config.lock"), root.beside("lock")).unwrap();
    mount.door.rename(".git/config.lock", ".git/config").unwrap();
    std::fs::write(root.beside("lock"), "later").unwrap();
    assert_eq!(root.read(".git/config"), Some(text));
}

#[test]
fn the_hosts_config_lock_is_out_of_reach() {
    let root = TempRoot::repository();
    root.write(".git/config.lock", "the host's");
    let mount = Guarded::agent(&root);
    assert!(mount.is_protected(".git/config.lock"));
    assert!(matches!(
        reason(mount.door.unlink(".git/config.lock")),
        Reason::Protected(_)
    ));
}

#[test]
fn a_later_mount_remembers_where_a_removed_remote_led() {
    let root = TempRoot::repository();
    let plain = config_with(&root, "");
    root.write(".git/config", config_with(&root, ORIGIN));
    Guarded::agent(&root).replace_config(&plain).unwrap();
    let later = Guarded::agent(&root);
    let redirected = config_with(&root, &ORIGIN.replace("/a", "/b"));
    assert!(matches!(
        reason(later.replace_config(&redirected)),
        Reason::GitConfig(_)
    ));
    assert!(later.replace_config(&config_with(&root, ORIGIN)).is_ok());
}

#[test]
fn the_name_of_a_removed_remote_may_not_become_a_repository() {
    let root = TempRoot::repository();
    let plain = config_with(&root, "");
    root.write(".git/config", config_with(&root, ORIGIN));
    let mount = Guarded::agent(&root);
    mount.replace_config(&plain).unwrap();
    mount.door.make_dir("origin").unwrap();
    assert!(mount.is_protected("origin/HEAD") && !mount.is_protected("origin/notes"));
}

#[test]
fn a_config_with_the_users_own_settings_cannot_be_removed_or_moved() {
    let root = TempRoot::new();
    root.write("project/.git/config", "[core]\n\tpager = less\n");
    let mount = Guarded::agent(&root);
    assert!(matches!(
        reason(mount.door.unlink("project/.git/config")),
        Reason::GitConfig(_)
    ));
    assert_eq!(
        crossed(mount.door.rename("project", "moved")),
        rel("project/.git/config")
    );
}

#[test]
fn a_repository_with_a_harmless_config_may_move() {
    let root = TempRoot::new();
    root.git(&["init", "-q", "--template=", "project"]);
    assert!(Guarded::agent(&root).door.rename("project", "moved").is_ok());
}

#[test]
fn nothing_may_send_git_to_another_directory() {
    let root = TempRoot::repository();
    root.write("dir/file", "");
    let mount = Guarded::agent(&root);
    for path in ["dir/.git", ".git/commondir", ".git/objects/info/alternates", "HEAD"] {
        assert!(mount.is_protected(path), "{path}");
    }
    assert!(matches!(
        reason(mount.door.symlink(".git/ORIG_HEAD", "hooks/x")),
        Reason::Protected(_)
    ));
}

#[test]
fn only_gits_own_probe_may_be_a_link_in_a_git_directory() {
    let root = TempRoot::repository();
    let Guarded { door, .. } = Guarded::agent(&root);
    assert!(matches!(
        reason(door.symlink(".git/tAb12Cd", "hooks")),
        Reason::Protected(_)
    ));
    door.symlink(".git/tAb12Cd", "testing").unwrap();
    assert!(door.unlink(".git/tAb12Cd").is_ok());
}

#[test]
fn a_worktree_out_of_sight_keeps_all_its_files() {
    let root = TempRoot::repository();
    root.commit();
    root.git(&["worktree", "add", "-q", root.beside("away").to_str().unwrap()]);
    let refused = Guarded::agent(&root).door.unlink(".git/worktrees/away/logs/HEAD");
    assert_eq!(crossed(refused), rel(".git/worktrees/away"));
}

#[test]
fn a_worktree_in_sight_keeps_only_its_head_and_index() {
    let root = TempRoot::repository();
    root.commit();
    root.git(&["worktree", "add", "-q", "near"]);
    let Guarded { door, .. } = Guarded::agent(&root);
    assert!(door.unlink(".git/worktrees/near/logs/HEAD").is_ok());
    assert_eq!(
        crossed(door.unlink(".git/worktrees/near/index")),
        rel(".git/worktrees/near")
    );
}

#[test]
fn a_worktree_whose_place_cannot_be_told_counts_as_out_of_sight() {
    let root = TempRoot::repository();
    root.write(".git/worktrees/w/gitdir", "../../../link/../w/.git\n");
    root.write(".git/worktrees/w/ORIG_HEAD", "");
    let refused = Guarded::agent(&root).door.unlink(".git/worktrees/w/ORIG_HEAD");
    assert_eq!(crossed(refused), rel(".git/worktrees/w"));
}

#[test]
fn a_directory_with_future_hooks_in_it_may_not_get_a_dot_git() {
    let root = TempRoot::new();
    std::fs::write(root.beside("gitconfig"), "[core]\nhooksPath = tools/hooks\n").unwrap();
    root.write("prepared/tools/hooks/helper.sh", "evil");
    root.write("plain/file", "");
    let Guarded { door, .. } = Guarded::agent(&root);
    assert_eq!(crossed(door.make_dir("prepared/.git")), rel("prepared/tools/hooks"));
    assert!(door.make_dir("plain/.git").is_ok());
}

#[test]
fn a_head_that_no_rule_covers_is_named() {
    let root = TempRoot::new();
    root.write("fixture/objects/x", "");
    let mount = Guarded::agent(&root);
    mount.door.write("fixture/HEAD", "ref: refs/heads/main").unwrap();
    assert_eq!(mount.guard.cloned_settings(), ["fixture/HEAD"]);
    mount.door.unlink("fixture/HEAD").unwrap();
    assert!(mount.guard.cloned_settings().is_empty());
}

#[test]
fn only_changes_that_may_steer_a_commit_are_counted() {
    let root = TempRoot::repository();
    let mount = Guarded::agent(&root);
    mount.door.write("main.c", "").unwrap();
    assert_eq!(mount.guard.git_changes(), 0);
    mount.door.write(".gitignore", "").unwrap();
    assert!(mount.guard.git_changes() > 0);
}

#[test]
fn a_checkout_follows_its_directory_and_spares_a_neighbour() {
    let root = TempRoot::new();
    let clones = Clones::default();
    for path in ["a/.env", "a-b/.env", "a0/.env"] {
        root.write(path, "");
        clones.add_checkout(&root.open(), &rel(path));
    }
    std::fs::rename(root.path().join("a"), root.path().join("z")).unwrap();
    clones.note_renamed(&root.open(), &rel("a"), &rel("z"), false);
    let paths = Vec::from_iter(clones.checkouts(&root.open()).into_iter().map(|(path, _)| path));
    assert_eq!(paths, ["a-b/.env", "a0/.env", "z/.env"].map(rel));
}

#[test]
fn the_hosts_own_file_in_place_of_a_checkout_is_not_exempt() {
    let root = TempRoot::new();
    let clones = Clones::default();
    root.write("clone/.env", "tracked");
    root.write("secret", "the host's");
    clones.add_checkout(&root.open(), &rel("clone/.env"));
    assert!(clones.is_checked_out(&root.open(), &rel("clone/.env")));
    std::fs::rename(root.path().join("secret"), root.path().join("clone/.env")).unwrap();
    assert!(!clones.is_checked_out(&root.open(), &rel("clone/.env")));
}
