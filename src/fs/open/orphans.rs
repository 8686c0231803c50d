//! What was removed through the mount while the kernel may still use it.
//!
//! Holding such a file keeps it usable, and keeps its inode number from being reused while its node id is taken. The
//! last close frees its blocks, which may wait for the disk. So a thread of its own, the reaper, closes small files.

use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;

use super::Permit;
use crate::contain::door::Pinned;
use crate::contain::tree::NodeId;
use crate::fs::mailbox::Mailbox;

/// The reaper takes only files up to this size, and only `MAX_WAITING` of them. Together the two bound the space that a
/// delete has not freed yet when the next request is served.
const MAX_SIZE: u64 = 256 * 1024;
const MAX_WAITING: usize = 256;
/// After a batch the reaper rests, so that a long delete wakes it rarely.
const REST: Duration = Duration::from_millis(1);

pub struct Orphan {
    pinned: Pinned,
    /// The bytes that it took up when it was removed.
    size: u64,
    _permit: Permit,
}

#[derive(Default)]
pub struct Orphans {
    kept: Mutex<HashMap<NodeId, Orphan>>,
    pub for_reaper: Mailbox<Vec<Orphan>>,
    /// Files that the reaper has no room for. The request closes them itself, once it has let go of the tree's lock.
    overdue: Mutex<Vec<Orphan>>,
}

impl Orphans {
    pub fn keep(&self, id: NodeId, pinned: Pinned, size: u64, _permit: Permit) {
        self.kept.lock().insert(id, Orphan { pinned, size, _permit });
    }

    pub fn get(&self, id: NodeId) -> Option<Pinned> {
        self.kept.lock().get(&id).map(|orphan| orphan.pinned.clone())
    }

    /// Lets go of a file that has been found under another name, and so is no orphan any more.
    pub fn release(&self, id: NodeId) {
        self.kept.lock().remove(&id);
    }

    /// The node is gone. This never waits for the disk, so follow it with [`Self::close_overdue`].
    pub fn forget(&self, id: NodeId) {
        let Some(orphan) = self.kept.lock().remove(&id) else {
            return;
        };
        let mut waiting = self.for_reaper.lock();
        if orphan.size <= MAX_SIZE && waiting.len() < MAX_WAITING {
            waiting.push(orphan);
            self.for_reaper.wake();
        } else {
            self.overdue.lock().push(orphan);
        }
    }

    pub fn close_overdue(&self) {
        let overdue = std::mem::take(&mut *self.overdue.lock());
        drop(overdue);
    }

    pub fn run_reaper(&self) {
        for batch in self.for_reaper.batches() {
            drop(batch);
            std::thread::sleep(REST);
        }
    }
}
