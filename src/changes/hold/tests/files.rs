//! Making, changing, renaming and removing single files.

use rustix::fs::{OFlags, RenameFlags};

use super::*;
use crate::sys::backing::write_at;

#[test]
fn ordinary_files_change_in_the_root_and_leave_the_store_empty() {
    let root = root_with(&[("old", "1"), ("gone", "2")]);
    let mount = Mount::of(&root);
    mount.door.write("new", "3").unwrap();
    mount.door.rename("old", "moved").unwrap();
    mount.door.unlink("gone").unwrap();
    assert_eq!(names_on_host(&root, ""), ["moved", "new"]);
    assert_eq!((mount.entry_count(), mount.file_count()), (0, 0));
}

#[test]
fn a_new_guarded_file_shows_only_in_the_mount() {
    let root = TempRoot::new();
    let mount = Mount::of(&root);
    mount.door.make_dir(".vscode").unwrap();
    mount.door.write(SETTINGS, "new").unwrap();
    assert_eq!(mount.read(SETTINGS).unwrap(), "new");
    assert_eq!(mount.list(".vscode"), ["settings.json"]);
    assert_eq!(names_on_host(&root, ".vscode"), NOTHING);
    assert_eq!(mount.waiting(), ["+.vscode/settings.json"]);
}

#[test]
fn a_write_to_a_guarded_file_goes_to_a_copy() {
    let root = root_with(&[(SETTINGS, "host")]);
    let mount = Mount::of(&root);
    write_at(mount.door.open(SETTINGS, OFlags::WRONLY).unwrap(), b"p", 0).unwrap();
    assert_eq!(mount.read(SETTINGS).unwrap(), "post");
    assert_eq!(root.read(SETTINGS).unwrap(), "host");
    assert_eq!(mount.list(".vscode"), ["settings.json"]);
    assert_eq!(mount.waiting(), ["~.vscode/settings.json"]);
}

#[test]
fn reading_a_guarded_file_makes_no_copy() {
    let root = root_with(&[(SETTINGS, "host")]);
    let mount = Mount::of(&root);
    mount.door.open(SETTINGS, OFlags::RDONLY).unwrap();
    assert_eq!(mount.entry_count(), 0);
}

#[test]
fn a_new_mode_goes_to_a_copy() {
    let root = root_with(&[(SETTINGS, "host")]);
    set_mode_on_host(&root, SETTINGS, 0o644);
    let mount = Mount::of(&root);
    mount.door.chmod(SETTINGS, 0o755).unwrap();
    assert_eq!((mount.mode(SETTINGS), mode_on_host(&root, SETTINGS)), (0o755, 0o644));
    assert_eq!(mount.waiting(), ["~.vscode/settings.json"]);
}

#[test]
fn a_removed_guarded_file_stays_on_the_host() {
    let root = root_with(&[(SETTINGS, "host")]);
    let mount = Mount::of(&root);
    mount.door.unlink(SETTINGS).unwrap();
    assert_eq!(mount.read(SETTINGS), None);
    assert_eq!(mount.list(".vscode"), NOTHING);
    assert_eq!(root.read(SETTINGS).unwrap(), "host");
    assert_eq!(mount.waiting(), ["-.vscode/settings.json"]);
}

#[test]
fn a_file_that_is_made_and_removed_leaves_nothing() {
    let root = TempRoot::new();
    let mount = Mount::of(&root);
    mount.door.write(".mcp.json", "new").unwrap();
    mount.door.unlink(".mcp.json").unwrap();
    assert_eq!((mount.entry_count(), mount.file_count()), (0, 0));
}

#[test]
fn a_file_that_is_removed_and_made_again_is_one_change() {
    let root = root_with(&[(SETTINGS, "host")]);
    let mount = Mount::of(&root);
    mount.door.unlink(SETTINGS).unwrap();
    mount.door.write(SETTINGS, "again").unwrap();
    assert_eq!(mount.waiting(), ["~.vscode/settings.json"]);
    assert_eq!(root.read(SETTINGS).unwrap(), "host");
}

