//! The descriptors that the daemon holds for callers, all of which the door has opened.
//!
//! A [`Handle`] stands for one open file. The other tables keep what a caller can use without having opened it. The
//! [`Budget`] bounds how many descriptors callers can make the daemon hold. Nothing here talks to the kernel.

mod budget;
mod handles;
mod orphans;
mod retries;
mod streams;
#[cfg(test)]
mod tests;

use std::num::NonZeroUsize;

use lru::LruCache;
use parking_lot::Mutex;

pub use budget::{Budget, Permit};
pub use handles::{BackingTicket, Handle, HandleId, Handles, Serving};

use crate::contain::door::Listing;
use crate::sys::backing::Identity;

const MAX_LISTINGS: NonZeroUsize = NonZeroUsize::new(16).unwrap();

pub struct OpenFiles {
    pub handles: Handles,
    pub budget: Budget,
    pub orphans: orphans::Orphans,
    pub retries: retries::Retries,
    pub streams: streams::Streams,
    /// The listings under way, by directory and calling thread. The kernel may not announce opens of directories, and some
    /// filesystems keep offsets stable only within one open directory.
    pub listings: Mutex<LruCache<(Identity, u32), Listing>>,
}

impl OpenFiles {
    pub fn new(limit: usize) -> Self {
        Self {
            handles: Handles::default(),
            budget: Budget::new(limit),
            orphans: Default::default(),
            retries: Default::default(),
            streams: Default::default(),
            listings: Mutex::new(LruCache::new(MAX_LISTINGS)),
        }
    }
}
