//! How many descriptors callers can make the daemon hold.

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;

/// Once three quarters of the budget are used, a thread that holds this many descriptors gets no more.
const FAIR_SHARE: usize = 16;

pub struct Budget {
    limit: usize,
    used: Arc<Mutex<Used>>,
}

#[derive(Default)]
struct Used {
    total: usize,
    by_pid: HashMap<u32, usize>,
}

/// The right to hold one descriptor.
pub struct Permit {
    used: Arc<Mutex<Used>>,
    pid: u32,
}

impl Budget {
    pub fn new(limit: usize) -> Self {
        let used = Arc::default();
        Self { limit, used }
    }

    /// Takes one descriptor from the budget for the thread `pid`. The last quarter is kept for threads that hold few,
    /// so that one greedy caller cannot starve the others.
    pub fn permit(&self, pid: u32) -> Option<Permit> {
        let mut used = self.used.lock();
        let is_greedy = used.by_pid.get(&pid).is_some_and(|&held| held >= FAIR_SHARE);
        let kept_for_others = if is_greedy { self.limit / 4 } else { 0 };
        if used.total >= self.limit - kept_for_others {
            return None;
        }
        used.total += 1;
        *used.by_pid.entry(pid).or_default() += 1;
        let used = Arc::clone(&self.used);
        Some(Permit { used, pid })
    }

    /// A permit for a descriptor that belongs to no caller.
    pub fn spare_permit(&self) -> Option<Permit> {
        self.permit(u32::MAX)
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let mut used = self.used.lock();
        used.total -= 1;
        if *used.by_pid.entry(self.pid).and_modify(|held| *held -= 1).or_default() == 0 {
            used.by_pid.remove(&self.pid);
        }
    }
}