#[test]
fn a_held_name_cannot_be_made_twice() {
    let root = TempRoot::new();
    let mount = Mount::of(&root);
    mount.door.write(".mcp.json", "first").unwrap();
    assert_eq!(errno_of(mount.door.symlink(".mcp.json", "x")), Some(Errno::EXIST));
    assert_eq!(mount.read(".mcp.json").unwrap(), "first");
}

#[test]
fn writing_the_same_content_needs_no_review_and_goes_with_the_last_mount() {
    let root = root_with(&[(SETTINGS, "host")]);
    let mount = Mount::of(&root);
    mount.door.write(SETTINGS, "host").unwrap();
    assert_eq!(mount.waiting(), NOTHING);
    assert_eq!(mount.entry_count(), 1);
    mount.holding.leave().unwrap();
    assert_eq!((mount.entry_count(), mount.file_count()), (0, 0));
}

#[test]
fn an_unchanged_copy_stays_while_another_mount_may_have_it_open() {
    let root = root_with(&[(SETTINGS, "host")]);
    let [first, second] = [&root, &root].map(Mount::of);
    first.door.write(SETTINGS, "host").unwrap();
    second.holding.leave().unwrap();
    assert_eq!(first.entry_count(), 1);
}

#[test]
fn a_rename_onto_a_guarded_name_is_held() {
    let root = root_with(&[(SETTINGS, "host"), ("draft", "new")]);
    let mount = Mount::of(&root);
    mount.door.rename("draft", SETTINGS).unwrap();
    assert_eq!(mount.read(SETTINGS).unwrap(), "new");
    assert_eq!(root.read(SETTINGS).unwrap(), "host");
    assert_eq!(root.read("draft"), None);
}

#[test]
fn a_guarded_file_that_is_renamed_away_is_copied_and_not_linked() {
    let root = root_with(&[(SETTINGS, "host")]);
    let mount = Mount::of(&root);
    mount.door.rename(SETTINGS, "plain").unwrap();
    assert_eq!(root.read("plain").unwrap(), "host");
    mount.door.write("plain", "edited").unwrap();
    assert_eq!(root.read(SETTINGS).unwrap(), "host");
    assert_eq!(mount.waiting(), ["-.vscode/settings.json"]);
}

#[test]
fn a_held_file_that_gets_an_ordinary_name_lands_and_leaves_no_temporary_file() {
    let root = TempRoot::new();
    let mount = Mount::of(&root);
    mount.door.write(".mcp.json", "new").unwrap();
    mount.door.rename(".mcp.json", "plain").unwrap();
    assert_eq!(root.read("plain").unwrap(), "new");
    assert_eq!(names_on_host(&root, ""), ["plain"]);
    assert_eq!((mount.entry_count(), mount.file_count()), (0, 0));
}

#[test]
fn a_rename_between_guarded_names_holds_both_halves() {
    let root = root_with(&[(SETTINGS, "host")]);
    let mount = Mount::of(&root);
    mount.door.rename(SETTINGS, ".vscode/tasks.json").unwrap();
    assert_eq!(mount.waiting(), ["-.vscode/settings.json", "+.vscode/tasks.json"]);
    assert_eq!(names_on_host(&root, ".vscode"), ["settings.json"]);
}

#[test]
fn an_exchange_is_refused_only_if_a_name_is_guarded() {
    let root = root_with(&[(SETTINGS, "host"), ("a", "1"), ("b", "2")]);
    let mount = Mount::of(&root);
    assert!(mount.door.rename_with("a", SETTINGS, RenameFlags::EXCHANGE).is_err());
    assert_eq!(root.read(SETTINGS).unwrap(), "host");
    mount.door.rename_with("a", "b", RenameFlags::EXCHANGE).unwrap();
    assert_eq!(root.read("a").unwrap(), "2");
}

#[test]
fn noreplace_respects_a_file_that_only_the_store_has() {
    let root = root_with(&[("draft", "other")]);
    let mount = Mount::of(&root);
    mount.door.write(".mcp.json", "held").unwrap();
    let renamed = mount.door.rename_with("draft", ".mcp.json", RenameFlags::NOREPLACE);
    assert_eq!(errno_of(renamed), Some(Errno::EXIST));
    assert_eq!(mount.read(".mcp.json").unwrap(), "held");
}

