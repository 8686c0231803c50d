//! Sends the daemon's log to its destination.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use tracing::Level;
use tracing_subscriber::fmt::writer::BoxMakeWriter;

use crate::failure::{Context, Exit, Outcome};
use crate::path::Escaped;

/// The runtime directory is usually in memory, so a log there starts over at this size.
const RUNTIME_LOG_LIMIT: u64 = 8 << 20;

/// Logs to the file that the user `chose`, or else to `fallback`, or else to standard error.
pub fn start(chosen: Option<&Path>, fallback: Option<PathBuf>) -> Outcome {
    let writer = match (chosen, fallback) {
        (Some(path), _) => BoxMakeWriter::new(append_to(path)?),
        (None, Some(path)) => BoxMakeWriter::new(Mutex::new(Bounded(append_to(&path)?))),
        (None, None) => BoxMakeWriter::new(io::stderr),
    };
    let level = std::env::var("ROOTBOUND_LOG").ok().filter(|level| !level.is_empty());
    let level = level
        .map_or(Ok(Level::INFO), |level| level.parse())
        .or_bad_input("cannot use ROOTBOUND_LOG")?;
    let subscriber = tracing_subscriber::fmt()
        .with_writer(writer)
        .with_max_level(level)
        .with_target(false);
    subscriber.try_init().or_failed("cannot start logging")?;
    end_on_panic();
    Ok(())
}

/// A panic may have left any state half changed, or have ended the thread that keeps the kernel's caches true. So the
/// whole process ends, which leaves a dead mount that refuses everything.
fn end_on_panic() {
    std::panic::set_hook(Box::new(|panic| {
        tracing::error!("stopping on an internal error; please report this, and mount again: {panic}");
        std::process::exit(Exit::Failed as i32);
    }));
}

pub fn append_to(path: &Path) -> Outcome<File> {
    let opened = File::options().append(true).create(true).mode(0o600).open(path);
    opened.or_bad_input(format_args!("cannot write to {}", Escaped::path(path)))
}

/// A log file that is emptied whenever it has grown beyond [`RUNTIME_LOG_LIMIT`].
struct Bounded(File);

impl Write for Bounded {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if self.0.metadata()?.len() > RUNTIME_LOG_LIMIT {
            self.0.set_len(0)?;
        }
        self.0.write(line)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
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
