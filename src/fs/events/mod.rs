//! Raises inotify events in the mount for the host's edits.
//!
//! No notification of FUSE raises an event. Only a system call in the mount does. So a process of ours, the *replayer*,
//! makes the call that matches each edit, and the daemon answers that one caller without touching the root.
//!
//! ```text
//! watcher ── invalidator ── queue ── announce ── the replayer's call ── the kernel ── pretend
//!                                       └── own: leaves out what was done through the mount
//! ```

mod announce;
mod own;
mod pretend;
mod queue;
mod vanished;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::{Condvar, Mutex, MutexGuard};

pub use queue::{HostEdit, HostEdits};

use super::hooks::{Replay, Replayer};
use crate::sys::path::NameBuf;
use own::OwnChanges;
use pretend::Scene;
use vanished::RecentStats;

/// What the parts of this module share. A mount without a replayer has none.
pub struct Events {
    pub edits: HostEdits,
    pub recent: RecentStats,
    own: OwnChanges,
    replayer: Box<dyn Replayer>,
    /// Held for the length of a call.
    calling: Mutex<()>,
    /// The name of a directory at the top of the mount that only the replayer finds. It is random, so no file has it.
    backstage: NameBuf,
    /// What the replayer is being told during its present call.
    scene: Mutex<Option<Scene>>,
    /// Rung at the end of each call.
    ended: Condvar,
    /// Whether a request of the replayer has come with its pid. Unset until that has been tried.
    is_recognized: OnceLock<bool>,
    has_ended: AtomicBool,
}

impl Events {
    pub fn new(replayer: Box<dyn Replayer>) -> rustix::io::Result<Self> {
        let backstage = format!(".rootbound-{}", crate::sys::random_hex::<16>()?);
        Ok(Self {
            edits: HostEdits::default(),
            recent: RecentStats::default(),
            own: OwnChanges::default(),
            replayer,
            calling: Mutex::default(),
            backstage: crate::sys::path::Name::new(backstage.as_bytes())?.to_buf(),
            scene: Mutex::default(),
            ended: Condvar::new(),
            is_recognized: OnceLock::new(),
            has_ended: AtomicBool::new(false),
        })
    }

    /// If the kernel numbers callers in another pid namespace, the replayer's pid may be anyone's, and counts for nothing.
    pub fn is_replayer(&self, pid: u32) -> bool {
        pid == self.replayer.pid() && self.is_recognized.get() != Some(&false)
    }

    pub fn has_replayer(&self) -> bool {
        self.is_recognized.get() != Some(&false) && !self.has_ended.load(Ordering::Relaxed)
    }

    /// Has the replayer make a call that gets true answers, once the first call has shown that it can be told apart.
    pub fn call_plainly(&self, replay: &Replay) {
        if *self.is_recognized.wait() {
            self.call(Scene::default(), replay);
        }
    }

    /// Has the replayer make a call, during which it is told `scene`. Returns whether the call succeeded.
    fn call(&self, scene: Scene, replay: &Replay) -> bool {
        let calling = self.calling.lock();
        *self.scene.lock() = Some(scene);
        let outcome = self.replayer.call(replay);
        *self.scene.lock() = None;
        self.ended.notify_all();
        self.has_ended.fetch_or(outcome.is_none(), Ordering::Relaxed);
        // An event must not wait for the whole of a walk.
        MutexGuard::unlock_fair(calling);
        outcome == Some(true)
    }
}
