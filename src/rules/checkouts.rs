//! What git has checked out in repositories that were made through the mount. The preset lets those paths be, or
//! no project that tracks a `.vscode` or a test key could be cloned.

use std::collections::BTreeMap;

use crate::path::RelPath;

/// Beyond this many paths nothing more is exempted.
const MAX_PATHS: usize = 16_384;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    /// It was empty when its `.git` was made.
    WorkTree,
    CheckedOut,
}

#[derive(Clone, Default)]
pub struct Checkouts(BTreeMap<RelPath, Role>);

impl Checkouts {
    pub fn add_work_tree(&mut self, path: &RelPath) {
        // The root's own settings are the ones that the user's tools are sure to read.
        if !path.is_root() {
            self.insert(path, Role::WorkTree);
        }
    }

    /// Returns false if `path` lies in no new work tree, or there is no room.
    pub fn add(&mut self, path: &RelPath) -> bool {
        let mut above = path.clone();
        while above.pop() {
            if self.0.get(&above) == Some(&Role::WorkTree) {
                return self.insert(path, Role::CheckedOut);
            }
        }
        false
    }

    pub fn contains(&self, path: &RelPath) -> bool {
        self.0.get(path) == Some(&Role::CheckedOut)
    }

    fn insert(&mut self, path: &RelPath, role: Role) -> bool {
        let has_room = self.0.len() < MAX_PATHS;
        if has_room {
            self.0.insert(path.clone(), role);
        }
        has_room
    }
}
