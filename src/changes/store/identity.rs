//! What tells one directory from another, also after a move or a restart.

use std::os::fd::AsFd;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::contain::door::Root;
use crate::sys;
use crate::sys::backing::nanoseconds;
use crate::sys::sha256;

const NFS: u32 = 0x6969;

/// A new directory often gets the inode number of one that was just deleted. `birth` or `handle` tells the two apart.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RootIdentity {
    pub inode: u64,
    /// Nanoseconds since 1970.
    pub birth: Option<i64>,
    /// Only where there is no birth time: a digest of the file handle, which has the inode's generation in it.
    handle: Option<String>,
    /// A device may have another number after a restart. So this only compares two directories that are both there.
    #[serde(skip)]
    pub device: u32,
}

impl RootIdentity {
    pub fn of(root: &Root) -> Self {
        let dir = root.dir().object();
        let filesystem = dir.filesystem();
        let mut identity = Self::by_birth(root);
        if !filesystem.stable_birth {
            identity.birth = None;
        }
        // FUSE makes its handles of numbers that last only while the kernel remembers the file.
        let is_nfs = || rustix::fs::fstatfs(dir).is_ok_and(|found| found.f_type as u32 == NFS);
        if identity.birth.is_none() && (filesystem.local || is_nfs()) {
            identity.handle = sys::file_handle(dir.as_fd()).ok().map(|handle| sha256(&handle));
        }
        identity
    }

    /// For a format that has no room for a handle. On overlayfs, the birth time changes when the directory is copied up.
    pub fn by_birth(root: &Root) -> Self {
        let stat = root.stat();
        // Some filesystems give 0 for a time that they do not have.
        let birth = stat.btime.and_then(|time| i64::try_from(nanoseconds(time)).ok());
        Self {
            device: stat.identity.dev,
            ..Self::recorded(stat.identity.ino, birth.filter(|&birth| birth > 0))
        }
    }

    pub fn recorded(inode: u64, birth: Option<i64>) -> Self {
        Self {
            inode,
            birth,
            handle: None,
            device: 0,
        }
    }

    /// Of the directory at the real path `path`, if there is one.
    pub fn at(path: &Path) -> Option<Self> {
        // A link that has taken the place of a directory above it leads to where the directory has moved.
        let root = Root::open(path, false).ok().filter(|root| root.path() == path)?;
        Some(Self::of(&root))
    }

    /// Whether nothing speaks against their being the same directory. That is enough at the same path.
    pub fn may_be(&self, other: &Self) -> bool {
        self.inode == other.inode && !differ(&self.birth, &other.birth) && !differ(&self.handle, &other.handle)
    }

    /// Whether more than the inode number says that they are the same. A directory at another path must pass this.
    pub fn is_surely(&self, other: &Self) -> bool {
        let has_births = self.birth.is_some() && other.birth.is_some();
        let has_handles = self.handle.is_some() && other.handle.is_some();
        self.may_be(other) && (has_births || has_handles)
    }
}

/// Another kernel may tell more of a directory, or less.
fn differ<T: PartialEq>(one: &Option<T>, other: &Option<T>) -> bool {
    one.is_some() && other.is_some() && one != other
}

#[cfg(test)]
mod tests {
    use super::RootIdentity;

    fn identity(inode: u64, birth: Option<i64>, handle: Option<&str>, device: u32) -> RootIdentity {
        RootIdentity {
            inode,
            birth,
            handle: handle.map(String::from),
            device,
        }
    }

    #[test]
    fn a_new_device_number_changes_nothing() {
        assert!(identity(7, Some(1), None, 1).is_surely(&identity(7, Some(1), None, 2)));
        assert!(identity(7, None, Some("a"), 1).is_surely(&identity(7, None, Some("a"), 2)));
    }

    #[test]
    fn a_reused_inode_number_is_another_directory() {
        assert!(!identity(7, Some(1), None, 1).may_be(&identity(7, Some(2), None, 1)));
        assert!(!identity(7, None, Some("a"), 1).may_be(&identity(7, None, Some("b"), 1)));
        assert!(!identity(7, Some(1), None, 1).may_be(&identity(8, Some(1), None, 1)));
    }

    #[test]
    fn an_inode_number_alone_proves_no_move() {
        let bare = identity(7, None, None, 1);
        for other in [
            bare.clone(),
            identity(7, Some(1), None, 1),
            identity(7, None, Some("a"), 1),
        ] {
            assert!(bare.may_be(&other) && !bare.is_surely(&other));
        }
    }
}
