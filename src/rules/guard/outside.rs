//! The thread that opens files outside the root for the guard: the user's git configs, and the guard's memory.
//!
//! Landlock holds for each thread, and the threads that serve requests may open neither.

use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, OnceLock};

use rustix::io::Errno;

type Job = Box<dyn FnOnce() + Send>;

/// Until it is started, each job runs on the thread that has it. Only a daemon needs more.
#[derive(Clone, Default)]
pub struct OutsideThread(Arc<OnceLock<Sender<Job>>>);

impl OutsideThread {
    /// The thread runs `confine` first. Call this before the daemon gives up its own rights.
    pub fn start(&self, confine: impl FnOnce() + Send + 'static) -> std::io::Result<()> {
        let (sender, jobs) = channel::<Job>();
        std::thread::Builder::new().name("outside".into()).spawn(move || {
            confine();
            jobs.iter().for_each(|job| job());
        })?;
        self.0.get_or_init(|| sender);
        Ok(())
    }

    pub fn run<T, E>(&self, job: impl FnOnce() -> Result<T, E> + Send + 'static) -> Result<T, E>
    where
        T: Send + 'static,
        E: From<Errno> + Send + 'static,
    {
        let Some(thread) = self.0.get() else { return job() };
        let (sender, answer) = channel();
        let sent = thread.send(Box::new(move || drop(sender.send(job()))));
        sent.map_err(|_| Errno::IO)?;
        answer.recv().map_err(|_| Errno::IO)?
    }
}
