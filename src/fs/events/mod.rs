//! Raises inotify events in the mount for the host's edits, so that a dev server or an editor there notices them.
//!
//! No FUSE notification raises an event. Only a system call in the mount does. So when the host has removed `a`, a process
//! of the daemon's, the *replayer*, calls `unlink("a")` in the mount. The daemon tells that one caller that `a` is there, and
//! then that it has been removed, without touching the root. The kernel believes it, and raises `IN_DELETE`.
//!
//! - `announcer` is the thread that takes each edit from the queue, and chooses the system calls for it.
//! - `answers` makes up the answers to the requests that those calls cause.
//! - `echoes` recognizes the edits that were made through the mount, which have raised their events already.
//! - `vanished` answers a program that reacts to an event, about a file that is gone by then.
//!
//! This part only looks at the backing store. The door refuses every change by the replayer, whatever goes wrong here.

mod announcer;
mod answers;
mod echoes;
#[cfg(test)]
mod tests;
mod vanished;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::cache::Caches;
use super::hooks::{Replay, Replayer};
use super::mount::Mount;
use super::open::OpenFiles;
use crate::sys::path::{Name, NameBuf};
use answers::Answers;

pub struct Events {
    mount: Arc<Mount>,
    files: Arc<OpenFiles>,
    cache: Arc<Caches>,
    own: echoes::OwnChanges,
    /// Without one, this part does nothing.
    replayer: Option<Box<dyn Replayer>>,
    /// The name of a made-up directory at the top of the mount, which only the replayer finds. It is random, so no file has it.
    private_dir: NameBuf,
    /// Held while the replayer makes a system call.
    calling: Mutex<()>,
    /// What it is told during that call.
    answers: Mutex<Option<Answers>>,
    call_ended: Condvar,
    /// Whether the replayer's requests come with its pid. Unset until that has been tried.
    is_recognized: OnceLock<bool>,
    has_exited: AtomicBool,
}

impl Events {
    pub fn new(
        mount: &Arc<Mount>,
        files: &Arc<OpenFiles>,
        cache: &Arc<Caches>,
        replayer: Option<Box<dyn Replayer>>,
    ) -> rustix::io::Result<Self> {
        let private_dir = format!(".rootbound-{}", crate::sys::random_hex::<16>()?);
        Ok(Self {
            mount: Arc::clone(mount),
            files: Arc::clone(files),
            cache: Arc::clone(cache),
            own: Default::default(),
            replayer,
            private_dir: Name::new(private_dir.as_bytes())?.to_buf(),
            calling: Mutex::default(),
            answers: Mutex::default(),
            call_ended: Condvar::new(),
            is_recognized: OnceLock::new(),
            has_exited: AtomicBool::new(false),
        })
    }

    /// If the kernel numbers callers in another pid namespace, the replayer's pid may be anyone's, and counts for nothing.
    pub fn is_replayer(&self, pid: u32) -> bool {
        self.replayer.as_ref().is_some_and(|it| it.pid() == pid) && self.is_recognized.get() != Some(&false)
    }

    /// Whether there is a replayer that can be used.
    pub fn has_replayer(&self) -> bool {
        self.replayer.is_some() && self.is_recognized.get() != Some(&false) && !self.has_exited.load(Ordering::Relaxed)
    }

    /// Has the replayer make a call that gets true answers. It first waits for the proof that its requests are recognized.
    pub fn call_plainly(&self, replay: &Replay) {
        if *self.is_recognized.wait() {
            self.call(replay, Answers::default());
        }
    }

    /// Has the replayer make a call, during which it gets `answers`. Returns whether the call succeeded.
    fn call(&self, replay: &Replay, answers: Answers) -> bool {
        let Some(replayer) = &self.replayer else { return false };
        let calling = self.calling.lock();
        *self.answers.lock() = Some(answers);
        let outcome = replayer.call(replay);
        *self.answers.lock() = None;
        self.call_ended.notify_all();
        self.has_exited.fetch_or(outcome.is_none(), Ordering::Relaxed);
        // The warmer makes one call after another. Without a fair unlock, the announcer could wait for all of them.
        MutexGuard::unlock_fair(calling);
        outcome == Some(true)
    }
}
