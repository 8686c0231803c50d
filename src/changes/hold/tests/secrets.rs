//! Hidden files, whose content no caller gets from the host.

use rustix::fs::OFlags;

use super::*;

#[test]
fn the_hosts_secret_is_neither_listed_nor_found() {
    let root = root_with(&[(".env", "secret"), ("file", "")]);
    let mount = Mount::of(&root);
    assert_eq!(mount.list(""), ["file"]);
    assert_eq!(errno_of(mount.door.open(".env", OFlags::RDONLY)), Some(Errno::NOENT));
}

#[test]
fn a_caller_gets_a_secret_of_its_own() {
    let root = root_with(&[(".env", "secret")]);
    let mount = Mount::of(&root);
    mount.door.write(".env", "own").unwrap();
    assert_eq!(mount.read(".env").unwrap(), "own");
    assert_eq!(root.read(".env").unwrap(), "secret");
    assert!(mount.change_at(".env").replaces_secret);
}

#[test]
fn the_hosts_edit_does_not_reveal_its_secret() {
    let root = root_with(&[(".env", "secret")]);
    let mount = Mount::of(&root);
    mount.door.write(".env", "own").unwrap();
    root.write(".env", "another secret");
    assert_eq!(mount.read(".env").unwrap(), "own");
    assert!(mount.change_at(".env").conflict == Some(Conflict::Changed));
}

#[test]
fn a_right_guess_at_a_secret_looks_like_any_other() {
    let root = root_with(&[(".env", "secret")]);
    let mount = Mount::of(&root);
    mount.door.write(".env", "secret").unwrap();
    assert_eq!(mount.waiting(), ["~.env"]);
}

#[test]
fn removing_its_own_secret_leaves_the_hosts_hidden_and_unchanged() {
    let root = root_with(&[(".env", "secret")]);
    let mount = Mount::of(&root);
    mount.door.write(".env", "own").unwrap();
    mount.door.unlink(".env").unwrap();
    assert_eq!(mount.read(".env"), None);
    assert_eq!(mount.waiting(), NOTHING);
}

#[test]
fn a_review_names_the_secret_that_a_removed_directory_would_take() {
    let root = root_with(&[("app/.env", "secret")]);
    let mount = Mount::of(&root);
    mount.door.remove_dir("app").unwrap();
    assert_eq!(mount.waiting(), ["-app", "-app/.env"]);
    assert!(mount.change_at("app/.env").replaces_secret);
    assert_eq!(root.read("app/.env").unwrap(), "secret");
}

/// Git tracks "committed" at `.env`, and the host's file has more.
fn with_tracked_secret() -> (TempRoot, Mount) {
    let root = TempRoot::repository();
    root.write(".env", "committed");
    root.git(&["add", ".env"]);
    root.write(".env", "committed, and a real key");
    let mount = Mount::of(&root);
    (root, mount)
}

#[test]
fn a_tracked_secret_is_shown_as_the_index_has_it() {
    let (_root, mount) = with_tracked_secret();
    assert_eq!(mount.read(".env").unwrap(), "committed");
    assert_eq!(mount.waiting(), NOTHING);
}

#[test]
fn a_tracked_secret_follows_the_hosts_index_unless_a_caller_has_changed_it() {
    let (root, mount) = with_tracked_secret();
    assert_eq!(mount.read(".env").unwrap(), "committed");
    root.git(&["add", ".env"]);
    assert_eq!(mount.read(".env").unwrap(), "committed, and a real key");
    mount.door.write(".env", "own").unwrap();
    root.write(".env", "staged later");
    root.git(&["add", ".env"]);
    assert_eq!(mount.read(".env").unwrap(), "own");
}

#[test]
fn a_tracked_link_that_leads_out_of_the_root_is_not_shown() {
    let root = TempRoot::repository();
    root.symlink(".env", "../outside");
    root.git(&["add", ".env"]);
    fs::remove_file(root.path().join(".env")).unwrap();
    root.write(".env", "secret");
    assert_eq!(Mount::of(&root).list(""), [".git"]);
}

#[test]
fn a_patch_has_the_callers_secret_and_not_the_hosts() {
    let root = root_with(&[(".env", "real key\n")]);
    let mount = Mount::of(&root);
    mount.door.write(".env", "own\n").unwrap();
    let changes = mount.changes();
    let contents = mount.review.contents(&changes);
    let read = |side: &Option<_>| contents.read(side.as_ref().unwrap(), 100).unwrap();
    assert_eq!(read(&changes[0].old), b"");
    assert_eq!(read(&changes[0].new), b"own\n");
}
