//! Work that waits for the kernel to drop a file's pages, and then answers a request.
//!
//! Dropping a page waits for a read or a write of it to be served, so no worker may do that. Nor may the invalidator: it can
//! be waiting for a directory that is locked by someone who waits for this very answer.

use crate::fs::Mirror;
use crate::fs::mailbox::Mailbox;

type PageJob = Box<dyn FnOnce(&Mirror) + Send>;

/// One thread does these, in order.
#[derive(Default)]
pub struct PageJobs(Mailbox<Vec<PageJob>>);

impl PageJobs {
    pub fn add(&self, job: impl FnOnce(&Mirror) + Send + 'static) {
        self.0.lock().push(Box::new(job));
        self.0.ring();
    }

    pub fn run(&self, mirror: &Mirror) {
        let take = || Some(std::mem::take(&mut *self.0.wait(Vec::is_empty, None)?));
        for job in std::iter::from_fn(take).flatten() {
            job(mirror);
        }
    }

    pub fn stop(&self) {
        self.0.close();
    }
}
