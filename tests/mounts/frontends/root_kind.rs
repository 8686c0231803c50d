//! The preset on a root that is a git directory, and on one that has been made to look more or less like one.

use crate::support::{Mode, Scratch, have, with_and_without_overlay};

/// Run in the top of a git directory.
const GIT_IS_GUARDED: &str = r#"
    refused EPERM put hooks/post-receive planted
    refused EPERM put config planted
    refused EPERM ln -s hooks/update FETCH_HEAD
    fails git config --file config core.fsmonitor planted
"#;

#[test]
fn a_bare_repository_of_any_name_is_guarded_and_works() {
    if !have("git") {
        return;
    }
    with_and_without_overlay(|scratch| {
        scratch.host("touch deploy.key");
        scratch.host("git init -q --bare .; git init -q ../work; git -C ../work commit -q --allow-empty -m first");
        let mount = scratch.mount("--preset agent");
        mount.sh(GIT_IS_GUARDED);
        mount.sh(r#"
            git -C "$SCRATCH/work" push -q "$MNT" HEAD:refs/heads/rotate.key
            absent deploy.key
            git symbolic-ref HEAD refs/heads/rotate.key; git gc -q; git config user.name Other
            prints first git log --format=%s"#);
        mount.unmount();
        scratch.mount("").sh("put hooks/post-receive mine");
    });
}

#[test]
fn run_check_and_apply_see_a_bare_repository_too() {
    if !(have("git") && have("bwrap")) {
        return;
    }
    Scratch::new(Mode::USER).host(include_str!(
        "root_kind/run_check_and_apply_see_a_bare_repository_too.sh"
    ));
}

#[test]
fn damaging_a_bare_repository_does_not_unguard_the_next_mount() {
    if !have("git") {
        return;
    }
    for damage in [
        "rm HEAD",
        "put HEAD nonsense",
        "rm HEAD; mkdir HEAD",
        "rm HEAD; mv objects o; mv refs r",
        "rm HEAD config; mv objects o",
        "mkdir .git",
        "mkdir .vscode",
        "mkdir other",
    ] {
        let scratch = Scratch::new(Mode::ROOT);
        scratch.host("git init -q --bare .; echo 'version = 1' >../policy.toml");
        let first = scratch.mount("--preset agent");
        first.sh(damage);
        first.unmount();
        let second = scratch.mount("--preset agent --policy policy.toml");
        second.sh(GIT_IS_GUARDED);
        second.sh(&format!(r#"rootbound reload "$MNT"; {GIT_IS_GUARDED}"#));
    }
}

#[test]
fn a_work_tree_that_poses_as_a_git_directory_keeps_its_rules() {
    if !have("git") {
        return;
    }
    Scratch::new(Mode::ROOT).host(include_str!(
        "root_kind/a_work_tree_that_poses_as_a_git_directory_keeps_its_rules.sh"
    ));
}
