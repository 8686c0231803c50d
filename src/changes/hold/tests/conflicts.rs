//! The host changes a path for which a change is held.

use super::*;

/// The host had "base" at `SETTINGS`, and "held" is held there.
fn with_held_edit() -> (TempRoot, Mount) {
    let root = root_with(&[(SETTINGS, "base")]);
    let mount = Mount::of(&root);
    mount.door.write(SETTINGS, "held").unwrap();
    (root, mount)
}

#[test]
fn the_hosts_edit_is_shown_and_is_a_conflict() {
    let (root, mount) = with_held_edit();
    root.write(SETTINGS, "edited on the host");
    assert_eq!(mount.read(SETTINGS).unwrap(), "edited on the host");
    assert!(mount.change_at(SETTINGS).conflict == Some(Conflict::Changed));
}

#[test]
fn the_hosts_deletion_is_shown_and_is_a_conflict() {
    let (root, mount) = with_held_edit();
    fs::remove_file(root.path().join(SETTINGS)).unwrap();
    assert_eq!(mount.read(SETTINGS), None);
    assert!(mount.change_at(SETTINGS).conflict == Some(Conflict::Deleted));
}

#[test]
fn a_file_that_both_have_made_is_a_conflict() {
    let root = TempRoot::new();
    let mount = Mount::of(&root);
    mount.door.write(".mcp.json", "held").unwrap();
    root.write(".mcp.json", "the host's");
    assert_eq!(mount.read(".mcp.json").unwrap(), "the host's");
    assert!(mount.change_at(".mcp.json").conflict == Some(Conflict::Made));
}

#[test]
fn the_held_file_comes_back_when_the_host_takes_its_edit_back() {
    let (root, mount) = with_held_edit();
    root.write(SETTINGS, "edited on the host");
    root.write(SETTINGS, "base");
    assert_eq!(mount.read(SETTINGS).unwrap(), "held");
    assert!(mount.change_at(SETTINGS).conflict.is_none());
}

#[test]
fn a_change_that_the_host_has_made_too_needs_no_review() {
    let (root, mount) = with_held_edit();
    root.write(SETTINGS, "held");
    assert_eq!(mount.waiting(), NOTHING);
}

#[test]
fn a_held_removal_does_not_hide_what_the_host_writes_afterwards() {
    let root = root_with(&[(SETTINGS, "base")]);
    let mount = Mount::of(&root);
    mount.door.unlink(SETTINGS).unwrap();
    root.write(SETTINGS, "edited on the host");
    assert_eq!(mount.read(SETTINGS).unwrap(), "edited on the host");
}

#[test]
fn work_in_conflict_is_put_aside_by_the_next_change_where_no_mount_shows_it() {
    let (root, mount) = with_held_edit();
    root.write(SETTINGS, "edited on the host");
    mount.door.write(SETTINGS, "second").unwrap();
    let earlier = ".vscode/settings.json.earlier-1";
    assert_eq!(mount.waiting(), [format!("~{SETTINGS}"), format!("+{earlier}")]);
    assert_eq!(fs::read_to_string(mount.stand_in(earlier)).unwrap(), "held");
    assert_eq!(mount.change_at(earlier).earlier_version_of(), Some(rel(SETTINGS)));
    assert_eq!(mount.list(".vscode"), ["settings.json"]);
}

#[test]
fn a_removal_puts_work_in_conflict_aside_too() {
    let (root, mount) = with_held_edit();
    root.write(SETTINGS, "edited on the host");
    mount.door.unlink(SETTINGS).unwrap();
    let waiting = ["-.vscode/settings.json", "+.vscode/settings.json.earlier-1"];
    assert_eq!(mount.waiting(), waiting);
}

#[test]
fn earlier_work_takes_a_name_that_the_host_does_not_use() {
    let (root, mount) = with_held_edit();
    root.write(".vscode/settings.json.earlier-1", "the host's");
    root.write(SETTINGS, "edited on the host");
    mount.door.write(SETTINGS, "second").unwrap();
    assert_eq!(mount.waiting()[1], "+.vscode/settings.json.earlier-2");
}

#[test]
fn earlier_work_that_is_written_again_needs_no_second_review() {
    let (root, mount) = with_held_edit();
    root.write(SETTINGS, "edited on the host");
    mount.door.write(SETTINGS, "held").unwrap();
    assert_eq!(mount.waiting(), ["~.vscode/settings.json"]);
}

#[test]
fn earlier_work_on_the_longest_name_still_gets_a_name() {
    let path = format!(".vscode/{}", "n".repeat(255));
    let root = root_with(&[(&path, "base")]);
    let mount = Mount::of(&root);
    mount.door.write(&path, "held").unwrap();
    root.write(&path, "edited on the host");
    mount.door.write(&path, "second").unwrap();
    assert!(mount.waiting().iter().any(|line| line.ends_with("n.earlier-1")));
}

#[test]
fn work_beneath_a_directory_that_the_host_has_removed_is_put_aside_when_another_takes_its_name() {
    let root = root_with(&[("old/file", ""), ("new/file", "")]);
    let mount = Mount::of(&root);
    mount.door.write("old/.mcp.json", "first").unwrap();
    mount.door.write("new/.mcp.json", "second").unwrap();
    fs::remove_dir_all(root.path().join("old")).unwrap();
    mount.door.rename("new", "old").unwrap();
    assert_eq!(mount.waiting(), ["+old/.mcp.json", "+old/.mcp.json.earlier-1"]);
}
