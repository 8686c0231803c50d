//! Finds out when the kernel has finished a rename that was answered, and lets requests wait for that.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use crate::contain::tree::Ticket;
use crate::fs::mailbox::Mailbox;
use crate::fs::mount::Mount;
use crate::refusals::{Error, Result};

/// A waiting request may itself hold a kernel lock that the barrier is queued behind. It then gives up with
/// `ESTALE`, which makes the kernel release its locks and try again.
const PATIENCE: Duration = Duration::from_secs(1);
/// The pause after the kernel has given no proof. It doubles each time, until it is longer than a request would wait.
const FIRST_PAUSE: Duration = Duration::from_micros(250);

/// The kernel moves its own entry for a renamed directory only after it has got the daemon's answer. Until then the
/// tree counts the directory as being in both places, and a request whose answer depends on which waits here.
pub struct Barrier {
    mount: Arc<Mount>,
    pub wanted: Mailbox<bool>,
    /// Held from a request's look at the tree until it sleeps, so that it cannot miss a wake-up in between.
    waiting: Mutex<()>,
    passed: Condvar,
}

impl Barrier {
    pub fn new(mount: &Arc<Mount>) -> Self {
        Self {
            mount: Arc::clone(mount),
            wanted: Mailbox::default(),
            waiting: Mutex::new(()),
            passed: Condvar::new(),
        }
    }

    /// Has the thread find out when the latest rename is finished. The kernel runs one rename between directories at a
    /// time, so every earlier one is.
    pub fn request(&self) {
        *self.wanted.lock() = true;
        self.wanted.wake();
    }

    /// The barrier thread: waits for the kernel to finish each rename, and then wakes the requests that depend on it.
    pub fn run(&self) {
        let mut pause = FIRST_PAUSE;
        let mut retry_at = None;
        while let Some(is_new_request) = self.wanted.take(|wanted| !wanted, retry_at) {
            pause = if is_new_request { FIRST_PAUSE } else { pause * 2 };
            let kernel = self.mount.kernel();
            let finished = self.mount.access.finish_rename(|to| kernel.await_rename(to));
            retry_at = (!finished && pause < PATIENCE).then(|| Instant::now() + pause);
            let _waiting = self.waiting.lock();
            self.passed.notify_all();
        }
    }

    /// Runs `request` again for as long as its answer depends on an unfinished rename. It must release every
    /// lock when it returns.
    pub fn once_settled<T>(&self, mut request: impl FnMut() -> Result<T>) -> Result<T> {
        let mut deadline = None;
        loop {
            match request() {
                Err(Error::Unsettled) => {}
                result => return result,
            }
            let deadline = *deadline.get_or_insert_with(|| Instant::now() + PATIENCE);
            // The thread may have given up, while the kernel had no entry for the moved directory.
            self.request();
            let mut waiting = self.waiting.lock();
            // The window stands for the renames that are unfinished now. Sleep until it has closed or given way to
            // another.
            let window = self.window();
            let is_open = |(): &mut ()| window.is_some() && self.window() == window;
            self.passed.wait_while_until(&mut waiting, is_open, deadline);
            if Instant::now() >= deadline {
                return Err(Error::STALE);
            }
        }
    }

    fn window(&self) -> Option<Ticket> {
        self.mount.tree().open_window()
    }
}
