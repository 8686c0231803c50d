//! Lets the kernel's single retry after `ESTALE` succeed, however fast the host keeps replacing a file.
//!
//! A thread that was told `ESTALE` gets what it looks up next pinned, so that the request which follows works
//! on that very file, as it would on a local disk.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::contain::door::Pinned;
use crate::contain::tree::NodeId;
use crate::sys::backing::Caller;

const MAX_RETRIES: usize = 64;
const LIFETIME: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Retries {
    /// Whether `list` has entries, so that most requests need not take its lock.
    any: AtomicBool,
    list: Mutex<Vec<Retry>>,
}

/// A thread that was told `ESTALE`, and what its second walk has found so far.
struct Retry {
    pid: u32,
    since: Instant,
    node: NodeId,
    pinned: Option<Pinned>,
}

impl Retries {
    /// If `caller` is retrying on `node`, returns `Some` of what was pinned for it, which may be nothing. Otherwise
    /// notes that it will retry, and returns `None`.
    pub fn second_try(&self, caller: Caller, node: NodeId) -> Option<Option<Pinned>> {
        self.edit(|list| {
            if let Some(retry) = list.iter().find(|retry| retry.pid == caller.pid && retry.node == node) {
                return Some(retry.pinned.clone());
            }
            list.retain(|retry| retry.pid != caller.pid);
            if list.len() == MAX_RETRIES {
                list.remove(0);
            }
            list.push(Retry {
                pid: caller.pid,
                since: Instant::now(),
                node,
                pinned: None,
            });
            None
        })
    }

    pub fn is_retrying(&self, caller: Caller) -> bool {
        self.any.load(Ordering::Relaxed) && self.edit(|list| list.iter().any(|retry| retry.pid == caller.pid))
    }

    pub fn has_pinned(&self, node: NodeId) -> bool {
        self.any.load(Ordering::Relaxed)
            && self.edit(|list| list.iter().any(|retry| retry.node == node && retry.pinned.is_some()))
    }

    pub fn pin(&self, caller: Caller, node: NodeId, object: Pinned) {
        self.edit(|list| {
            if let Some(retry) = list.iter_mut().find(|retry| retry.pid == caller.pid) {
                (retry.node, retry.pinned) = (node, Some(object));
            }
        });
    }

    /// The caller has opened its file.
    pub fn finish(&self, caller: Caller) {
        if self.any.load(Ordering::Relaxed) {
            self.edit(|list| list.retain(|retry| retry.pid != caller.pid));
        }
    }

    /// The node is gone, so let go of its pin. The thread still counts as retrying, so its next lookup is pinned.
    pub fn forget(&self, node: NodeId) {
        if self.any.load(Ordering::Relaxed) {
            self.edit(|list| {
                for retry in list.iter_mut().filter(|retry| retry.node == node) {
                    (retry.node, retry.pinned) = (NodeId::ROOT, None);
                }
            });
        }
    }

    fn edit<T>(&self, edit: impl FnOnce(&mut Vec<Retry>) -> T) -> T {
        let mut list = self.list.lock();
        list.retain(|retry| retry.since.elapsed() < LIFETIME);
        let result = edit(&mut list);
        self.any.store(!list.is_empty(), Ordering::Relaxed);
        result
    }
}
