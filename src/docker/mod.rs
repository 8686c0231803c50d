//! The Docker volume plugin.
//!
//! The plugin only keeps the books. Each mounted volume has an ordinary daemon of its own, which outlives it.

mod driver;
mod mounts;
mod name;
mod protocol;
mod roots;
mod store;

use std::ffi::OsString;
use std::fs::DirBuilder;
use std::os::unix::fs::{DirBuilderExt, FileTypeExt};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use nix::sys::signal::{SigSet, Signal};
use rustix::fs::Mode;
use tiny_http::Server;

pub use mounts::{VOLUME_COMMAND, start_daemon};

use crate::daemon::logging;
use crate::daemon::notify::ServiceManager;
use crate::failure::{Context, Exit, Failure, Outcome};
use crate::path::Escaped;
use driver::Driver;

pub struct PluginConfig {
    pub allow_root: Vec<PathBuf>,
    pub allow_link_to: Vec<PathBuf>,
    pub state_dir: PathBuf,
    pub socket: PathBuf,
}

impl PluginConfig {
    fn flags_for_every_volume(&self) -> Vec<OsString> {
        let flag = |dir: &PathBuf| OsString::from_iter(["--allow-link-to=".as_ref(), dir.as_os_str()]);
        self.allow_link_to.iter().map(flag).collect()
    }
}

/// Answers Docker, one request at a time, until a signal arrives.
pub fn serve(config: &PluginConfig) -> Outcome {
    if !rustix::process::geteuid().is_root() {
        let failure = Failure::bad_input("the Docker plugin must run as root");
        return Err(failure.remedy("use sudo, or give Docker a mount made with rootbound mount --allow-other"));
    }
    let signals: SigSet = [Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP].into_iter().collect();
    signals.thread_block().or_failed("cannot block signals")?;
    logging::start(None, None)?;
    let mut driver = Driver::open(config)?;
    let server = Arc::new(listen(&config.socket)?);

    let stopping = Arc::new(AtomicBool::new(false));
    // The thread gets only a weak reference, so that an early return still drops the server and its socket.
    let on_signal = (Arc::downgrade(&server), Arc::clone(&stopping));
    let wait_for_signal = move || {
        let (server, stopping) = on_signal;
        tracing::info!(
            "stopping on {}; mounted volumes stay",
            signals.wait().map_or("a signal", Signal::as_str)
        );
        stopping.store(true, Ordering::Relaxed);
        server.upgrade().inspect(|server| server.unblock());
    };
    let waiter = std::thread::Builder::new()
        .name("signals".into())
        .spawn(wait_for_signal);
    let waiter = waiter.or_failed("cannot start a thread")?;
    tracing::info!("listening on {}", Escaped::path(&config.socket));
    ServiceManager::connect()
        .inspect_err(|failure| tracing::warn!("{}", failure.message))
        .unwrap_or_default()
        .ready();

    loop {
        match server.recv() {
            Ok(request) => protocol::answer(request, &mut driver),
            Err(_) if stopping.load(Ordering::Relaxed) => break,
            Err(error) => return Err(error).or_failed("cannot accept Docker's requests"),
        }
    }
    // This leaves the last reference to the server here, and dropping that removes the socket.
    let _ = waiter.join();
    Ok(())
}

/// Only root can connect. The socket of a plugin that was killed is replaced.
fn listen(socket: &Path) -> Outcome<Server> {
    let shown = Escaped::path(socket);
    let what = format!("cannot listen on {shown}");
    if UnixStream::connect(socket).is_ok() {
        let failure = Failure::new(Exit::Busy, format!("another plugin is listening on {shown}"));
        return Err(failure.remedy("stop it, or choose another --socket"));
    }
    if socket
        .symlink_metadata()
        .is_ok_and(|found| found.file_type().is_socket())
    {
        std::fs::remove_file(socket).or_failed(&what)?;
    }
    if let Some(dir) = socket.parent() {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(dir)
            .or_bad_input(&what)?;
    }
    // The socket must be private from its first moment, so its mode is not changed afterwards.
    let umask = rustix::process::umask(Mode::from_raw_mode(0o177));
    let server = Server::http_unix(socket);
    rustix::process::umask(umask);
    server.or_bad_input(&what)
}