#[test]
fn a_hard_link_to_a_guarded_file_names_its_copy() {
    let root = root_with(&[(SETTINGS, "host")]);
    let mount = Mount::of(&root);
    assert_eq!(errno_of(mount.door.link(SETTINGS, "alias")), Some(Errno::STALE));
    mount.door.link(SETTINGS, "alias").unwrap();
    root.write("alias", "edited");
    assert_eq!(root.read(SETTINGS).unwrap(), "host");
    assert_eq!(mount.read(SETTINGS).unwrap(), "edited");
}

#[test]
fn a_symlink_under_a_guarded_name_is_held() {
    let root = root_with(&[("target", "")]);
    let mount = Mount::of(&root);
    mount.door.symlink(".mcp.json", "target").unwrap();
    assert_eq!(mount.door.read_link(".mcp.json").unwrap(), "target");
    assert_eq!(names_on_host(&root, ""), ["target"]);
}

#[test]
fn the_users_own_rules_still_refuse() {
    let root = root_with(&[("mine", "host"), (SETTINGS, "host")]);
    let mount = Mount::protecting(&root, &["mine", SETTINGS]);
    assert!(mount.door.write("mine", "new").is_err());
    assert!(mount.door.write(SETTINGS, "new").is_err());
    assert_eq!(mount.entry_count(), 0);
}

#[test]
fn every_mount_of_the_root_shows_what_is_held() {
    let root = TempRoot::new();
    let [first, second] = [&root, &root].map(Mount::of);
    first.door.write(".mcp.json", "one").unwrap();
    assert_eq!(second.read(".mcp.json").unwrap(), "one");
    second.door.write(".mcp.json", "two").unwrap();
    assert_eq!(first.read(".mcp.json").unwrap(), "two");
}

#[test]
fn what_is_held_outlives_its_mount() {
    let root = TempRoot::new();
    let first = Mount::of(&root);
    first.door.write(".mcp.json", "kept").unwrap();
    first.holding.leave().unwrap();
    assert_eq!(Mount::of(&root).read(".mcp.json").unwrap(), "kept");
}

#[test]
fn dropping_one_change_shows_the_hosts_file_again_and_keeps_the_others() {
    let root = root_with(&[(SETTINGS, "host")]);
    let mount = Mount::of(&root);
    mount.door.write(SETTINGS, "new").unwrap();
    mount.door.write(".mcp.json", "new").unwrap();
    mount.drop_held(SETTINGS);
    assert_eq!(mount.read(SETTINGS).unwrap(), "host");
    assert_eq!(mount.waiting(), ["+.mcp.json"]);
    assert_eq!(mount.file_count(), 1);
}

#[test]
fn nothing_is_dropped_that_was_written_after_the_listing() {
    let root = TempRoot::new();
    let mount = Mount::of(&root);
    mount.door.write(".mcp.json", "listed").unwrap();
    let listed = mount.changes();
    mount.door.write(".mcp.json", "written later").unwrap();
    assert_eq!(
        mount.review.drop_changes(&Selection::default(), &listed),
        Err(Errno::STALE)
    );
    assert_eq!(mount.read(".mcp.json").unwrap(), "written later");
}

#[test]
fn a_write_is_refused_if_the_host_has_linked_an_ordinary_name_to_a_guarded_file() {
    let root = root_with(&[(SETTINGS, "host")]);
    fs::hard_link(root.path().join(SETTINGS), root.path().join("alias")).unwrap();
    let mount = Mount::of(&root);
    mount.door.look_up(SETTINGS).unwrap();
    assert!(mount.door.write("alias", "edited").is_err());
    assert_eq!(root.read(SETTINGS).unwrap(), "host");
    assert_eq!(mount.entry_count(), 0);
}

#[test]
fn a_step_of_the_log_may_name_any_path_but_the_root() {
    use crate::changes::hold::record::LogStep;
    let parse = |path: &str| serde_json::from_str::<LogStep>(&format!("{{\"clear\":{path}}}"));
    for path in ["\"a/b\"", "[97,255]"] {
        let written = serde_json::to_string(&parse(path).unwrap()).unwrap();
        assert_eq!(written, format!("{{\"clear\":{path}}}"));
    }
    assert!(parse("\"\"").is_err() && parse("\"../a\"").is_err());
}
