//! Keeps readers that use the page cache right about appends, which bypass it.
//!
//! Kernels before 6.6 raise the file's size but keep its last page, and later ones drop that page too early or only just
//! in time. A reader then gets zeros for the new bytes. So the answer to such a write is held back until the pages are
//! dropped. That leaves only a read that has already taken the page, which no notification reaches.

use crate::mirror::kernel::KernelLink;
use crate::mirror::mailbox::Mailbox;
use crate::tree::NodeId;

/// The writes that are on the backing store and not yet answered. There is at most one for each waiting caller.
#[derive(Default)]
pub struct Appends(Mailbox<Vec<Append>>);

struct Append {
    node: NodeId,
    offset: u64,
    answer: Box<dyn FnOnce() + Send>,
}

impl Appends {
    /// Calls `answer` once the kernel has no page of `node` from `offset` on.
    pub fn add(&self, node: NodeId, offset: u64, answer: Box<dyn FnOnce() + Send>) {
        self.0.lock().push(Append { node, offset, answer });
        self.0.ring();
    }

    /// Dropping a page waits for a read of it to be served, so no worker may do that. Nor may the invalidator: it can be
    /// waiting for a directory that is locked by someone who waits for this write.
    pub fn run(&self, kernel: &KernelLink) {
        let take = || Some(std::mem::take(&mut *self.0.wait(Vec::is_empty, None)?));
        for Append { node, offset, answer } in std::iter::from_fn(take).flatten() {
            kernel.notify(|kernel| kernel.drop_pages(node, offset));
            answer();
        }
    }

    pub fn stop(&self) {
        self.0.close();
    }
}
