//! What the mirror needs from the kernel's side of the mount.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::contain::tree::{NodeId, Slot};

/// Notifications. Those that take a [`Slot`] wait for the directory's lock, and those about pages for page
/// locks, so a thread that serves a request must not send them unless their documentation allows it.
pub trait Kernel: Send + Sync {
    /// Makes the kernel look the name up again before its next use.
    fn expire_entry(&self, slot: Slot<'_>);
    /// Drops the entry at once, and whatever is mounted on it.
    fn drop_entry(&self, slot: Slot<'_>);
    /// Returns true only after it has had the lock of `slot`'s directory, which a rename holds until it is finished.
    /// While the kernel has no entry for `slot`, it may return false instead.
    fn await_rename(&self, slot: Slot<'_>) -> bool;
    /// Makes the kernel ask for the attributes again. It never blocks, so a request may send it.
    fn drop_attrs(&self, id: NodeId);
    /// Drops attributes, and cached pages or listings.
    fn drop_content(&self, id: NodeId);
    /// Drops attributes, and the cached pages that hold any of `bytes`. Changed ones are written back first.
    fn drop_pages(&self, id: NodeId, bytes: Range<u64>);
    /// Fills the page cache from `offset` on, and raises the file's size to cover that. It does not block while nobody has
    /// the file open.
    fn store(&self, id: NodeId, offset: u64, content: &[u8]) -> bool;
}

/// The optional kernel features that a mount uses.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Features {
    pub passthrough: bool,
    /// A name can be made to need a new lookup without being dropped.
    pub expire_only: bool,
    /// The same whatever `--without` says, since the wait for a rename depends on what the kernel really does.
    #[serde(skip)]
    pub can_expire: bool,
    /// The kernel can be made to forget that a name was missing.
    pub expire_missing: bool,
    /// A descriptor that bypasses the page cache can be mapped, and its writes drop the pages that others have cached.
    pub direct_mmap: bool,
    /// The kernel opens files without asking, so requests carry no handle.
    pub no_open: bool,
    pub no_opendir: bool,
    pub readdirplus: bool,
    pub symlink_cache: bool,
    pub posix_acl: bool,
    /// `openat2` has `OPENAT2_REGULAR`, with which a reader's file is opened in one call.
    pub open_regular: bool,
    /// Of use only to an overlay.
    pub mount_setattr: bool,
    pub landlock: bool,
    pub inotify: bool,
    /// The host's edits raise inotify events in the mount.
    pub events: bool,
}
