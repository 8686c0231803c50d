//! What the mirror needs from the kernel's side of the mount.

use std::ops::Range;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::contain::tree::{NodeId, Place, Slot};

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

/// The way to the kernel. It is filled in later, because the mirror exists before its FUSE connection does.
#[derive(Default)]
pub struct KernelLink(OnceLock<(Box<dyn Kernel>, Features)>);

impl KernelLink {
    pub fn connect(&self, kernel: Box<dyn Kernel>, features: Features) {
        self.0.get_or_init(|| (kernel, features));
    }

    pub fn features(&self) -> Features {
        self.0.get().map(|(_, features)| *features).unwrap_or_default()
    }

    /// Without a connection, nothing is sent and the result is `()` or false.
    pub fn notify<T: Default>(&self, send: impl FnOnce(&dyn Kernel) -> T) -> T {
        self.0
            .get()
            .map(|(kernel, _)| send(kernel.as_ref()))
            .unwrap_or_default()
    }
}

/// Dropping a name takes its directory's lock, whose holder may be waiting for this very worker. So another thread does
/// it, and is waited for only briefly.
pub(super) fn drop_names_soon(kernel: Arc<KernelLink>, places: Vec<Place>) {
    let (finished, wait) = std::sync::mpsc::channel();
    let _ = std::thread::Builder::new().spawn(move || {
        for place in places {
            kernel.notify(|kernel| kernel.drop_entry(place.slot()));
        }
        let _ = finished.send(());
    });
    let _ = wait.recv_timeout(Duration::from_secs(1));
}
