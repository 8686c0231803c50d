use std::sync::Arc;
use std::time::Duration;

use super::hooks::GitHabits;
use crate::contain::tree::NodeId;
use crate::fs::hooks::Habits;
use crate::testing::{Bystander, TempRoot, TestDoor, rel};

fn door_to(files: &[&str]) -> (TempRoot, TestDoor) {
    let root = TempRoot::new();
    for path in files {
        root.write(path, "");
    }
    let door = TestDoor::new(root.open(), Arc::new(Bystander));
    (root, door)
}

#[test]
fn only_a_large_git_index_waits_for_its_work_tree_and_for_a_second_at_most() {
    let (_root, door) = door_to(&[".git/index", "sub/.git/index", "index", "site/index"]);
    let walk = |path, size| GitHabits.walk_after_open(&door.access, door.look_up(path).unwrap(), size);
    assert_eq!(
        walk(".git/index", 1_000_000),
        Some((NodeId::ROOT, Duration::from_millis(300)))
    );
    assert_eq!(
        walk("sub/.git/index", u64::MAX),
        Some((door.look_up("sub").unwrap(), Duration::from_secs(1)))
    );
    assert_eq!(
        [
            walk(".git/index", 1000),
            walk("index", 1 << 20),
            walk("site/index", 1 << 20)
        ],
        [None; 3]
    );
}

#[test]
fn gits_objects_are_listed_afresh() {
    let (_root, door) = door_to(&[".git/objects/pack/a"]);
    let is_fresh = |path| GitHabits.needs_fresh_listing(&door.access, door.look_up(path).unwrap());
    assert!(is_fresh(".git/objects") && is_fresh(".git/objects/pack"));
    assert!(!is_fresh(".git"));
}

#[test]
fn all_that_is_beneath_a_package_directory_is_warmed_last() {
    assert!(GitHabits.is_seldom_walked(&rel("web/node_modules/left-pad")));
    assert!(!GitHabits.is_seldom_walked(&rel("src/targets")));
}
