//! Closes deleted files off the request path. The last close frees their blocks, which may wait for the disk.

use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use super::Mirror;
use super::state::Orphan;

/// Together these bound the space that a delete has not freed yet when the next request is served.
const MAX_SIZE: u64 = 256 * 1024;
const MAX_WAITING: usize = 256;
/// After a batch the reaper rests, so that a long delete wakes it rarely.
const REST: Duration = Duration::from_millis(1);

#[derive(Default)]
pub(super) struct Reaper {
    waiting: Mutex<Vec<Orphan>>,
    arrived: Condvar,
}

impl Reaper {
    /// Closes `orphan`: soon if it is small and few are waiting, and otherwise now.
    pub fn close(&self, orphan: Orphan) {
        let mut waiting = self.waiting.lock();
        if orphan.size <= MAX_SIZE && waiting.len() < MAX_WAITING {
            waiting.push(orphan);
            self.arrived.notify_one();
        }
    }
}

impl Mirror {
    pub(super) fn run_reaper(&self) {
        loop {
            let mut waiting = self.reaper.waiting.lock();
            self.reaper
                .arrived
                .wait_while(&mut waiting, |waiting| waiting.is_empty());
            let batch = std::mem::take(&mut *waiting);
            drop(waiting);
            drop(batch);
            std::thread::sleep(REST);
        }
    }
}
