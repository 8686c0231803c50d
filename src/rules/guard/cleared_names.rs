//! Spares a request on a file with thousands of hard links from asking the rules about each of them again.

use std::num::NonZeroUsize;

use lru::LruCache;
use parking_lot::Mutex;

use crate::contain::tree::{Mark, NodeId};
use crate::rules::Restriction;

const MAX_FILES: NonZeroUsize = NonZeroUsize::new(4096).unwrap();

/// For a file and a restriction, the mark up to which none of its older names is restricted that much.
pub struct ClearedNames(Mutex<LruCache<(NodeId, Restriction), Mark>>);

impl Default for ClearedNames {
    fn default() -> Self {
        Self(Mutex::new(LruCache::sparse(MAX_FILES)))
    }
}

impl ClearedNames {
    pub fn up_to(&self, id: NodeId, least: Restriction) -> Mark {
        self.0.lock().get(&(id, least)).copied().unwrap_or_default()
    }

    pub fn advance(&self, id: NodeId, least: Restriction, mark: Mark) {
        self.0.lock().put((id, least), mark);
    }

    /// Call this between requests, when the rules change or a directory moves.
    pub fn forget(&self) {
        self.0.lock().clear();
    }
}
