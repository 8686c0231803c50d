//! Directories, which are never in the store, around files that are.

use super::*;
use crate::changes::hold::record::{InProgress, LogStep, StoredRelPath};
use crate::rules::PRIVATE_PREFIX;

#[test]
fn a_directory_with_only_a_held_file_is_not_empty() {
    let root = TempRoot::new();
    let mount = Mount::of(&root);
    mount.door.make_dir(".vscode").unwrap();
    mount.door.write(SETTINGS, "held").unwrap();
    assert_eq!(errno_of(mount.door.remove_dir(".vscode")), Some(Errno::NOTEMPTY));
    assert_eq!(mount.read(SETTINGS).unwrap(), "held");
}

/// The removal of `.vscode` and of the host's file in it is held.
fn with_removed_dir() -> (TempRoot, Mount) {
    let root = root_with(&[(SETTINGS, "host")]);
    let mount = Mount::of(&root);
    mount.door.unlink(SETTINGS).unwrap();
    mount.door.remove_dir(".vscode").unwrap();
    (root, mount)
}

#[test]
fn a_directory_with_guarded_files_of_the_hosts_is_only_hidden_by_its_removal() {
    let (root, mount) = with_removed_dir();
    assert_eq!(mount.list(""), NOTHING);
    assert_eq!(root.read(SETTINGS).unwrap(), "host");
    assert_eq!(mount.waiting(), ["-.vscode", "-.vscode/settings.json"]);
}

#[test]
fn a_removed_directory_that_is_made_again_is_empty() {
    let (_root, mount) = with_removed_dir();
    mount.door.make_dir(".vscode").unwrap();
    assert_eq!(mount.list(".vscode"), NOTHING);
    assert_eq!(mount.waiting(), ["-.vscode/settings.json"]);
}

#[test]
fn a_removed_directory_shows_again_when_the_host_adds_to_it() {
    let (root, mount) = with_removed_dir();
    root.write(".vscode/tasks.json", "later");
    assert_eq!(mount.list(""), [".vscode"]);
    assert_eq!(mount.list(".vscode"), ["tasks.json"]);
}

#[test]
fn dropping_the_removal_of_a_file_brings_its_directory_back() {
    let (_root, mount) = with_removed_dir();
    mount.drop_held(SETTINGS);
    assert_eq!(mount.read(SETTINGS).unwrap(), "host");
}

#[test]
fn a_directory_cannot_replace_a_guarded_file_of_the_hosts() {
    let root = root_with(&[(".mcp.json", "host")]);
    let mount = Mount::of(&root);
    mount.door.unlink(".mcp.json").unwrap();
    assert!(mount.door.make_dir(".mcp.json").is_err());
    assert_eq!(root.read(".mcp.json").unwrap(), "host");
}

#[test]
fn files_that_stay_as_guarded_move_with_their_directory() {
    let root = root_with(&[("old/.vscode/settings.json", "host")]);
    let mount = Mount::of(&root);
    mount.door.write("old/.vscode/tasks.json", "held").unwrap();
    mount.door.rename("old", "new").unwrap();
    assert_eq!(names_on_host(&root, "new/.vscode"), ["settings.json"]);
    assert_eq!(mount.waiting(), ["+new/.vscode/tasks.json"]);
}

#[test]
fn files_that_a_rename_brings_under_a_rule_are_held() {
    let root = root_with(&[("plain/settings.json", "new"), ("plain/sub/more", "new")]);
    let mount = Mount::of(&root);
    mount.door.rename("plain", ".vscode").unwrap();
    assert_eq!(root.read(SETTINGS), None);
    assert_eq!(names_on_host(&root, ""), [".vscode"]);
    assert_eq!(mount.waiting(), ["+.vscode/settings.json", "+.vscode/sub/more"]);
}

#[test]
fn a_guarded_directory_that_is_renamed_away_stays_on_the_host() {
    let root = root_with(&[(SETTINGS, "host")]);
    let mount = Mount::of(&root);
    mount.door.rename(".vscode", "plain").unwrap();
    assert_eq!(mount.list(""), ["plain"]);
    assert_eq!(root.read("plain/settings.json").unwrap(), "host");
    assert_eq!(root.read(SETTINGS).unwrap(), "host");
}

#[test]
fn one_tools_settings_do_not_become_anothers_unreviewed() {
    let root = root_with(&[(SETTINGS, "host")]);
    let mount = Mount::of(&root);
    mount.door.rename(".vscode", ".idea").unwrap();
    assert_eq!(mount.read(".idea/settings.json").unwrap(), "host");
    assert_eq!(root.read(".idea/settings.json"), None);
}

#[test]
fn a_directory_does_not_replace_one_with_a_held_file() {
    let root = root_with(&[("a/file", "")]);
    let mount = Mount::of(&root);
    mount.door.make_dir("b").unwrap();
    mount.door.write("b/.mcp.json", "held").unwrap();
    assert_eq!(errno_of(mount.door.rename("a", "b")), Some(Errno::NOTEMPTY));
}

#[test]
fn opening_a_guarded_directory_to_others_is_held_until_a_harmless_mode_follows() {
    let root = root_with(&[(SETTINGS, "host")]);
    set_mode_on_host(&root, ".vscode", 0o755);
    let mount = Mount::of(&root);
    mount.door.chmod(".vscode", 0o777).unwrap();
    assert_eq!(mode_on_host(&root, ".vscode"), 0o755);
    assert_eq!(mount.change_at(".vscode").new.as_ref().unwrap().stat.mode, 0o777);
    mount.door.chmod(".vscode", 0o755).unwrap();
    assert_eq!(mount.waiting(), NOTHING);
}

/// Leaves the log as a daemon does that is killed in the middle of `change`.
fn kill_during(mount: Mount, change: InProgress) {
    let editing = mount.holding.entries.edit().unwrap();
    editing.log.commit(vec![LogStep::Begin(change)]).unwrap();
}

#[test]
fn entries_follow_a_rename_that_a_kill_has_interrupted_only_if_it_happened() {
    for (has_happened, expected) in [(true, "+new/.mcp.json"), (false, "+old/.mcp.json")] {
        let root = root_with(&[("old/file", "")]);
        let mount = Mount::of(&root);
        mount.door.write("old/.mcp.json", "held").unwrap();
        let [old, new] = ["old", "new"].map(|path| StoredRelPath(rel(path)));
        kill_during(mount, InProgress::Moving(old, new));
        if has_happened {
            fs::rename(root.path().join("old"), root.path().join("new")).unwrap();
        }
        assert_eq!(Mount::of(&root).waiting(), [expected]);
    }
}

#[test]
fn after_a_kill_the_temporary_file_is_removed_and_no_other() {
    let temporary = format!("{PRIVATE_PREFIX}left");
    let root = root_with(&[(&temporary, ""), ("work", "")]);
    for named_in_the_log in [&temporary, "work"] {
        kill_during(
            Mount::of(&root),
            InProgress::Staged(StoredRelPath(rel(named_in_the_log))),
        );
    }
    Mount::of(&root);
    assert_eq!(names_on_host(&root, ""), ["work"]);
}

#[test]
fn no_file_comes_back_while_a_held_file_stands_where_its_directory_was() {
    let (_root, mount) = with_removed_dir();
    mount.door.write(".vscode", "a file now").unwrap();
    let selected = Selection::new(vec![rel(SETTINGS)]);
    assert_eq!(mount.holding.store().forget(&selected), Err(Errno::NOTDIR));
    assert_eq!(mount.read(".vscode").unwrap(), "a file now");
}
