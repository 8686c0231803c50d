//! Lets the host and the mount share a file that callers have mapped, where there is no passthrough.
//!
//! The kernel then has its own copy of the file's pages and size, and hears of the host's writes only later, or never.
//! [`Pages`] has it write that copy back or drop it, which `locks` asks for around each lock. `served` keeps a write-back
//! from undoing the host's writes, and `sqlite` adds the order that a database in WAL mode needs.
//!
//! It reads and writes only files that are open already.

mod served;
mod sqlite;
#[cfg(test)]
mod tests;
pub mod wal_index;

use std::sync::Arc;

use super::cache::ALWAYS_FRESH_UP_TO;
use super::mailbox::Mailbox;
use super::mount::Mount;
use super::open::{Handle, OpenFiles};
use crate::contain::tree::{NodeId, Stamps};
use crate::sys::backing::read_at;

/// How many other files are written back and dropped for the sake of one lock.
const MAX_OTHERS: usize = 64;

type Job = Box<dyn FnOnce(&Pages) + Send>;

pub struct Pages {
    pub mount: Arc<Mount>,
    files: Arc<OpenFiles>,
    pub served: served::ServedPages,
    pub indexes: wal_index::WalIndexes,
    pub jobs: Mailbox<Vec<Job>>,
    /// These have a thread of their own, since one of the `jobs` may be waiting for the page that one of these fills.
    pub header_reads: Mailbox<Vec<Job>>,
}

impl Pages {
    pub fn new(mount: &Arc<Mount>, files: &Arc<OpenFiles>) -> Self {
        Self {
            mount: Arc::clone(mount),
            files: Arc::clone(files),
            served: served::ServedPages::new(files),
            indexes: Default::default(),
            jobs: Mailbox::default(),
            header_reads: Mailbox::default(),
        }
    }

    /// Queues work that has the kernel drop pages, and then answers a request. One thread does such jobs, in order.
    ///
    /// Dropping a page waits for a read or a write of it to be served, so no worker may do that. Nor may the invalidator: it
    /// can be waiting for a directory that is locked by someone who waits for this very answer.
    pub fn add_job(&self, job: impl FnOnce(&Self) + Send + 'static) {
        self.jobs.push(Box::new(job));
    }

    /// The thread for one of the two queues.
    pub fn run(&self, queue: &Mailbox<Vec<Job>>) {
        queue.batches().flatten().for_each(|job| job(self));
    }

    /// Call this when `handle` has left the table of handles.
    pub fn note_release(&self, handle: &Handle) {
        let handles = &self.files.handles;
        if handle.is_mappable() && !handles.has(handle.node, Handle::is_mappable) {
            self.served.forget(handle.node, 0..u64::MAX);
        }
        self.indexes.remove(handle.node, || handles.any(handle.node).is_some());
    }

    /// The files beside `locked` that callers can have mapped for writing. SQLite's indexes are left to their own locks.
    pub fn mappable_beside(&self, locked: NodeId) -> Vec<NodeId> {
        let mut nodes = self.files.handles.with_own_mappable_pages();
        nodes.retain(|&node| node != locked && self.indexes.get(node).is_none());
        nodes.truncate(MAX_OTHERS);
        nodes
    }

    /// Has the kernel write back what callers have stored in `node`, which it does before it drops a page. Only for a job.
    pub fn write_back_mapped(&self, node: NodeId, with_others: bool) {
        let mut nodes = Vec::new();
        if with_others {
            nodes = self.mappable_beside(node);
        }
        if self.files.handles.has(node, Handle::is_mappable) {
            nodes.push(node);
        }
        for node in nodes {
            self.mount.kernel().drop_content(node);
        }
    }

    /// Makes the kernel read a file anew. Only for a job. `is_at_rest` says that a lock keeps other callers from writing
    /// the file's end.
    pub fn refresh(&self, node: NodeId, is_at_rest: bool) {
        let Some(Ok(stat)) = self.files.handles.any(node).map(|handle| handle.file.stat()) else {
            return;
        };
        let pages = self.mount.tree().stamps(node).map(|stamps| stamps.pages.get());
        if pages == Some(stat.stamp()) && stat.size > ALWAYS_FRESH_UP_TO {
            return;
        }
        if is_at_rest && self.files.handles.note_size(node, stat.size) {
            self.raise_size(node, 0);
        }
        self.mount.kernel().drop_content(node);
        if let Some(stamps) = self.mount.tree().stamps(node) {
            let stamp = stat.stamp();
            // A file that changed within the last clock tick can change again without getting another stamp.
            let pages = if stat.is_settled() { stamp } else { Stamps::UNKNOWN };
            stamps.pages.set(pages);
            // The invalidator then finds nothing to send. Its notification would make the kernel ignore the answer to the
            // `GETATTR` that it is about to send.
            stamps.attrs.set(stamp);
        }
    }

    /// Gives the kernel the file's last byte, if that lies beyond `from`, and with it the size. Drop the pages afterwards.
    ///
    /// Dropping the attributes is not enough. The kernel then asks for them before it reads, but ignores the answer if any
    /// notification or write has come meanwhile, and cuts the read at the old size. SQLite takes the rest for zeros.
    fn raise_size(&self, node: NodeId, from: u64) {
        let mut byte = [0];
        if let Some(handle) = self.files.handles.any(node)
            && let Ok(stat) = handle.file.stat()
            && stat.size > from
            && read_at(&handle.file, &mut byte, stat.size - 1) == Ok(1)
        {
            self.mount.kernel().store(node, stat.size - 1, &byte);
        }
    }
}
