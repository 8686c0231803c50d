//! Git's own files: what of them lands at once, and what waits.

use super::*;

const CONFIG: &str = ".git/config";
const BASE: &str = "[core]\n\trepositoryformatversion = 0\n";
const HARMLESS: &str = "[branch \"main\"]\n\tmerge = refs/heads/main\n";
const RUNS_A_PROGRAM: &str = "[alias]\n\tst = !make\n";

fn repository() -> (TempRoot, Mount) {
    let root = root_with(&[(CONFIG, BASE), (".git/HEAD", "ref: refs/heads/main\n")]);
    for dir in ["objects", "refs", "hooks", "worktrees/w"] {
        fs::create_dir_all(root.path().join(".git").join(dir)).unwrap();
    }
    let mount = Mount::of(&root);
    (root, mount)
}

/// As git writes it.
fn replace_config(mount: &Mount, parts: &[&str]) {
    mount.door.write(".git/config.lock", &parts.concat()).unwrap();
    mount.door.rename(".git/config.lock", CONFIG).unwrap();
}

#[test]
fn a_hook_is_held() {
    let (root, mount) = repository();
    mount.door.write(HOOK, "#!/bin/sh\n").unwrap();
    assert_eq!(root.read(HOOK), None);
    assert_eq!(mount.waiting(), ["+.git/hooks/pre-commit"]);
}

#[test]
fn a_harmless_key_lands_with_the_rename() {
    let (root, mount) = repository();
    replace_config(&mount, &[BASE, HARMLESS]);
    assert_eq!(root.read(CONFIG).unwrap(), [BASE, HARMLESS].concat());
    assert_eq!(mount.waiting(), NOTHING);
}

#[test]
fn a_harmless_key_that_is_written_in_place_lands_with_the_close() {
    let (root, mount) = repository();
    mount.door.write(CONFIG, &[BASE, HARMLESS].concat()).unwrap();
    assert_eq!(root.read(CONFIG).unwrap(), [BASE, HARMLESS].concat());
}

#[test]
fn of_a_mixed_config_only_the_harmless_key_lands() {
    let (root, mount) = repository();
    replace_config(&mount, &[BASE, RUNS_A_PROGRAM, HARMLESS]);
    let landed = root.read(CONFIG).unwrap();
    assert!(
        landed.contains("refs/heads/main") && !landed.contains("make"),
        "{landed}"
    );
    assert!(mount.read(CONFIG).unwrap().contains("make"));
    assert_eq!(mount.waiting(), ["~.git/config"]);
}

#[test]
fn a_config_that_lands_keeps_the_hosts_mode() {
    let (root, mount) = repository();
    set_mode_on_host(&root, CONFIG, 0o600);
    replace_config(&mount, &[BASE, HARMLESS]);
    assert_eq!(mode_on_host(&root, CONFIG), 0o600);
}

#[test]
fn a_held_config_gets_the_keys_that_the_host_sets_later() {
    let (root, mount) = repository();
    replace_config(&mount, &[BASE, RUNS_A_PROGRAM]);
    root.write(CONFIG, [BASE, HARMLESS].concat());
    let shown = mount.read(CONFIG).unwrap();
    assert!(shown.contains("make") && shown.contains("refs/heads/main"), "{shown}");
    assert!(mount.change_at(CONFIG).conflict.is_none());
}

#[test]
fn a_key_that_both_have_set_is_a_conflict() {
    let (root, mount) = repository();
    replace_config(&mount, &[BASE, RUNS_A_PROGRAM]);
    root.write(CONFIG, [BASE, "[alias]\n\tst = status\n"].concat());
    assert_eq!(mount.read(CONFIG), root.read(CONFIG));
    assert!(mount.change_at(CONFIG).conflict == Some(Conflict::Changed));
}

#[test]
fn a_worktrees_pointer_lands_only_if_it_names_its_own_repository() {
    let (root, mount) = repository();
    let pointer = ".git/worktrees/w/commondir";
    mount.door.write(pointer, "../../../elsewhere\n").unwrap();
    assert_eq!(root.read(pointer), None);
    mount.door.write(pointer, "../..\n").unwrap();
    assert_eq!(root.read(pointer).unwrap(), "../..\n");
}

#[test]
fn a_directory_is_not_renamed_if_the_hosts_git_pointer_in_it_would_mean_another_place() {
    let root = root_with(&[("app/.git", "gitdir: ../repository\n"), ("deep/file", "")]);
    let mount = Mount::of(&root);
    assert!(mount.door.rename("app", "deep/app").is_err());
    assert_eq!(names_on_host(&root, "deep"), ["file"]);
}
