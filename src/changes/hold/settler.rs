//! When held changes are compared with git: in the request that lands an index or a ref, in a thread of its own, and when a
//! mount starts and ends.

use std::sync::Arc;
use std::time::Duration;

use gix_hash::ObjectId;
use parking_lot::{Condvar, Mutex};

use super::Holding;
use super::hosts_history::Occasion;
use crate::contain::door::{Effect, Guard};
use crate::git::Repository;

/// How often a linked worktree's index and `HEAD` are looked at.
const POLL: Duration = Duration::from_millis(50);

/// Wakes the thread.
#[derive(Default)]
pub(super) struct Alarm {
    is_due: Mutex<bool>,
    changed: Condvar,
    /// Where the thread last saw a linked worktree.
    last_head: Mutex<Option<ObjectId>>,
}

impl Holding {
    /// Call this when a caller's index, `HEAD` or branch has landed. It takes none of a request's locks.
    pub fn git_has_changed(&self) {
        if self.router.harmless.settle(Occasion::default()) {
            *self.alarm.is_due.lock() = true;
            self.alarm.changed.notify_one();
        }
    }

    /// Starts the thread for what no request can do: it takes a turn, and watches a repository that another daemon serves.
    pub fn start_settler(self: &Arc<Self>) -> std::io::Result<()> {
        let holding = self.clone();
        let thread = std::thread::Builder::new().name("settler".into());
        thread.spawn(move || holding.settle_for_ever()).map(drop)
    }

    fn settle_for_ever(&self) {
        let outside = self.repository_outside();
        let state = |repository: &Repository<'_>| {
            let index = repository.index_file().and_then(|file| file.stat());
            (index.ok().map(|stat| stat.stamp()), repository.head().ok().flatten())
        };
        let mut known = outside.as_ref().map(state);
        loop {
            *self.alarm.last_head.lock() = known.and_then(|(_, head)| head);
            let mut is_due = self.alarm.is_due.lock();
            match &outside {
                _ if *is_due => {}
                Some(_) => drop(self.alarm.changed.wait_for(&mut is_due, POLL)),
                None => self.alarm.changed.wait(&mut is_due),
            }
            let was_due = std::mem::take(&mut *is_due);
            drop(is_due);
            let earlier = std::mem::replace(&mut known, outside.as_ref().map(state));
            if was_due || known != earlier {
                self.settle_between_requests();
            }
        }
    }

    /// Call this when no request of this mount can be under way.
    pub(super) fn settle_at_rest(&self) {
        let host = &self.entries.host;
        for (work_tree, _) in self.entries.by_work_tree().unwrap_or_default() {
            // If this fails, what is in doubt stays held.
            let _ = (host.catch_up(&work_tree)).and_then(|()| work_tree.trust.decide_all(&work_tree.repository));
        }
        self.settle_between_requests();
    }

    pub(super) fn settle_between_requests(&self) {
        let harmless = &self.router.harmless;
        let earlier_head = *self.alarm.last_head.lock();
        let settle = |has_turn| harmless.settle(Occasion { has_turn, earlier_head });
        if settle(false)
            && let Ok(_serial) = harmless.serial.lock()
            && let Ok(_turn) = harmless.host.guard.take_turn(Effect::Renames)
        {
            settle(true);
        }
    }

    /// The root's repository, if the root is a linked worktree in a sandbox.
    fn repository_outside(&self) -> Option<Repository<'static>> {
        let host = &self.entries.host;
        let repository = host.git_places.repository_at(&host.scope.root, &|_| false)?;
        (host.git_places.dirs().count() > 1).then_some(repository)
    }
}
