//! Accepting what has been held, through the plan.

use super::*;
use crate::changes::plan::tests::{assert_only, obstacles};

impl Mount {
    fn obstacles(&self) -> Vec<String> {
        obstacles(&self.review.check(&self.changes()).unwrap().verdict)
    }

    /// With `--force`.
    fn accept(&self) {
        let changes = self.changes();
        let acceptance = self.review.check(&changes).unwrap();
        acceptance.write(&acceptance.verdict.approve(true).unwrap()).unwrap();
    }

    /// As `held diff` does.
    fn show(&self) {
        let changes = self.changes();
        self.review.begin_review(&Selection::default()).unwrap();
        self.review.obeyed_through(&changes).unwrap().mark_shown().unwrap();
        self.review.contents(&changes).mark_shown().unwrap();
    }
}

#[test]
fn accepted_changes_reach_the_root_and_wait_no_longer() {
    let root = root_with(&[(SETTINGS, "old"), (".envrc", "")]);
    let mount = Mount::of(&root);
    mount.door.write(SETTINGS, "new").unwrap();
    mount.door.unlink(".envrc").unwrap();
    assert_eq!(mount.obstacles(), NOTHING);
    mount.accept();
    assert_eq!(root.read(SETTINGS).unwrap(), "new");
    assert_eq!(names_on_host(&root, ""), [".vscode"]);
    assert_eq!(names_on_host(&root, ".vscode"), ["settings.json"]);
    assert_eq!(mount.waiting(), NOTHING);
}

#[test]
fn an_accepted_mode_reaches_the_directory() {
    for dir in [".git/hooks", ".husky"] {
        let root = root_with(&[(HOOK, ""), (".husky/pre-commit", "")]);
        let mount = Mount::of(&root);
        mount.door.chmod(dir, 0o777).unwrap();
        mount.accept();
        assert_eq!(mode_on_host(&root, dir), 0o777);
        assert_eq!(mount.waiting(), NOTHING);
    }
}

#[test]
fn an_accept_that_was_killed_as_it_replaced_a_directory_goes_on() {
    let root = root_with(&[(SETTINGS, "host")]);
    let mount = Mount::of(&root);
    mount.door.unlink(SETTINGS).unwrap();
    mount.door.remove_dir(".vscode").unwrap();
    mount.door.write(".vscode", "a file").unwrap();
    std::fs::remove_dir_all(root.path().join(".vscode")).unwrap();
    assert_eq!(mount.obstacles(), NOTHING);
    mount.accept();
    assert_eq!(root.read(".vscode").unwrap(), "a file");
}

#[test]
fn what_was_written_after_the_diff_is_refused() {
    let root = TempRoot::new();
    let mount = Mount::of(&root);
    mount.door.write(".envrc", "good").unwrap();
    mount.show();
    mount.door.write(".envrc", "evil").unwrap();
    assert_only(
        mount.obstacles(),
        "refused: .envrc: it has changed since rootbound held diff",
    );
}

#[test]
fn what_is_written_after_the_check_does_not_land() {
    let root = TempRoot::new();
    let mount = Mount::of(&root);
    mount.door.write(".envrc", "good").unwrap();
    let changes = mount.changes();
    let acceptance = mount.review.check(&changes).unwrap();
    mount.door.write(".envrc", "evil").unwrap();
    let written = acceptance.write(&acceptance.verdict.approve(false).unwrap());
    let message = written.unwrap_err().message;
    assert!(
        message.starts_with("cannot accept .envrc: it has just changed"),
        "{message}"
    );
    assert_eq!(names_on_host(&root, ""), NOTHING);
}

#[test]
fn what_is_dropped_after_the_check_does_not_land() {
    let root = root_with(&[(".envrc", "the host's")]);
    let mount = Mount::of(&root);
    mount.door.unlink(".envrc").unwrap();
    let changes = mount.changes();
    let acceptance = mount.review.check(&changes).unwrap();
    mount.drop_held(".envrc");
    assert!(acceptance.write(&acceptance.verdict.approve(false).unwrap()).is_err());
    assert_eq!(root.read(".envrc").unwrap(), "the host's");
}

#[test]
fn a_file_that_no_diff_can_show_needs_force() {
    let root = TempRoot::new();
    let mount = Mount::of(&root);
    mount.door.write(".envrc", "evil\0").unwrap();
    assert_eq!(mount.obstacles(), ["conflict: .envrc: no diff can show it: binary"]);
}

#[test]
fn the_target_of_a_linked_hook_passes_only_as_it_was_shown() {
    let root = TempRoot::repository();
    root.write(".git/hooks/README", "");
    root.write("script", "good");
    let mount = Mount::of(&root);
    mount.door.symlink(HOOK, "../../script").unwrap();
    assert_only(mount.obstacles(), "refused: script");
    mount.show();
    assert_eq!(mount.obstacles(), NOTHING);
    root.write("script", "evil");
    assert_only(mount.obstacles(), "refused: script");
}
