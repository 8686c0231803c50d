use rustix::fs::RenameFlags;

use super::*;

#[test]
fn a_hidden_file_can_be_neither_found_nor_made() {
    let root = TempRoot::new();
    root.write("dir/.env", "secret");
    let mount = Guarded::agent(&root);
    assert!(mount.is_hidden("dir/.env"));
    assert!(matches!(reason(mount.door.write(".env", "")), Reason::Hidden(_)));
    assert_eq!(root.read(".env"), None);
}

#[test]
fn a_protected_file_can_be_read_and_not_changed_in_any_way() {
    let root = TempRoot::new();
    root.write("Makefile", "all:");
    root.write("free", "");
    let Guarded { door, .. } = Guarded::new(&root, patterns(&[], &["Makefile"]));
    assert!(door.open("Makefile", OFlags::RDONLY).is_ok());
    for change in [
        door.write("Makefile", "x"),
        door.chmod("Makefile", 0o777),
        door.unlink("Makefile"),
        door.rename("Makefile", "moved"),
        door.rename("free", "Makefile"),
        door.rename_with("free", "Makefile", RenameFlags::EXCHANGE),
        door.link("Makefile", "alias"),
    ] {
        assert!(matches!(reason(change), Reason::Protected(_)));
    }
    assert_eq!(root.read("Makefile").unwrap(), "all:");
}

#[test]
fn setting_the_mode_that_a_protected_file_has_succeeds() {
    let root = TempRoot::new();
    root.write("Makefile", "");
    let mode = root.open().dir().inspect(&rel("Makefile")).unwrap().1.mode;
    assert!(
        Guarded::new(&root, patterns(&[], &["Makefile"]))
            .door
            .chmod("Makefile", mode)
            .is_ok()
    );
}

#[test]
fn a_known_guarded_name_counts_for_the_other_names_of_a_file() {
    let root = TempRoot::new();
    root.write("Makefile", "all:");
    std::fs::hard_link(root.path().join("Makefile"), root.path().join("alias")).unwrap();
    let mount = Guarded::new(&root, patterns(&[], &["Makefile"]));
    mount.door.look_up("Makefile").unwrap();
    assert!(mount.is_protected("alias"));
}

#[test]
fn a_directory_cannot_carry_a_file_out_of_its_rule() {
    let root = TempRoot::new();
    root.write("conf/deep/token", "secret");
    let mount = Guarded::new(&root, patterns(&["/conf/deep/token"], &[]));
    assert_eq!(crossed(mount.door.rename("conf", "public")), rel("conf/deep/token"));
}

#[test]
fn a_directory_cannot_carry_a_file_into_a_rule() {
    let root = TempRoot::repository();
    root.write("prepared/pre-commit", "evil");
    let mount = Guarded::agent(&root);
    assert_eq!(
        crossed(mount.door.rename("prepared", ".git/hooks")),
        rel(".git/hooks/pre-commit")
    );
    assert!(mount.door.rename("prepared", "elsewhere").is_ok());
}

#[test]
fn no_link_may_stand_on_the_way_to_a_rule() {
    let root = TempRoot::new();
    let mount = Guarded::new(&root, patterns(&[], &["/ci/deploy.sh"]));
    assert!(matches!(reason(mount.door.symlink("ci", "mine")), Reason::Protected(_)));
    assert!(mount.door.make_dir("ci").is_ok());
}

#[test]
fn a_directory_that_looks_empty_names_its_hidden_file() {
    let root = TempRoot::new();
    root.write("dir/.env", "secret");
    let refused = reason(Guarded::agent(&root).door.remove_dir("dir"));
    assert!(matches!(refused, Reason::HoldsHidden { path, .. } if path == rel("dir/.env")));
}

#[test]
fn a_negated_pattern_lifts_the_preset_for_its_path_alone() {
    let root = TempRoot::new();
    root.write(".env", "");
    root.write("dir/.env", "");
    let set = RuleSet {
        preset: Preset::Agent,
        ..patterns(&["!/.env"], &[])
    };
    let mount = Guarded::new(&root, set);
    assert!(!mount.is_hidden(".env") && mount.is_hidden("dir/.env"));
}

#[test]
fn replaced_rules_hold_for_the_next_request() {
    let root = TempRoot::new();
    let mount = Guarded::new(&root, RuleSet::default());
    assert!(!mount.is_protected("file"));
    let rules = mount.guard.rules().replaced_by(patterns(&[], &["file"]));
    mount.guard.replace_rules(rules.unwrap());
    assert!(mount.is_protected("file"));
}

#[test]
fn the_daemons_temporary_names_are_hidden() {
    let root = TempRoot::new();
    root.write("dir/.rootbound-1", "");
    assert!(Guarded::agent(&root).is_hidden("dir/.rootbound-1"));
}

#[test]
fn a_guarded_directory_may_be_neither_closed_nor_opened_to_all() {
    let root = TempRoot::repository();
    root.write(".git/hooks/pre-commit", "");
    root.write("src/file", "");
    let mount = Guarded::agent(&root);
    for mode in [0o600, 0o777] {
        assert!(matches!(
            reason(mount.door.chmod(".git/hooks", mode)),
            Reason::Protected(_)
        ));
    }
    assert!(mount.door.chmod("src", 0o777).is_ok());
}

#[test]
fn a_directory_that_all_can_write_to_may_not_become_a_guarded_one() {
    let root = TempRoot::repository();
    let mount = Guarded::agent(&root);
    mount.door.make_dir("open").unwrap();
    mount.door.chmod("open", 0o777).unwrap();
    assert_eq!(crossed(mount.door.rename("open", ".git/hooks")), rel(".git/hooks"));
}

#[test]
fn explain_says_what_the_door_does() {
    let root = TempRoot::repository();
    root.symlink("settings", ".git/config");
    root.symlink("out", "/etc");
    root.symlink("loop", "loop");
    let mount = Guarded::agent(&root);
    let limits = TestDoor::limits(&root.open());
    for (path, access) in [
        ("new", "writable"),
        (".env", "hidden"),
        (".git/hooks/x", "protected"),
        ("settings", "git-config"),
        ("out/passwd", "refused"),
        ("loop", "refused"),
        ("../x", "outside"),
    ] {
        assert_eq!(
            mount.guard.explain(None, &limits, false, path.as_bytes()).access,
            access,
            "{path}"
        );
    }
}

#[test]
fn a_directory_moves_only_if_all_of_it_can_be_read() {
    let root = TempRoot::new();
    root.write("dir/closed/file", "");
    let mount = Guarded::agent(&root);
    mount.door.chmod("dir/closed", 0o300).unwrap();
    let can_read = root.path().join("dir/closed").read_dir().is_ok();
    let moved = mount.door.rename("dir", "moved");
    mount
        .door
        .chmod(if moved.is_ok() { "moved/closed" } else { "dir/closed" }, 0o700)
        .unwrap();
    assert_eq!(moved.is_ok(), can_read);
}
