//! Sends the daemon's log and its audit log to their destinations.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tracing::Level;

use crate::daemon::control::LostLines;
use crate::refusals::log::{LogFile, Spool};
use crate::sys::failure::{Context, Exit, Outcome};
use crate::sys::path::Escaped;

/// The runtime directory is usually in memory, so a log there starts over at this size.
const RUNTIME_LOG_LIMIT: u64 = 8 << 20;

#[derive(Clone)]
pub(super) struct Logs {
    log: Arc<Spool>,
    pub audit: Option<Arc<Spool>>,
}

/// Opens the log as [`Logs::open`] does, and starts its thread. This is for a process that will not fork.
pub fn start(chosen: Option<&Path>, fallback: Option<PathBuf>) -> Outcome {
    Logs::open(chosen, fallback, None)?.start_threads()
}

impl Logs {
    /// Logs to the file that the user `chose`, or else to `fallback`, or else to standard error.
    pub fn open(chosen: Option<&Path>, fallback: Option<PathBuf>, audit: Option<&Path>) -> Outcome<Self> {
        let audit = audit.map(append_to).transpose()?;
        let log = match (chosen, fallback) {
            (Some(path), _) => append_to(path)?,
            (None, Some(path)) => append_to(&path)?.bounded(RUNTIME_LOG_LIMIT),
            (None, None) => {
                let stderr = io::stderr().as_fd().try_clone_to_owned();
                LogFile::new(stderr.or_failed("cannot start logging")?.into())
            }
        };
        let logs = Self {
            log: Spool::new("log", log),
            audit: audit.map(|file| Spool::new("audit log", file)),
        };
        let level = std::env::var("ROOTBOUND_LOG").ok().filter(|level| !level.is_empty());
        let level = level
            .map_or(Ok(Level::INFO), |level| level.parse())
            .or_bad_input("cannot use ROOTBOUND_LOG")?;
        let subscriber = tracing_subscriber::fmt()
            .with_writer(Arc::clone(&logs.log))
            .with_max_level(level)
            .with_target(false);
        subscriber.try_init().or_failed("cannot start logging")?;
        logs.clone().end_on_panic();
        Ok(logs)
    }

    /// From now on, a log that stalls holds up nothing else.
    pub fn start_threads(&self) -> Outcome {
        let started = self.spools().try_for_each(Spool::start_thread);
        started.or_failed("cannot start a thread")
    }

    pub fn lost(&self) -> LostLines {
        LostLines {
            log: self.log.lost(),
            audit_log: self.audit.as_ref().map_or(0, |audit| audit.lost()),
        }
    }

    /// Call this before the process ends.
    pub fn finish(&self) {
        self.spools().for_each(|spool| spool.finish());
    }

    /// The audit log comes first, since its losses are told in the other.
    fn spools(&self) -> impl Iterator<Item = &Arc<Spool>> {
        self.audit.iter().chain([&self.log])
    }

    /// A panic may have left any state half changed, or have ended the thread that keeps the kernel's caches true. So
    /// the whole process ends, which leaves a dead mount that refuses everything.
    fn end_on_panic(self) {
        std::panic::set_hook(Box::new(move |panic| {
            tracing::error!("stopping on an internal error; please report this, and mount again: {panic}");
            self.finish();
            std::process::exit(Exit::Failed as i32);
        }));
    }
}

fn append_to(path: &Path) -> Outcome<LogFile> {
    let opened = File::options().append(true).create(true).mode(0o600).open(path);
    let what = format!("cannot write to {}", Escaped::path(path));
    opened.map(LogFile::new).or_bad_input(what)
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    const LOG: &str = "ROOTBOUND_TEST_PANIC_LOG";

    /// The test runs itself again, as the process that panics.
    #[test]
    fn a_panic_on_any_thread_ends_the_process_and_is_logged() {
        if let Some(log) = std::env::var_os(LOG) {
            super::start(Some(log.as_ref()), None).unwrap();
            let _ = std::thread::spawn(|| panic!("out of order")).join();
            return;
        }
        let log = tempfile::NamedTempFile::new().unwrap();
        let mut again = Command::new(std::env::current_exe().unwrap());
        let ended = again
            .arg("a_panic_on_any_thread")
            .env(LOG, log.path())
            .output()
            .unwrap();
        assert_eq!(ended.status.code(), Some(3));
        let said = std::fs::read_to_string(log.path()).unwrap();
        assert!(
            said.contains("stopping on an internal error") && said.contains("out of order"),
            "{said}"
        );
    }
}
