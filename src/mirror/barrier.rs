//! Finds out when the kernel has finished a rename that was answered, and lets requests wait for that.

use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::Mirror;
use crate::error::{Error, Result};
use crate::tree::{Place, Slot, Ticket};

/// A waiting request may itself hold a kernel lock that the barrier is queued behind. It then gives up with
/// `ESTALE`, which makes the kernel release its locks and try again.
const PATIENCE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Barrier {
    /// The last rename, and the name that it moved away from.
    wanted: Mutex<Option<(Ticket, Place)>>,
    requested: Condvar,
    passed: Condvar,
}

impl Barrier {
    pub fn request(&self, ticket: Ticket, from: Slot<'_>) {
        *self.wanted.lock() = Some((
            ticket,
            Place {
                parent: from.parent,
                name: from.name.to_buf(),
            },
        ));
        self.requested.notify_one();
    }
}

impl Mirror {
    pub(super) fn run_barrier(&self) {
        loop {
            let mut wanted = self.barrier.wanted.lock();
            self.barrier
                .requested
                .wait_while(&mut wanted, |wanted| wanted.is_none());
            let Some((ticket, from)) = wanted.take() else { continue };
            drop(wanted);
            // The kernel holds the old parent's lock until it has moved the dentry, and this waits for that lock.
            if self
                .kernel
                .get()
                .is_some_and(|(kernel, _)| kernel.await_rename(from.slot()))
            {
                self.change_state(|state| state.tree.settle(ticket));
                self.barrier.passed.notify_all();
            }
        }
    }

    /// Runs `request` again for as long as its answer depends on an unfinished rename. It must release every
    /// lock when it returns.
    pub(super) fn once_settled<T>(&self, mut request: impl FnMut() -> Result<T>) -> Result<T> {
        let mut deadline = None;
        loop {
            match request() {
                Err(Error::Unsettled) => {}
                result => return result,
            }
            let deadline = *deadline.get_or_insert_with(|| Instant::now() + PATIENCE);
            let mut state = self.state.lock();
            let window = state.tree.open_window();
            let is_open = |state: &mut super::state::State| window.is_some() && state.tree.open_window() == window;
            self.barrier.passed.wait_while_until(&mut state, is_open, deadline);
            if Instant::now() >= deadline {
                return Err(Error::STALE);
            }
        }
    }
}
