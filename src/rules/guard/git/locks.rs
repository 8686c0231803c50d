//! Git on the host changes a config by writing `config.lock` and renaming that onto it. That rename does not pass the
//! mount, so nothing checks the content. A caller must therefore be kept from any such lock but its own.

use foldhash::HashMap;
use parking_lot::Mutex;

use crate::sys::backing::Identity;
use crate::sys::path::RelPath;

/// Git has one at a time in each git directory. Any beyond this many count as the host's.
const MAX_LOCKS: usize = 1024;

/// The config locks that were made through the mount.
#[derive(Default)]
pub struct OwnLocks(Mutex<HashMap<RelPath, Identity>>);

/// The path of the config that `path` would be the lock of, going by its name alone.
pub fn locked_config(path: &RelPath) -> Option<RelPath> {
    let name = path.names().next_back()?.bytes();
    // The backing store may ignore case.
    let is_named = |lock: &&str| name.eq_ignore_ascii_case(lock.as_bytes());
    let lock = ["config.lock", "config.worktree.lock"].into_iter().find(is_named)?;
    Some(path.parent().with(lock.strip_suffix(".lock")?))
}

impl OwnLocks {
    pub fn add(&self, path: RelPath, lock: Identity) {
        let mut locks = self.0.lock();
        if locks.len() < MAX_LOCKS {
            locks.insert(path, lock);
        }
    }

    pub fn contains(&self, path: &RelPath, lock: Identity) -> bool {
        self.0.lock().get(path) == Some(&lock)
    }

    /// The host's next lock may get the same inode number, so call this as soon as the name is gone.
    pub fn remove(&self, path: &RelPath) {
        self.0.lock().remove(path);
    }
}
