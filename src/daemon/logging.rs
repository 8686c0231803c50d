//! Sends the daemon's log to its destination.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use tracing::Level;
use tracing_subscriber::fmt::writer::BoxMakeWriter;

use crate::failure::{Context, Outcome};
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
    std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
    Ok(())
}

pub fn append_to(path: &Path) -> Outcome<File> {
    let opened = File::options().append(true).create(true).mode(0o600).open(path);
    opened.or_bad_input(format_args!("cannot write to {}", Escaped::path(path)))
}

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
