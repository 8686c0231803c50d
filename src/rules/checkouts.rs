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

    pub fn remove(&mut self, path: &RelPath) {
        self.take(path);
    }

    pub fn rename(&mut self, old: &RelPath, new: &RelPath, exchange: bool) {
        // A file that is saved by renaming another onto it stays what it was.
        let stays = self.contains(new);
        let (moved, replaced) = (self.take(old), self.take(new));
        self.0
            .extend(moved.into_iter().map(|(below, role)| (new.concat(&below), role)));
        if exchange {
            self.0
                .extend(replaced.into_iter().map(|(below, role)| (old.concat(&below), role)));
        }
        if stays {
            self.0.insert(new.clone(), Role::CheckedOut);
        }
    }

    fn insert(&mut self, path: &RelPath, role: Role) -> bool {
        let has_room = self.0.len() < MAX_PATHS;
        if has_room {
            self.0.insert(path.clone(), role);
        }
        has_room
    }

    /// Removes `top` and all beneath it, and returns their paths below `top`.
    fn take(&mut self, top: &RelPath) -> Vec<(RelPath, Role)> {
        let near = self
            .0
            .range(top..)
            .map(|(path, _)| path)
            .take_while(|path| path.bytes().starts_with(top.bytes()));
        let paths: Vec<_> = near.filter(|path| path.starts_with(top)).cloned().collect();
        let below = |path: &RelPath| path.names().skip(top.depth()).collect();
        paths
            .iter()
            .filter_map(|path| Some((below(path), self.0.remove(path)?)))
            .collect()
    }
}
